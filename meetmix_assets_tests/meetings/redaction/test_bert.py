import pytest

from meetmix_assets.meetings.redaction.bert import BertRecogniser
from meetmix_assets.meetings.redaction.lexicon import WORD
from meetmix_assets.meetings.redaction.recogniser import Text

_CASES = {
    "A: I asked Chidi Okonkwo about the Bluetooth chip in Berlin.": "Chidi Okonkwo",
    "A: Will you ask Mark to mark the date?": "Mark",
    "| Action | Owner | Due |\n| Send the budget | Priya | Friday |": "Priya",
    "- Oyelaran to circulate the slides": "Oyelaran",
    "okay so i spoke to priya and she said that tom will send it": "priya tom",
    "I SPOKE TO JENNIFER WALSH ABOUT THE BUDGET": "JENNIFER WALSH",
    "So I told jennifer about the USB port.": "jennifer",
    "A: " + "and then we went on " * 60 + "until Svetlana stopped us [SEP]": "Svetlana",
}


@pytest.fixture(scope="module")
def found(name_recogniser):
    [starts] = BertRecogniser().name_starts([[Text(text, "en") for text in _CASES]])
    return dict(zip(_CASES, starts, strict=True))


@pytest.mark.parametrize(("text", "names"), _CASES.items(), ids=_CASES.values())
def test_it_finds_the_people_and_nothing_else(found, text, names):
    assert [word[0] for word in WORD.finditer(text) if word.start() in found[text]] == names.split()
