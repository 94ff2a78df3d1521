"""Other examples of the kinds in `export_cases`, and files that only look like them. The words are model-written."""

import json
import tomllib

import pytest
from pydantic import ValidationError

from meetmix_assets.meetings.audit.misreading import signs_of_misreading
from meetmix_assets.meetings.corpora.new_transcripts import read_new_transcripts
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.meetings.corpora.exports import join_turns, read_transcript
from meetmix_assets_tests.meetings.corpora.test_layouts import saved

TURNS = [
    ("Ana Ruiz", "The roof leaks again."),
    ("Li Wei", "I can mend it by 10:30."),
    ("Ana Ruiz", "What will it cost?"),
    ("Li Wei", "About 40 euros."),
    ("Bo", "That is fine."),
    ("Ana Ruiz", "Thank you all."),
]
CALL = TURNS[:4]
SAID = join_turns(TURNS)
LINES = SAID.split("\n")
HEADED = [f"0:0{n} - {who}\n{said}" for n, (who, said) in enumerate(TURNS)]
LINK = "https://notes.example/calls/7?timestamp=12.5"


def read(text, name="a.txt"):
    return read_transcript(name, saved(name, text))


def with_note(turns, note, separator="\n"):
    return "\n".join([turns[0], turns[1] + separator + note, *turns[2:]])


def reading(folder, files, **settings):
    for name, content in {"a.minutes.txt": "They met.", **files}.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_user_corpus(folder, Corpus(**settings))


def meeting(folder, files, **settings):
    [found] = reading(folder, files, **settings).require_whole().meetings
    return found


@pytest.mark.parametrize("turns", [LINES, HEADED], ids=["labels", "headings"])
@pytest.mark.parametrize("separator", ["\n", " ", "  "])
@pytest.mark.parametrize(
    "note",
    [
        f"ACTION ITEM: Mend the roof. Buy tiles - WATCH: {LINK}",
        f"**BOOKMARK: The roof - ++[WATCH]({LINK})++**",
        f"Aufgabe: Dach flicken - Ansehen: {LINK}",
        "ACTION ITEM: Mend the roof - WATCH",
        f"ACTION ITEM: Ask Mr. Ek: who pays? - WATCH: {LINK}",
    ],
)
def test_a_products_linked_note_is_not_speech(turns, separator, note):
    assert read(with_note(turns, note, separator)) == SAID


@pytest.mark.parametrize("name", ["a.md", "a.docx"])
@pytest.mark.parametrize("turns", [LINES, HEADED], ids=["labels", "headings"])
@pytest.mark.parametrize(
    "section",
    [
        "## Outcome\nThe roof is to be mended.\n## Costs",
        "### Action items\n- Li Wei: mend the roof\n- Bo: pay",
        "**Ergebnis**\n1. Das Dach wird geflickt.",
        "Conclusion\nThe roof is to be mended.",
        "Conclusion\nWe will mend the roof.",
        "ACTION ITEM: Li mends the roof.",
        "[Decision: mend the roof]",
        "KEYWORDS: roof, tiles",
        "Agreed points\n* The roof is to be mended.\nCosts",
    ],
)
def test_a_written_section_is_not_speech_between_turns_or_after_them(name, turns, section):
    assert read(with_note(turns, section) + f"\n{section}", name) == SAID


def test_bold_names_are_found_under_a_long_overview():
    overview = "The committee met to talk about the roof, what it will cost and who mends it.\n" * 8
    turns = "\n".join(f"**{who}**\n{said}" for who, said in TURNS)
    assert read(f"# Roof, 3 March 2026\n{overview}## Transcript\n{turns}", "a.md") == SAID


@pytest.mark.parametrize(
    "text",
    [
        f"# Roof\n## Action items\n- Li Wei: mend the roof.\n## Transcript\n{SAID}",
        f"Summary\nThey met.\nAction items\nLi Wei: Mend the roof.\nTranscript\n{SAID}",
        f"{SAID}\nAction items:\nLi Wei: mend the roof\nBo: pay",
        "## Roof\n" + with_note(LINES, "### Where that leaves it\nThe roof is to be mended."),
    ],
)
def test_notes_around_the_transcript_are_not_speech(text):
    assert read(text, "a.md") == SAID


