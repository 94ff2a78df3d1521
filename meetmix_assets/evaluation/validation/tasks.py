"""What annotators are asked, and the labels that they may give."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    positive: str
    negative: str
    per_stratum: int
    """The number of items to sample for each domain and model label, as in the paper."""
    guidelines: tuple[str, ...]
    other_spellings: dict[str, bool]

    def label_of(self, written: str) -> bool | None:
        """Return True for the positive label, False for the negative one, and None for any other text."""
        spellings = {self.positive: True, self.negative: False} | self.other_spellings
        return spellings.get(re.sub(r"[\s_-]+", " ", written.casefold()).strip(" ."))


# The pruning task does not accept these, because "yes" could mean either keep or delete.
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)

TASKS = {
    "pruning": Task(
        "keep",
        "delete",
        50,
        (
            "Would the transcript lose anything without the line under `text`? `material` shows it, marked >>>, "
            "among its neighbours. They are there to help you understand it; do not label them.",
            "Write delete if the line is nothing but noise: a filler or a bare acknowledgement, a greeting or thanks, "
            "talk about the connection, or a false start.",
            "Write keep if it tells anything at all: a topic, fact, opinion, reason, problem, proposal, decision, "
            "task, name, number or date. Questions stay, and so do their answers, even those of one word.",
            "If you hesitate, write keep.",
        ),
        {"kept": True, "deleted": False},
    ),
    "completeness": Task(
        "captured",
        "not captured",
        30,
        (
            "`text` is a fact from a person's minutes, and `material` is the minutes that a system wrote. Would a "
            "reader of the system's minutes know this fact?",
            "Write captured if they say it, in any words, or leave no doubt of it. More detail does no harm.",
            "Write not captured if they leave it out, contradict it or only hint at it, or if they lose or change one "
            "of its names, numbers or dates.",
        ),
        _YES_OR_NO | {"uncaptured": False},
    ),
    "faithfulness": Task(
        "supported",
        "not supported",
        25,
        (
            "`text` is a fact from the minutes that a system wrote, and `material` is the transcript. Did the meeting "
            "really say so? The rows of one meeting stand together, so you read its transcript once.",
            "Write supported if it was said, or follows beyond doubt. A figure may be rounded.",
            "Write not supported if it was not said, is contradicted or is only likely; if it is more exact than what "
            "was said; if it credits the wrong person; or if it makes a decision of a proposal.",
            "A transcript may stop before the meeting did. What you cannot see there is not supported.",
        ),
        _YES_OR_NO | {"unsupported": False},
    ),
    "conciseness": Task(
        "salient",
        "not salient",
        30,
        (
            "`text` is a fact from the minutes that a system wrote, and `material` is a person's minutes. Did that "
            "person find it worth recording? Whether it is true does not matter here.",
            "Write salient if their minutes say it or imply it, or if it adds detail to one of their points.",
            "Write not salient if their minutes do not touch on it.",
        ),
        _YES_OR_NO | {"non salient": False, "nonsalient": False},
    ),
}

GENERAL_GUIDELINES = (
    "Fill in `label` on every row, and say why in a few words under `reason`. If you are torn, choose all the same "
    "and write that there. Change no other column. You may sort or filter, but only whole rows.",
    "Work alone, use only the row's material, and look nothing up. Finish one task before you begin the next: their "
    "rules differ. Material that is too long for a cell is in the file that the cell names.",
)
