"""A stored study whose leader has the reference's words, but reverses a decision in two meetings."""

import pytest

from meetmix_assets.assets import engines
from meetmix_assets_tests.pages import sentences_of
from meetmix_assets_tests.scripted import ScriptedEngine, literal_judge
from meetmix_assets_tests.studies import read_rows, write_rows

MINUTES = "The board {did} the purchase of van {n}. Ana will order the winter tyres."
COUNTED = "external_a contradicts 2 facts of the reference minutes, including 2 decisions, in 2 of the 12 minutes"


@pytest.fixture
def reversing(study, monkeypatch):
    for domain, first in (("design", 10), ("standup", 20)):
        rows = [row for row in read_rows(study.folder / f"{domain}.jsonl") if row["split"] != "test"]
        rows += [
            {
                "id": f"{n}",
                "split": "test",
                "source": f"Chair: van {n}.",
                "summary": MINUTES.format(did="approved", n=n),
            }
            for n in range(first, first + 6)
        ]
        write_rows(study.folder / f"{domain}.jsonl", rows)
    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    study.add_external(lambda row: MINUTES.format(did="rejected" if row["id"] < "12" else "approved", n=row["id"]), "a")
    study.append('[judge]\neven_if_unreliable = true\nmodel = "tiny"\nsystems = ["*"]')
    monkeypatch.setattr(engines, "open_engine", lambda *_: ScriptedEngine(literal_judge))
    study.build()
    return study.open()


def test_the_page_counts_the_contradictions_and_marks_them(reversing):
    page = sentences_of(reversing.report())
    assert COUNTED in page
    assert all(f"<mark>The board rejected the purchase of van {n}.</mark>" in page for n in (10, 11))


def test_the_page_without_meeting_text_counts_them_and_quotes_none(reversing):
    page = sentences_of(reversing.report(meeting_text=False))
    assert COUNTED in page
    assert "purchase" not in page