def test_a_linked_note_is_found_in_the_middle_of_a_sentence():
    assert read(SAID.replace("mend it", f"mend ACTION ITEM: Mend the roof - WATCH: {LINK} it")) == SAID


@pytest.mark.parametrize(
    "text",
    [
        with_note(LINES, f"Bo: Look at this - Link: {LINK}"),
        with_note(LINES, "CY: It was bought by the - BBC").replace("Bo:", "BO:"),
        with_note(LINES, "There are two ways:\n- tiles\n- slate"),
        with_note(LINES, "Item 2, the budget"),
        with_note(LINES, "CY: IT WAS SOLD - FINALLY"),
        with_note(LINES, "Next steps: I ring the roofer."),
        with_note(LINES, "That is the\ndecision\nfor today."),
        with_note(LINES, "**(Laughter)**\nThe ladder is short."),
        "Ana Ruiz: I have five points.\n1. tiles\n2. beams\n3. slate\n4. money\n5. time\nand no more\nLi Wei: Fine.",
        f"Chair: Welcome to the 2026 budget meeting\n{SAID}",
        f"Chair: okay let's start at 10:30\n{SAID}",
        with_note(LINES, "(Applause)\n- Before the vote."),
        f"{SAID}\n**Cy Marsh**\nThe ladder is short.\nSo is the day.".replace("Bo: ", ""),
        f"Good morning, everyone.\nThe roof is first.\n{SAID}",
        "The debate is open.\n(DE) It is too dear.\nIt can wait.\n(FR) It cannot.\n(DE) It can.\n(FR) No.",
        with_note(LINES, f"Cy Marsh\n- {'I have looked at the roof myself. ' * 5}It is bad."),
        f"Opening\n{'We are here to talk about the roof. ' * 30}Let us begin.\nQuestions\n{SAID}",
        "\n".join(["We went up there."] * 70 + ["<laugh/>", "It was wet.", "<cough/>", "Very wet."] * 2),
        f"Chair: welcome to all of you, we have until 10:30 today\n{SAID}",
        f"{'We are here to talk about the roof. ' * 3}It has leaked since May.\n{SAID}",
        "1: Hello.\n2: Hi.\n1: The roof leaks.\n2: Yes.\n3: No.\n4: Maybe.",
        "\n".join(["so we went up there and looked at it and it was all wet through and through"] * 8 + ["Okay"])
        + "\nand then we came down again\nRight\nthat was it\nOkay\nwe left\nRight\nall of us",
    ],
)
def test_speech_that_only_looks_like_a_note_a_header_or_a_name_stays(text):
    assert read(text) == text


@pytest.mark.parametrize("first_topic", ["", "## Opening\n"])
@pytest.mark.parametrize(
    ("topic", "speech"),
    [
        ("The roof", "The tiles are old."),
        ("The roof", " ".join(["The tiles are old and the beams are worse."] * 20)),
        ("Next steps", "So I will ring the roofer."),
    ],
    ids=["short", "long", "named as notes are"],
)
def test_a_speech_goes_on_under_a_topic(first_topic, topic, speech):
    text = first_topic + with_note(HEADED, f"## {topic}\n{speech}")
    assert read(text, "a.md") == SAID.replace("10:30.", f"10:30. {speech}")


@pytest.mark.parametrize("label", ["Ana Ruiz:", "Ana Ruiz :", "Ana Ruiz; ", "Ana Ruiz - "])
@pytest.mark.parametrize("line", [0, 2, 5])
def test_a_mistyped_label_starts_a_turn(label, line):
    assert read("\n\n".join(t.replace("Ana Ruiz: ", label) if n == line else t for n, t in enumerate(LINES))) == SAID


def test_a_spoken_paragraph_under_a_dated_title_is_not_a_header():
    speech = "I have been up there myself, and the tiles are old. " * 3 + "So it leaks."
    assert read(f"Roof, 3 March 2026\n{speech}\n{SAID}") == f"{speech}\n{SAID}"


def test_a_first_turn_without_its_space_stays_though_its_speaker_says_no_more():
    assert read(f"Chair:Let us begin.\n{SAID}") == f"Chair: Let us begin.\n{SAID}"


