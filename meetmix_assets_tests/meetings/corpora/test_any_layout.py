"""Layouts and records from products that no reader names."""

import json

import pytest

from meetmix_assets.core.turns import turns_in
from meetmix_assets.meetings.audit.misreading import signs_of_misreading
from meetmix_assets.meetings.corpora.transcripts import document_text
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.meetings.corpora.composed import composed
from meetmix_assets_tests.meetings.corpora.exports import join_turns, read_transcript, word, write, zoom_vtt
from meetmix_assets_tests.meetings.corpora.test_layouts import saved

TURNS = [
    ("Ana Ruiz", "We start at 7:30."),
    ("Li Wei", "Is that early?"),
    ("Ana Ruiz", "No, it is not."),
    ("Bo", "Good."),
]
SAID = join_turns(TURNS)
WORDS = [(who, word) for who, said in TURNS for word in said.split()]
NUMBERS = {"Ana Ruiz": 1, "Li Wei": 2, "Bo": 3}
NUMBERED = join_turns([(f"Speaker {NUMBERS[who]}", said) for who, said in TURNS])


def test_98_in_100_composed_layouts_read_back_exactly_and_the_audit_flags_the_rest():
    wrong = {}
    for seed in range(600):
        name, text, expected = composed(seed)
        if (read := read_transcript(name, saved(name, text))) != expected:
            wrong[seed] = [check for check, _ in signs_of_misreading(turns_in(read), "They met.")]
    assert len(wrong) <= 12, wrong
    assert all(wrong.values()), wrong


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"{who} - {said}" for who, said in TURNS),
        "\n".join(f"[{who}] {said}" for who, said in TURNS),
        "\n".join(f"{who}:{said}" for who, said in TURNS),
        "\n".join(f"{who}\t{said}" for who, said in TURNS),
        "\n".join(f"[{n}.0s -> {n}.9s] {who}: {said}" for n, (who, said) in enumerate(TURNS)),
        "\n".join(f"{who}: {said} #00:00:0{n}-3#" for n, (who, said) in enumerate(TURNS)),
        "\n".join(f"**{who}** [00:0{n}](https://example.org/?t={n}): {said}" for n, (who, said) in enumerate(TURNS)),
        "\n\n".join(f"### {who}\n{said}" for who, said in TURNS),
        "\n\n".join(f"{who}\n{said}" for who, said in TURNS),
        "\n".join(f"{who} 00:0{n} {said}" for n, (who, said) in enumerate(TURNS)),
        "  ".join(f"{who}: {said}" for who, said in TURNS),
        "\n\n".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n[{who}]\n{said}" for n, (who, said) in enumerate(TURNS)),
    ],
)
def test_other_ways_to_name_a_speaker(text):
    assert read_transcript("a.txt", text.encode()) == SAID


@pytest.mark.parametrize(
    "text",
    [
        "Ana: 10:30 suits me.\nLi: Not me.\nAna: Then 11:00\nLi: Fine.",
        "Chair: Welcome to meeting 5\nAna: Thanks.\nLi: Yes.\nAna: No.\nLi: Fine.",
        "Ana: We begin.\nIt took a while, as you know.\nLi: Yes.\nAna: No.\nLi: Fine.\nAnd that is all",
        "It was a long day.\nWe met at 10:30\nThen we left.",
        "Ana: There are two points. First: the roof. Second: the door.\nLi: Yes.",
        "Ana: so we start\nLi: yes\nAna: good\nLi: see example.com\nand tell me",
        "Ana: قال \N{RIGHT-TO-LEFT MARK}نعم اليوم.\nLi: Yes.",
    ],
)
def test_speech_that_only_looks_like_a_label_a_time_or_a_footer_stays(text):
    assert read_transcript("a.txt", text.encode()) == text


def google_words(with_speakers):
    return [{"word": word, **({"speakerTag": NUMBERS[who]} if with_speakers else {})} for who, word in WORDS]


RECORDS = {
    "objects.json": ({"transcript": [{"speaker": {"display_name": who}, "body": said} for who, said in TURNS]}, SAID),
    "nested.json": ({"data": {"call": {"entries": [{"Name": who, "Text": said} for who, said in TURNS]}}}, SAID),
    "bots.json": ([{"participant": {"name": w}, "words": [{"text": t} for t in s.split()]} for w, s in TURNS], SAID),
    "google.json": (
        {"results": [{"alternatives": [{"transcript": "We.", "words": google_words(last)}]} for last in (False, True)]},
        NUMBERED,
    ),
    "spacing.json": ({"words": [{"text": t, "speaker_id": who} for who, word in WORDS for t in (word, " ")]}, SAID),
    "lines.jsonl": ("\n".join(json.dumps({"speaker": who, "text": said}) for who, said in TURNS), SAID),
    "titled.csv": ("Orchard\n\nTEXT;Start time;Speaker Name\n" + "\n".join(f"{s};0:01;{w}" for w, s in TURNS), SAID),
    "words.tsv": ("word\tspeaker\n" + "\n".join(f"{word}\t{who}" for who, word in WORDS), SAID),
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_of_turns_or_words_are_one_meeting(tmp_path, name):
    records, expected = RECORDS[name]
    text = records if isinstance(records, str) else json.dumps(records)
    write(tmp_path, {name: text, f"{name.partition('.')[0]}.minutes.txt": "They met."})
    assert [meeting.transcript for meeting in read_user_corpus(tmp_path, Corpus()).require_whole().meetings] == [
        expected
    ]


def test_a_chat_or_an_agenda_is_no_part_of_a_meeting_unless_the_meeting_has_that_name(tmp_path):
    files = {"May/call.vtt": zoom_vtt(SAID), "May/Agenda.md": "1. Pears", "June/RecordingnewChat.txt": "Li: brb"}
    files |= {"June/minutes.md": "Met.", "Coffee chat.txt": SAID, "Coffee chat.minutes.md": "Met."}
    files |= {"July/call.txt": SAID, "July/notes.md": "Met.", "July/Tagesordnung.docx": word("1. Birnen")}
    reading = read_user_corpus(write(tmp_path, files | {"index.csv": "day,room\nMay,2"}), Corpus()).require_whole()
    assert [meeting.id for meeting in reading.meetings] == ["Coffee chat", "July"]


def test_minutes_lose_their_front_matter_comments_and_images_and_nothing_else():
    text = "---\ntitle: x\n---\n# Board\n\nSee [the plan][p]. <!-- ask Li -->![logo](a.png)\n\n---\n\n[p]: https://example.org"
    assert document_text("m.md", text.encode()) == "# Board\n\nSee [the plan][p].\n\n---\n\n[p]: https://example.org"


@pytest.mark.parametrize("table", ["a.csv", "a.jsonl", "a.json"])
def test_a_table_that_is_refused_for_its_columns_names_the_key(tmp_path, table):
    row = json.dumps({"Call text": SAID, "Notes": "Met."})
    text = {"a.csv": "Call text,Notes\nA: Hello.,Met.", "a.jsonl": row, "a.json": f"[{row}]"}[table]
    assert "`columns`" in read_user_corpus(write(tmp_path, {table: text}), Corpus()).unreadable[0]
