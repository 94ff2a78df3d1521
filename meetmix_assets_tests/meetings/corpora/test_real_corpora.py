import functools
import re
from collections import Counter

import pytest

from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE, meetings_digest


@pytest.fixture(scope="module")
def read(corpora_folder):
    @functools.cache
    def meetings_of(domain):
        if not (paths := CATALOGUE[domain].find_in(corpora_folder)):
            pytest.skip(f"MEETMIX_CORPORA holds no copy of {domain}")
        return CATALOGUE[domain].read(paths)

    return meetings_of


@pytest.mark.parametrize(("domain", "sizes"), [("ami", [98, 20, 20]), ("icsi", [43, 9, 6]), ("epm", [2065, 187, 242])])
def test_split_sizes_are_the_papers(read, domain, sizes):
    counts = Counter(meeting.split for meeting in read(domain))
    assert [counts["train"], counts["dev"], counts["test"]] == sizes
    assert all(meeting.transcript and all(meeting.references.values()) for meeting in read(domain))


def test_ami_has_the_standard_test_series(read):
    series = {meeting.group_id for meeting in read("ami") if meeting.split == "test"}
    assert series == {"ES2004", "ES2014", "IS1009", "TS3003", "TS3007"}


def test_the_icsi_dev_set_never_moves(read):
    assert sorted(meeting.id for meeting in read("icsi") if meeting.split == "dev") == [
        "Bed006",
        "Bmr009",
        "Bmr020",
        "Bmr025",
        "Bmr026",
        "Bro004",
        "Bro012",
        "Bro013",
        "Bro023",
    ]


@pytest.mark.parametrize(("domain", "label"), [("ami", r"PM|ID|UI|ME"), ("icsi", r"[mfux][en]\d{3}")])
def test_every_line_is_a_fluent_labelled_turn(read, domain, label):
    for meeting in read(domain):
        assert all(re.match(f"({label}): \\S", line) for line in meeting.transcript.split("\n"))
        assert not re.search(r" (uh|um)[ ,.]|_", meeting.transcript, re.IGNORECASE)
        assert meeting.references["1"].startswith("Abstract:\n")
        assert "*NA*" not in meeting.references["1"]


def test_no_markup_is_left_in_europarlmin(read):
    assert not any(re.search("<(P>|SPEAKER|CHAPTER)", meeting.transcript) for meeting in read("epm"))


def test_elitr_keeps_its_test_sets_apart_with_every_annotators_minutes(read):
    tested = [meeting for meeting in read("elitr") if meeting.subset in ("test", "test2")]
    assert Counter(meeting.subset for meeting in tested) == {"test": 18, "test2": 8}
    assert sum("ORIG" not in name for meeting in tested for name in meeting.references) == 49


def test_meetingbank_gives_the_official_rows_alone(read):
    assert sum(meeting.split == "train" for meeting in read("mb")) in (30, 5169)
    assert all(meeting.group_id for meeting in read("mb"))


def test_europarlmin_has_the_digest_that_downloads_are_checked_against(read):
    assert meetings_digest(read("epm")) == CATALOGUE["epm"].meetings_digest
