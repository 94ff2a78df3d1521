"""The pruner that needs no model: it proposes the lines that hold nothing but filler."""

import re

from meetmix_assets.core.lines import Lines
from meetmix_assets.meetings.pruning.guard import english_words

_NOISE = frozenset("ah ahh aha eh er erm ha hm hmm huh mm mmm oh ooh oops uh uhm um wow".split())  # noqa: SIM905
_FILLER = frozenset(
    """alright and anyway but bye bye-bye cool exactly fine good goodbye great hello hey hi kay mhm mm-hmm nice ok
    okay right so sorry sure thanks uh-huh well yea yeah yep yes yup""".split()  # noqa: SIM905
)
_FILLER_PHRASE = re.compile(
    r"\b(?:thank you(?: very much| all)?|thanks a lot|all right|you know|i mean|i see|see you"
    r"|good (?:morning|afternoon|evening)|can you hear me|you're (?:muted|on mute))\b"
)
_SOUND_TAG = re.compile(r"<\w+/>")


def propose_filler(lines: Lines) -> set[int]:
    proposed = set()
    answer_is_due = False
    for position, speech in enumerate(lines.speech()):
        words = [word for word in english_words(_SOUND_TAG.sub(" ", speech)) if word not in _NOISE]
        is_filler = _FILLER.issuperset(_FILLER_PHRASE.sub(" ", " ".join(words)).split())
        # After a question, "Yeah." is the answer.
        if not words or (is_filler and not answer_is_due):
            proposed.add(position)
        if words:
            answer_is_due = not is_filler and speech.rstrip().endswith("?")
    return proposed
