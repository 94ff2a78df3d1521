"""The audit's safety net for layouts that no reader knows."""

import json

import pytest

from meetmix_assets.core.turns import turns_in
from meetmix_assets.meetings.audit.misreading import signs_of_misreading
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE
from meetmix_assets.meetings.corpora.references import consolidate
from meetmix_assets.meetings.corpora.transcripts import read_transcript_file
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.meetings.corpora.exports import export_folder, join_turns, sample, teams_vtt
from meetmix_assets_tests.meetings.corpora.test_export_cases import CASES, read_case
from meetmix_assets_tests.meetings.corpora.test_layouts import RENDERERS, saved

MEETING = sample("design")[0]
TURNS = [tuple(line.split(": ", 1)) for line in MEETING["source"].split("\n")]
MINUTES = MEETING["summary"] if isinstance(MEETING["summary"], str) else MEETING["summary"][0]


def signs(transcript, minutes=MINUTES, share_read=None):
    return [name for name, _ in signs_of_misreading(turns_in(transcript), minutes, share_read)]


def test_without_their_readers_four_in_five_misread_exports_are_flagged():
    flagged = {}
    for case in CASES:
        expected, _, entry = read_case(case, layout="general")
        if entry.meeting.transcript != expected["transcript"]:
            flagged[case.name] = bool(signs(entry.meeting.transcript, share_read=entry.share_read))
    for name, render in RENDERERS.items():
        read = read_transcript_file(name, saved(name, render(TURNS)), Corpus(layout="general"))
        if read.text != join_turns(TURNS):
            flagged[name] = bool(signs(read.text, share_read=read.share_read))
    assert len(flagged) > 12
    assert sum(flagged.values()) >= 0.8 * len(flagged), flagged


def test_an_export_that_is_read_rightly_is_flagged_only_if_it_names_no_speakers():
    for case in CASES:
        entry = read_case(case)[2]
        wanted = [] if ": " in entry.meeting.transcript else ["transcripts_have_speakers"]
        assert signs(entry.meeting.transcript, entry.meeting.references["1"], entry.share_read) == wanted, case.name


@pytest.mark.parametrize("corpus", ["ami", "icsi", "epm"])
def test_under_two_percent_of_real_meetings_are_flagged(corpora_folder, corpus):
    meetings = CATALOGUE[corpus].read(CATALOGUE[corpus].find_in(corpora_folder))
    assert sum(bool(signs(m.transcript, consolidate(m.references))) for m in meetings) < 0.02 * len(meetings)


@pytest.mark.parametrize(
    ("transcript", "wanted"),
    [
        (MEETING["source"], []),
        ("Ana: We meet at 10:30 or 11:00.\nLi: 10:30 is fine, but 11:00\nAna: Yes, yes, yes.", []),
        ("\n".join(said for _, said in TURNS), ["transcripts_have_speakers"]),
        ("\n".join(f"{who}: [00:0{n % 9}] {said}" for n, (who, said) in enumerate(TURNS)), ["speech_has_no_markup"]),
        ("\n".join(f"{who}: <p>{said}</p>" for who, said in TURNS), ["speech_has_no_markup"]),
        ("\n".join(f"{who}: {said} {said}" for who, said in TURNS), ["lines_do_not_repeat"]),
        (f"{MEETING['source']}\n{MINUTES}", ["minutes_not_in_transcript"]),
        (f"Action items\nLi: buy paint\n{MEETING['source']}", ["minutes_not_in_transcript"]),
    ],
)
def test_each_sign_is_named(transcript, wanted):
    assert signs(transcript) == wanted


def test_text_that_a_reader_drops_is_noticed_but_a_captions_times_are_not():
    captions = teams_vtt(MEETING["source"])
    whole = read_transcript_file("a.vtt", captions.encode(), Corpus())
    assert signs(whole.text, share_read=whole.share_read) == []
    mostly_notes = teams_vtt("Ana: Hello there.") + "\nNOTE\n" + MEETING["source"]
    partial = read_transcript_file("a.vtt", mostly_notes.encode(), Corpus())
    assert signs(partial.text, share_read=partial.share_read) == ["files_read_whole"]


def test_the_audit_names_a_misread_file_and_shows_it(study):
    folder = export_folder(study.folder / "exports") / "Design"
    (folder / "odd one.txt").write_text("\n".join(f"then {who} => {said}".lower() for who, said in TURNS))
    (folder / "odd one.minutes.txt").write_text(MINUTES)
    study.edit('"design.jsonl"', '"exports/Design"')
    printed = study.cli("audit").stdout
    assert "transcripts_have_speakers: 1 found" in printed
    assert "meetmix audit --show 'design/odd one'" in printed

    shown = study.cli("audit", "--show", "odd one.txt").stdout
    assert "layout:  general\nwarning: most of its speech has no speaker" in shown
    assert f"  then {TURNS[0][0]} => {TURNS[0][1][:30]}".lower() in shown
    whole = json.loads(study.cli("audit", "--show", f"design/{MEETING['id']}", "--json").stdout)
    assert (whole["transcript"], whole["doubts"]) == (join_turns(TURNS), [])
    unknown = study.cli("audit", "--show", "design/odd on")
    assert unknown.returncode == 2
    assert "Did you mean 'design/odd one'" in unknown.stderr
