import json
from datetime import date, timedelta
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.meetings.corpora.files import File
from meetmix_assets.meetings.corpora.user_corpus import read_files, read_user_corpus
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.studies import write_rows

DAYS = [date(2026, 3, 4), date(2026, 11, 25)]
SPLIT_ORDER = {"train": 0, "dev": 1, "test": 2}


def rows_on(cells):
    return [{"id": n, "transcript": f"A: Item {n}.", "minutes": "Done.", "Held on": c} for n, c in enumerate(cells)]


def read(rows, **settings):
    file = File("calls.jsonl", PurePosixPath("calls.jsonl"), "\n".join(map(json.dumps, rows)).encode)
    corpus = Corpus(columns={"date": "held on"}, **settings)
    return read_files("calls.jsonl", [file], True, corpus).require_whole().meetings


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-04", "2026-11-25"],
        ["2026-03-04T23:30:00-08:00", "2026-11-25 00:10:00Z"],
        ["2026/3/4", "2026.11.25"],
        ["04/03/2026", "25/11/2026"],
        ["3/4/2026 9:00 AM", "11/25/2026 5:00 PM"],
        ["04.03.2026", "25. 11. 2026"],
        ["3/4/26", "11/25/26"],
        ["Wed 4-3-2026", "2026-11-25", "25-11-2026"],
        ["4 March 2026", "Nov 25th, 2026"],
        ["Wed, 04 Mar 2026 10:00:00 +0100", "25-Nov-26"],
        ["2026年3月4日", "2026년 11월 25일"],
        [20260304, 20261125],
        [46085, 46351.5],
        [1772625600, 1795608000000],
    ],
    ids=str,
)
def test_any_spelling_gives_the_same_dates(cells):
    assert [meeting.date for meeting in read(rows_on(cells))][:2] == DAYS


@pytest.mark.parametrize("cells", [["04/03/2026", "05/03/2026"], ["25/11/2026", "11/25/2026"], ["25/11/26"]], ids=str)
def test_an_order_that_the_column_does_not_settle_is_refused(cells):
    with pytest.raises(MeetMixError, match=r"day or its month first.*date_format"):
        read(rows_on(cells))


@pytest.mark.parametrize("cell", ["04/03/2026", "04/03/2026 10:00", "4.3.2026", "04-03-26"])
def test_the_format_that_the_error_suggests_settles_the_order(cell):
    assert read(rows_on([cell]), date_format="%d/%m/%Y")[0].date == DAYS[0]


def test_the_order_is_not_guessed_after_a_time_zone():
    with pytest.raises(MeetMixError, match="is not a date"):
        read(rows_on(["10:00 UTC 03/04/2026"]))


@pytest.mark.parametrize("cell", ["March 2026", "Monday", "7", "soon", "31/31/2026", "2026-02-30", "4 March", True])
def test_part_of_a_date_is_not_completed_by_a_guess(cell):
    with pytest.raises(MeetMixError, match="is not a date"):
        read(rows_on([cell]))


def test_the_latest_meetings_are_tested_on():
    meetings = read(rows_on(f"2026-01-{day:02}" for day in range(20, 0, -1)), split_by="date", test_share=0.2)
    assert [meeting.split for meeting in meetings] == ["test"] * 4 + ["dev"] * 2 + ["train"] * 14


def test_meetings_that_have_no_minutes_yet_do_not_use_up_the_test_share():
    rows = rows_on(f"2026-01-{day:02}" for day in range(13, 0, -1))
    rows = [row | {"minutes": ""} for row in rows[:3]] + rows[3:]
    meetings = read(rows, split_by="date", keep_unlabelled=True)
    assert [meeting.split for meeting in meetings[:6]] == ["test"] * 4 + ["dev", "train"]


@given(st.lists(st.integers(0, 30), min_size=1, max_size=40), st.lists(st.integers(31, 40), max_size=10))
def test_a_split_by_date_follows_time_and_new_meetings_never_bring_an_old_one_back(earlier, later):
    def splits(days):
        meetings = read(rows_on(str(DAYS[0] + timedelta(day)) for day in days), split_by="date")
        return [SPLIT_ORDER[meeting.split] for meeting in meetings]

    before, after = splits(earlier), splits(earlier + later)
    for day, split in zip(earlier, before, strict=True):
        assert all(other <= split for d, other in zip(earlier, before, strict=True) if d <= day)
    assert all(now == 0 for was, now in zip(before, after, strict=False) if was == 0)


@pytest.mark.parametrize(
    ("change", "problem"), [({"Held on": None}, "has no date"), ({"split": "test"}, "states its split")]
)
def test_a_split_by_date_refuses_a_meeting_that_it_cannot_place(change, problem):
    first, second = rows_on(["2026-01-01", "2026-01-02"])
    with pytest.raises(MeetMixError, match=problem):
        read([first, second | change], split_by="date")


def test_other_columns_are_kept_under_plain_names(tmp_path):
    others = {"Customer Name": "Acme", "score": 4.5, "tags": ["a", "b"], "audio": {"bytes": "x"}, "note": ""}
    row = {"id": "a", "source": "A: Hi.", "transcript": "A: Hi.", "summary_1": "Met.", **others}
    [meeting] = read_user_corpus(write_rows(tmp_path / "calls.jsonl", [row]), Corpus()).meetings
    assert meeting.attributes == {"customer_name": "Acme", "score": 4.5, "tags": ["a", "b"]}