@pytest.mark.parametrize("paragraphs", [1, 9, 80])
@pytest.mark.parametrize("analysts", [0, 35])
@pytest.mark.parametrize("title", ["", " -- Head of Research and Development -- Larch & Co"])
def test_names_above_speeches_of_any_length(paragraphs, analysts, title):
    turns = [(who + title, [f"{said} That is point {n}." for n in range(paragraphs)]) for who, said in TURNS]
    header = ["Larch Q3 2026 Call", "Participants", *(f"Jo Marsh{'a' * n} - Quince Bank" for n in range(analysts))]
    text = "\n".join([*header, *(line for who, said in turns for line in (who, *said))])
    assert read(text) == join_turns([(who, " ".join(said)) for who, said in turns])


@pytest.mark.parametrize(
    "turn",
    ["{who}\n{said}", "{who}\nChief {who[0]} Officer\n{said}", "-----\n{who}    [{n}]\n-----\n{said}"],
    ids=["name", "job under it", "numbered between rules"],
)
def test_what_stands_beside_a_calls_names_is_not_speech(turn):
    turns = [turn.format(who=who, said=said, n=n) for n, (who, said) in enumerate(CALL * 2, 1)]
    if "[{n}]" not in turn:
        turns = [
            "Prepared Remarks:",
            *turns[:2],
            "Outlook",
            "Question-and-Answer Session",
            *turns[2:],
            "Call participants:\nBo",
        ]
    assert read("\n".join(turns)) == join_turns(CALL * 2)


def numbered_pages(lines, page_length, footer="Larch Reporting, Inc."):
    pages = [lines[start : start + page_length] for start in range(0, len(lines), page_length)]
    numbered = ("\n\n".join(f"{n:2}   {line}" for n, line in enumerate(page, 1)) for page in pages)
    return "\n\f".join(f"Board of Works\nPage {n}\n{page}\n{footer}" for n, page in enumerate(numbered, 1))


WRAPPED = [part for line in LINES for part in line.replace(" 40", "\n40").replace(" it", "\nit").split("\n")]


@pytest.mark.parametrize(
    "text",
    [
        numbered_pages(WRAPPED, 4),
        numbered_pages(WRAPPED, 7).replace(" 2   ", "", 1),
        numbered_pages([part for line in WRAPPED for part in (line, "")], 7, footer="(555) 010-0199"),
        numbered_pages(WRAPPED, 25, footer="www.larch.example.com"),
        "\n".join(f"{n}\t{line}" for n, line in enumerate(WRAPPED, 101)),
        *(
            "\n".join(number.format(n) + line for n, line in enumerate(LINES, 1))
            for number in ("{}. ", "{}: ", "[{}] ", "10:00:07  {}   ", "·{}· · ·")
        ),
        "Works\n1\n2\n3\n4\n5\n" + "\n".join(WRAPPED[:5]) + "\n1\n2\n3\n4\n" + "\n".join(WRAPPED[5:]),
    ],
)
def test_numbered_lines(text):
    assert read(text) == SAID


def test_numbers_that_stand_for_speakers_are_not_line_numbers():
    turns = [(who, f"Point {n}.") for n, who in enumerate("1212123412")]
    assert read("\n".join(map("\t".join, turns))) == join_turns(turns)


def test_a_depositions_questions_and_answers_are_turns():
    text = numbered_pages(["Q.  Did the roof", "leak?", "A.  It did.", "Q.  When?", "A.  In May."], 4)
    assert read(text) == "Q: Did the roof leak?\nA: It did.\nQ: When?\nA: In May."


@pytest.mark.parametrize(
    "names",
    [
        ["○議長\uff08山田\u3000太郎君\uff09", "◆3番\uff08佐藤花子議員\uff09", "◎市長\uff08鈴木一郎君\uff09"],
        ["\u3007山田委員長", "\u3007佐藤\u3000花子議員", "\u3007鈴木参考人"],
        ["○山田委員長", "○佐藤\uff08花\uff09委員", "○ 鈴木国務大臣"],
    ],
)
@pytest.mark.parametrize("gap", ["\u3000", "\n\u3000"])
def test_an_assemblys_marks(names, gap):
    turns = [(names[n], said) for n, said in ((0, "開会します。"), (1, "質問です。"), (0, "市長。"), (2, "答えます。"))]
    text = "令和8年第1回定例会\n" + "\n".join(f"{who}{gap}{said}\n\u3000以上です。" for who, said in turns)
    assert read(text) == join_turns(
        [(who[1:].replace("\u3000", " ").strip(), f"{said} 以上です。") for who, said in turns]
    )


