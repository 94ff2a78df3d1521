"""Random meetings, rendered as each product exports them, must read back as they were spoken."""

import io

import polars as pl
import pytest
from docx import Document as WordDocument
from hypothesis import given, settings
from hypothesis import strategies as st

from meetmix_assets.api.starting.survey import survey
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.meetings.corpora.exports import join_turns, read_transcript

NAMES = ["Ana Ruiz", "Li Wei", "Jörg Müller", "Speaker 2", "Ольга Иванова"]
SAID = [
    "Yes.",
    "We meet at 10:30 on Friday.",
    "Is 4,000 enough?",
    "Das ist erledigt.",
    "One point: the roof leaks.",
    "好的.",
]


def clock(seconds, hours=True):
    return f"{seconds // 3600:02}:" * hours + f"{seconds // 60 % 60:02}:{seconds % 60:02}"


def timing(n):
    return f"{clock(4 * n)}.000 --> {clock(4 * n + 4)}.000"


def each(turns, render, between="\n"):
    return between.join(render(n, name, said) for n, (name, said) in enumerate(turns))


def teams_pane(n, name, said):
    spelt = f"{n} Minuten {n + 3} Sekunden"
    return f"{''.join(word[0] for word in name.split())}\n\n{name}\n{spelt}{n}:{n + 3:02}\n{name} {spelt}\n{said}"


def meet_turn(n, name, said, bold=""):
    return f"{'### ' * bool(bold)}{clock(300 * n)}\n" * (n % 2) + f"{bold}{name}:{bold} {said}"


RENDERERS = {
    "webex.vtt": lambda t: (
        "WEBVTT\n\n" + each(t, lambda n, who, said: f'{n + 1} "{who}" (9{n})\n{timing(n)}\n{said}', "\n\n")
    ),
    "meet.vtt": lambda t: "WEBVTT\n\n" + each(t, lambda n, who, said: f"{timing(n)}\n({who})\n{said}", "\n\n"),
    "subviewer.sbv": lambda t: each(
        t, lambda n, who, said: f"{timing(n).replace(' --> ', ',')}\n{who}: {said}", "\n\n"
    ),
    "whisperx.srt": lambda t: each(t, lambda n, who, said: f"{n + 1}\n{timing(n)}\n[{who}]: {said}", "\n\n"),
    "whisperx.txt": lambda t: each(t, lambda n, who, said: f"[{who}]: {said}"),
    "gemini.docx": lambda t: (
        "📝 Notizen\nZusammenfassung\nDach: Ana holt ein Angebot ein.\nLi Wei: kauft Farbe.\n"
        f"📖 Transkript\n3. März 2026\nBau: Runde 2 - Transkript\n{each(t, meet_turn)}\n"
        "Transkription nach 00:41:00 beendet\nEs kann Fehler enthalten."
    ),
    "gemini.md": lambda t: (
        "# 📝 Notes\n\n### Summary\n\nThey fixed the roof.\n\n# 📖 Transcript\n\n## Roof \\- Transcript\n\n"
        + each(t, lambda *turn: meet_turn(*turn, bold="**"))
        + "\n\n### Transcription ended after 00:41:00"
    ),
    "meet.txt": lambda t: (
        "abc (2026-03-03 10:02 GMT) - Transcription\nParticipants\nAna Ruiz, Li Wei\nTranscription\n"
        f"Elle peut être fausse.\n{each(t, meet_turn)}\nLa réunion s'est terminée après 00:06:12 👋"
    ),
    "teams-pane.txt": lambda t: "KI-generierte Inhalte können fehlerhaft sein\n\n" + each(t, teams_pane),
    "otter.docx": lambda t: (
        f"Roof\nTue, Mar 03, 2026 10:02AM • 41:00\nSUMMARY KEYWORDS\nroof, paint\nSPEAKERS\n{', '.join(NAMES)}\n"
        + each(t, lambda n, who, said: f"{who}{' ' * (1 + n % 2)}{clock(n, False)}\n{said}")
    ),
    "otter.txt": lambda t: (
        each(t, lambda n, who, said: f"{who}  {clock(n, False)}\n{said}", "\n\n")
        + "\n\nTranskribiert von https://otter.ai"
    ),
    "word-transcribe.docx": lambda t: (
        "Audio file\nroof.m4a\nTranscript\n" + each(t, lambda n, who, said: f"{clock(n)} {who}\n{said}")
    ),
    "fathom.txt": lambda t: (
        "Roof, March 3\n\n" + each(t, lambda n, who, said: f"{clock(n, False)} - {who}\n  {said}", "\n\n")
    ),
    "fireflies.md": lambda t: (
        "# Roof\n\n---\n\n" + each(t, lambda n, who, said: f"**{who}** *[{clock(n, False)}]*: {said} ")
    ),
    "irc.txt": lambda t: (
        "15:00:10 <Zakim> Zakim has joined #roof\n15:00:11 <lw> scribe+\n15:00:12 <ar> present+\n"
        + each(t, lambda n, who, said: f"{clock(n)} <lw> {who}: {said}\n{clock(n)} <ar> q+")
    ),
}


def saved(name, text):
    if not name.endswith(".docx"):
        return text.encode()
    document, file = WordDocument(), io.BytesIO()
    for line in text.split("\n"):
        document.add_paragraph(line)
    document.save(file)
    return file.getvalue()


