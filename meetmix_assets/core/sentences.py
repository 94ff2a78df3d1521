"""The sentence splitter that is used both for ROUGE-Lsum and for pruning one-line transcripts."""

from itertools import pairwise

import sentencex


def split_sentences(line: str) -> list[str]:
    """Split `line` into sentences that join back into exactly `line`."""
    starts = [boundary["start_index"] for boundary in sentencex.get_sentence_boundaries("en", line)]
    return [line[start:end] for start, end in pairwise([0, *starts[1:], len(line)])]