def srt(cues):
    return "\n\n".join(f"{n}\n00:00:{n % 60:02},000 --> 00:00:{n % 60:02},900\n{c}" for n, c in enumerate(cues, 1))


@pytest.mark.parametrize("label", ["[speaker {}]\n", "[SPEAKER_0{}] ", "(spk{})\n", "Speaker {}\n"])
@pytest.mark.parametrize("cues", [1, 2, 70])
def test_captions_that_name_a_numbered_speaker_only_at_a_change(label, cues):
    said = [[f"Point {n} of turn {turn}." for n in range(cues)] for turn in range(2)]
    text = srt(f"{'' if n else label.format(who)}{cue}" for who in range(2) for n, cue in enumerate(said[who]))
    assert read(text, "a.srt") == join_turns([(label.format(w).strip("[]() \n"), " ".join(said[w])) for w in range(2)])


BY_NUMBER = join_turns([(f"Speaker {n % 2}", said) for n, (_, said) in enumerate(CALL)])
TIMED = [{"speaker": who, "start": 4 * n, "text": said} for n, (who, said) in enumerate(TURNS)]


def side(number, **keys):
    return [{"start": n, "text": said, **keys} for n, (_, said) in enumerate(CALL) if n % 2 == number]


def words_of_side(number):
    return [{"start": p["start"] + n / 10, "word": w} for p in side(number) for n, w in enumerate(p["text"].split())]


RECORDS = {
    "shuffled": ([TIMED[n] for n in (3, 1, 5, 0, 4, 2)], SAID),
    "newest first": ([{**r, "start": f"2026-03-03T10:00:{r['start']:02}Z"} for r in reversed(TIMED)], SAID),
    "by speaker": (sorted(({**r, "start": f"{r['start']}.5s"} for r in TIMED), key=lambda r: r["speaker"]), SAID),
    **{
        f"timed by {next(iter(time(0)))}": (
            [{"speaker": TURNS[n][0], "text": TURNS[n][1], **time(n)} for n in (0, 2, 5, 1, 3, 4)],
            SAID,
        )
        for time in (
            lambda n: {"BeginOffsetMillis": 900 * n},
            lambda n: {"timestamp": [n, n + 1]},
            lambda n: {"timestamps": {"from": f"00:00:0{n},000"}},
            lambda n: {"from": n, "to": n + 1},
            lambda n: {"time": ["11:58 AM", "11:59 AM", "12:01 PM", "12:30 PM", "1:00 PM", "1:05 PM"][n]},
        )
    },
    "under their speakers": ({f"Speaker {n}": side(n) for n in range(2)}, BY_NUMBER),
    "among action items": ([*TIMED, {"type": "action_item", "start": 5, "text": "Mend it."}], SAID),
    "two recordings": ([{**record, "start": record["start"] % 12} for record in TIMED], SAID),
    "one speaker a channel": (side(0, channel=0, speaker=0) + side(1, channel=1.0, speaker=0), BY_NUMBER),
    "nested channels": (
        {"channels": [{"alternatives": [{"transcript": "All.", "words": words_of_side(n)}]} for n in range(2)]},
        BY_NUMBER,
    ),
    "each speaker's phrases": ({"people": [{"speaker": n, "phrases": side(n)} for n in range(2)]}, BY_NUMBER),
    "chapters": ({"chapters": [{"title": "Roof", "turns": TIMED[:3]}, {"title": "Cost", "turns": TIMED[3:]}]}, SAID),
    "sentences as texts": ([{"speaker": who, "sentences": [said]} for who, said in TURNS], SAID),
    "an object of speech": ([{"speaker": who, "content": {"text": said}} for who, said in TURNS], SAID),
    "another key": ({"rows": [{"speaker": who, "s": said, "lang": "en"} for who, said in TURNS]}, SAID),
    "beside a summary": ({"summary": "A roof.", "transcript": TIMED}, SAID),
    "beside highlights": (
        {"segments": [{"start": 0, "text": SAID.replace("\n", " ")}], "actions": [{"speaker": "Li", "text": "Do it."}]},
        SAID.replace("\n", " "),
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_json_is_read_in_order_of_time_wherever_its_speech_is(tmp_path, name):
    found = meeting(tmp_path, {"a.json": RECORDS[name][0]})
    assert (found.transcript, found.summary) == (RECORDS[name][1], "They met.")


def test_a_cells_turns_are_put_in_order_of_time(tmp_path):
    assert meeting(tmp_path, {"b.jsonl": {"transcript": TIMED[::-1], "summary": "Met."}}).transcript == SAID


@pytest.mark.parametrize(
    "document",
    [
        [{"speaker": who, "original": said, "translated": said} for who, said in TURNS],
        {"calls": [{"call": number, "turns": TIMED} for number in range(2)]},
    ],
    ids=["two texts", "two meetings"],
)
def test_json_whose_speech_is_in_doubt_is_refused(tmp_path, document):
    [problem] = reading(tmp_path, {"a.json": document}).unreadable
    assert "a.json: it has minutes of its name, but no speech" in problem


ARROWS = "\n".join(f"{who} > {said}" for who, said in TURNS)


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": f"Roof, 3 March 2026\n{ARROWS}".replace(" again", "\nagain")},
        {"a.txt": "\n".join(f"[00:0{n}] {line}" for n, line in enumerate(ARROWS.split("\n")))},
        {"a.txt": ARROWS.replace("> ", ">\n")},
        {"a.txt": SAID},
        {"a.srt": srt(ARROWS.split("\n"))},
        {"b.jsonl": {"transcript": ARROWS, "summary": "Met."}},
    ],
    ids=["header", "times", "headings", "another layout", "captions", "cell"],
)
def test_a_speaker_pattern_finds_the_turns(tmp_path, files):
    assert [turn[:2] for turn in meeting(tmp_path, files, speaker_pattern=r"^(?P<speaker>[\w ]+) > ").turns] == TURNS