@pytest.mark.parametrize("name", RENDERERS)
@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(SAID)), min_size=1, max_size=40))
def test_a_meeting_reads_back_from_each_layout(name, turns):
    turns = [("Ana Ruiz", "Shall we start?"), ("Li Wei", "Yes."), ("Ana Ruiz", "Good."), *turns]
    text, expected = RENDERERS[name](turns), join_turns(turns)
    assert read_transcript(name, saved(name, text)) == expected
    if not name.endswith(".docx"):
        for data in (
            text.replace("\n", "\r\n").encode("utf-8-sig"),
            f"\n{text}\n\n".replace("\n", "\n\n").encode("utf-16"),
        ):
            assert read_transcript(name.upper(), data) == expected


def test_youtubes_rolling_captions_give_each_line_once_unless_it_is_said_twice():
    lines, cues = ["order in the", "order in the", "hall"], []
    for n, line in enumerate(lines):
        typed = f"<{clock(4 * n + 1)}.000><c> ".join(line.split()) + "</c>" * line.count(" ")
        cues += [f"{timing(n)} align:start\n{lines[n - 1] if n else ' '}\n{typed}"]
        cues += [f"{clock(4 * n + 4)}.000 --> {clock(4 * n + 4)}.010\n{line}\n "]
    assert read_transcript("a.vtt", "\n\n".join(["WEBVTT", *cues]).encode()) == "order in the order in the hall"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.vtt", f'WEBVTT\n\n1 "Ana" (1)\n{timing(0)}\nYes.\n\n2 "Unknown" (0)\n{timing(1)}\nNo.', "Ana: Yes.\nNo."),
        ("a.vtt", f"WEBVTT\n\n{timing(0)}\n(Ana)\nYes.\n-\n \n(Li)\nNo\n(really)", "Ana: Yes.\nLi: No (really)"),
        ("a.vtt", f"WEBVTT\n\n{timing(0)}\n(applause)\n\n{timing(1)}\nAna: Thanks.", "(applause)\nAna: Thanks."),
        (
            "a.docx",
            f"{timing(0)}\nAna\nYes.\n{timing(1)}\n\nI was muted.\n{timing(2)}\nAna\nNo.",
            "Ana: Yes.\nI was muted.\nAna: No.",
        ),
        ("a.docx", "Roof\nAna Ruiz started transcription\nAna Ruiz   0:04\nYes.\nNo.", "Ana Ruiz: Yes. No."),
        ("a.txt", "Ana  0:03\nSee https://otter.ai", "Ana: See https://otter.ai"),
        (
            "a.txt",
            "10:00 Welcome\nAna: Hello.\n10:30 Budget\nLi: It is fine.",
            "10:00 Welcome\nAna: Hello.\n10:30 Budget\nLi: It is fine.",
        ),
        ("a.txt", "<ana> li: is it done?\n<li> yes\n<li> ... I think", "ana: li: is it done?\nli: yes ... I think"),
        (
            "a.txt",
            "<lw> scribe: lw\n<lw> Ana: Yes.\n<jm> I agree\n<lw> ... And no.",
            "Ana: Yes.\njm: I agree\nAna: And no.",
        ),
    ],
)
def test_what_looks_like_a_header_or_footer_is_kept_where_it_is_speech(name, text, expected):
    assert read_transcript(name, saved(name, text)) == expected


def test_two_layouts_that_disagree_are_named_and_the_key_layout_chooses(tmp_path):
    both = f'WEBVTT\n\n1 "Ana" (1)\n{timing(0)}\n(Li)\nYes.'
    (tmp_path / "a.vtt").write_text(both)
    (tmp_path / "a.md").write_text("Agreed.")
    [problem] = read_user_corpus(tmp_path, Corpus()).unreadable
    assert "fits the layouts webex and meet-captions" in problem
    assert 'layout = "webex"' in problem
    assert read_user_corpus(tmp_path, Corpus(layout="Webex")).meetings[0].transcript == "Ana: (Li) Yes."
    assert "Did you mean 'webex'" in read_user_corpus(tmp_path, Corpus(layout="webx")).unreadable[0]
    with pytest.raises(MeetMixError, match="no speech in the layout 'youtube'"):
        read_transcript("a.txt", b"Ana: Yes.", layout="youtube")


@pytest.mark.parametrize("layout", ["otter", "fireflies", "time-first", "whisperx"])
def test_a_former_name_of_the_general_layout_still_reads(tmp_path, layout):
    (tmp_path / "a.txt").write_text("Ana  0:03\nYes.\n\nLi  0:05\nNo.")
    (tmp_path / "a.md").write_text("Agreed.")
    assert read_user_corpus(tmp_path, Corpus(layout=layout)).meetings[0].transcript == "Ana: Yes.\nLi: No."


@pytest.mark.parametrize(
    "pattern", ["{}-00000-of-00001.parquet", "calls.{}.parquet", "Calls-{}.parquet", "calls_{}.parquet"]
)
def test_a_split_in_a_tables_name_is_kept(tmp_path, pattern):
    for split in ("train", "validation", "test"):
        rows = [{"id": f"{split}-{n}", "transcript": f"A: {split} {n}.", "summary": "Talk."} for n in range(4)]
        pl.DataFrame(rows).write_parquet(tmp_path / pattern.format(split))
    [domain], notes = survey(tmp_path)
    assert {(m.id.partition("-")[0], m.split) for m in domain.meetings} == {
        ("train", "train"),
        ("validation", "dev"),
        ("test", "test"),
    }
    assert notes == []
