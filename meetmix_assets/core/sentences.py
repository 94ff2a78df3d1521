"""The one sentence splitter behind ROUGE-Lsum and the pruning of one-line transcripts."""

from itertools import pairwise

import sentencex


def split_sentences(line: str) -> list[str]:
    """Pieces that join back into exactly `line`."""
    starts = [boundary["start_index"] for boundary in sentencex.get_sentence_boundaries("en", line)]
    return [line[start:end] for start, end in pairwise([0, *starts[1:], len(line)])]