def test_a_speaker_pattern_without_an_anchor_splits_a_line(tmp_path):
    text = " ".join(f"{{{who}}} {said}" for who, said in TURNS)
    assert meeting(tmp_path, {"a.txt": text}, speaker_pattern=r"\{(?P<speaker>.+?)\}").transcript == SAID


def test_a_speaker_pattern_that_finds_nobody_is_refused(tmp_path):
    [problem] = reading(tmp_path, {"a.txt": ARROWS}, speaker_pattern="^(?P<speaker>[0-9]+) > ").unreadable
    assert "no line that `speaker_pattern` matches. Its first is: Ana Ruiz > The roof" in problem


def test_a_new_transcript_is_read_by_the_pattern_that_fits_it(tmp_path):
    (tmp_path / "new.txt").write_text(ARROWS)
    corpora = [Corpus(speaker_pattern=pattern) for pattern in (None, "^(?P<speaker>[0-9]+)=", "^(?P<speaker>.+?) > ")]
    assert [new.text for new in read_new_transcripts([tmp_path / "new.txt"], corpora)] == [SAID]


def test_a_speaker_pattern_needs_its_group():
    with pytest.raises(ValidationError, match="no group named speaker"):
        Corpus(speaker_pattern="^([A-Z]+) > ")


@pytest.mark.parametrize("line", ["{} > {}", "{}  ::  {}", "{{{}}} {}", "@{} ~ {}", "{}. {}", "== {} ==\n{}", "{}/{}"])
def test_the_pattern_that_the_audit_suggests_reads_the_file(tmp_path, line):
    files = {"a.txt": "\n".join(line.format(*turn) for turn in TURNS)}
    doubt = dict(signs_of_misreading(meeting(tmp_path, files).turns, "They met."))["transcripts_have_speakers"]
    assert meeting(tmp_path, files, **tomllib.loads(doubt.partition("; try ")[2])).transcript == SAID


def test_no_pattern_is_suggested_for_speech_without_names(tmp_path):
    turns = meeting(tmp_path, {"a.txt": "\n".join(f"{said} Yes - well." for _, said in TURNS)}).turns
    assert "try" not in dict(signs_of_misreading(turns, "They met."))["transcripts_have_speakers"]
