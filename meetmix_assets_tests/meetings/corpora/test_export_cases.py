"""Each folder of `export_cases` is a kind of export, with its right result. The README there gives the format."""

import json
import shutil
from pathlib import Path

import pytest

from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus

CASES = sorted(folder for folder in (Path(__file__).parent / "export_cases").iterdir() if folder.is_dir())
TEXT = (".txt", ".md", ".vtt", ".srt", ".sbv")
SAVED_AS = {
    "as it is": None,
    "CRLF and a byte-order mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with blank lines around": lambda text: f"\n\n{text}\n\n\n".encode("utf-16"),
}


def read_case(case, folder=None, **settings):
    """Return the case's expected result, the reading, and the meeting that the result is about."""
    expected = json.loads((case / "expected.json").read_text())
    reading = read_user_corpus(folder or case / "in", Corpus(test_only="splits" not in expected, **settings))
    entries = reading.require_whole().entries
    return expected, reading, next(e for e in entries if e.meeting.id == expected.get("meeting_id", e.meeting.id))


def test_no_case_is_lost():
    assert len(CASES) == 59


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_export_gives_its_expected_result(case, saved_as, tmp_path):
    folder = shutil.copytree(case / "in", tmp_path / "in")
    for file in [file for file in folder.rglob("*") if SAVED_AS[saved_as] and file.suffix in TEXT]:
        file.write_bytes(SAVED_AS[saved_as](file.read_text(encoding="utf-8-sig")))
        file.rename(file.with_suffix(file.suffix.upper()))
    expected, reading, entry = read_case(case, folder)
    assert entry.meeting.transcript == expected["transcript"]
    assert [text for text in expected["summary_contains"] if text not in entry.meeting.references["1"]] == []
    assert [text for text in expected.get("summary_lacks", ()) if text in entry.meeting.references["1"]] == []
    assert "splits" in expected or "meeting_id" in expected or len(reading.meetings) == 1
    if "splits" in expected:
        assert {meeting.id: meeting.split for meeting in reading.meetings} == expected["splits"]
