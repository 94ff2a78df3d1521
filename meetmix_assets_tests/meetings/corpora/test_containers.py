"""PDFs, Word's lists, Arrow, recognisers' JSON, fine-tuning files, and the folders that such files come in."""

import io
import json

import polars as pl
import pyarrow
import pytest
from docx import Document as WordDocument
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from matplotlib.figure import Figure
from pypdf import PdfWriter

from meetmix_assets.meetings.corpora.new_transcripts import read_new_transcripts
from meetmix_assets.meetings.corpora.transcripts import document_text
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.meetings.corpora.exports import read_transcript

SAID, MINUTES = "Ana: The roof leaks. Badly.\nLi: I will fix it.", "Li fixes the roof."
TURNS = [("Ana", "The roof leaks."), ("Ana", "Badly."), ("Li", "I will fix it.")]
VTT = "WEBVTT\n\n" + "\n\n".join(
    f"00:0{n}.000 --> 00:0{n + 1}.000\n<v {who}>{said}" for n, (who, said) in enumerate(TURNS)
)
SRT = "\n\n".join(
    f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{who}: {said}" for n, (who, said) in enumerate(TURNS)
)


def read(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_user_corpus(folder, Corpus())


def only_meeting(reading):
    [meeting] = reading.require_whole().meetings
    return meeting.transcript, list(meeting.references.values())


def pdf(text, password=None):
    figure, file = Figure(), io.BytesIO()
    figure.text(0.1, 0.5, text)
    figure.savefig(file, format="pdf")
    if password:
        writer = PdfWriter(clone_from=file)
        writer.encrypt(password)
        writer.write(file := io.BytesIO())
    return file.getvalue()


def aws_words():
    items, turns = [], []
    for who, said in TURNS:
        words = [
            {"start_time": str(len(items) + n), "alternatives": [{"content": w}]}
            for n, w in enumerate(said[:-1].split())
        ]
        turns.append({"items": [{"start_time": word["start_time"], "speaker_label": who} for word in words]})
        items += [*words, {"type": "punctuation", "alternatives": [{"content": "."}]}]
    return {"results": {"items": items, "speaker_labels": {"segments": turns}}}


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": {"segments": [{"text": f" {said}", "speaker": who} for who, said in TURNS]}, "a.md": MINUTES},
        {
            "a.json": {"results": {"audio_segments": [{"transcript": s, "speaker_label": w} for w, s in TURNS]}},
            "a.md": MINUTES,
        },
        {
            "a.json": {"data": {"transcript": {"sentences": [{"text": s, "speaker_name": w} for w, s in TURNS]}}},
            "a.md": MINUTES,
        },
        {"a.json": aws_words(), "a.md": MINUTES},
        {
            "a.vtt": VTT,
            "a.tsv": "start\tend\ttext\n0\t4\tThe roof leaks.",
            "a.json": {"segments": [{"text": "x"}]},
            "a.md": MINUTES,
        },
        {"March/zoom_captions.vtt": VTT, "March/our minutes.txt": MINUTES},
        {"a.vtt": VTT, "a.minutes.pdf": pdf(MINUTES), "a agenda.pdf": b"never read"},
        {"a.vtt": VTT, "a.minutes.md": MINUTES, "a.minutes.pdf": pdf("A copy.")},
        {
            "t.jsonl": {
                "messages": [
                    {"role": r, "content": c} for r, c in (("system", "Hi."), ("user", SAID), ("assistant", MINUTES))
                ]
            }
        },
        {"t.json": [{"conversations": [{"from": "human", "value": SAID}, {"from": "gpt", "value": MINUTES}]}]},
        {"t.json": [{"instruction": "Write minutes.", "input": SAID, "output": MINUTES}]},
        {"t.csv": pl.DataFrame({"Instruction": "Write minutes.", "Input": SAID, "Output": MINUTES}).write_csv()},
        {"t.csv": pl.DataFrame({"transcript": VTT, "summary": MINUTES}).write_csv()},
        {"t.jsonl": {"transcript": SRT, "summary": MINUTES}},
        {"t.csv": pl.DataFrame({"dialogue": SAID, "Summary 1": MINUTES, "Summary 2": ""}).write_csv()},
    ],
)
def test_each_container_gives_the_same_meeting(tmp_path, files):
    assert only_meeting(read(tmp_path, files)) == (SAID, [MINUTES])
    assert [transcript.text for transcript in read_new_transcripts([tmp_path])] == [SAID]


def test_a_folder_from_save_to_disk_keeps_its_splits_and_numbered_references(tmp_path):
    files = {"dataset_dict.json": {"splits": ["train", "validation"]}}
    for split in ("train", "validation"):
        table, sink = (
            pyarrow.table({"id": [split], "dialogue": [SAID], "summary2": ["Two."], "summary1": ["One."]}),
            io.BytesIO(),
        )
        with pyarrow.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        files |= {f"{split}/data-00000-of-00001.arrow": sink.getvalue(), f"{split}/state.json": {"_split": split}}
    found = {m.id: (m.split, m.references) for m in read(tmp_path, files).require_whole().meetings}
    assert found == {"train": ("train", {"1": "One.", "2": "Two."}), "validation": ("dev", {"1": "One.", "2": "Two."})}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.vtt": VTT, "a.minutes.pdf": pdf("")}, "probably a scan"),
        ({"a.vtt": VTT, "a.minutes.pdf": pdf(MINUTES, "secret")}, "is encrypted"),
        ({"a.vtt": VTT, "a.minutes.pdf": pdf(MINUTES)[:900]}, "is cut off"),
        ({"t.arrow": b"\xff\xff\xff\xffnot Arrow"}, "not an Arrow table"),
        ({"t.jsonl": {"messages": [{"role": "user", "content": "A: Hi."}] * 2}}, "has several turns"),
        ({"budget.vtt": VTT, "roof.minutes.md": MINUTES}, "holds no meetings"),
    ],
)
def test_a_file_that_cannot_be_used_gets_a_message_with_the_cause(tmp_path, files, message):
    assert message in read(tmp_path, files).unreadable[0]


def test_a_table_named_state_is_read_unless_datasets_saved_it(tmp_path):
    assert only_meeting(read(tmp_path, {"state.json": [{"transcript": SAID, "summary": MINUTES}]})) == (SAID, [MINUTES])


def test_a_lone_table_whose_name_ends_in_test_is_not_taken_for_the_test_split(tmp_path):
    [entry] = read(tmp_path, {"load-test.jsonl": {"transcript": SAID, "summary": MINUTES}}).entries
    assert not entry.split_is_stated


def test_word_minutes_have_the_numbers_and_columns_that_word_shows():
    document = WordDocument()
    levels = [("decimal", "%1."), ("lowerLetter", "%1(%2)"), ("upperRoman", "%3")]
    rules = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="{4 if n == 2 else 1}"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (kind, text) in enumerate(levels)
    )
    numbering = document.part.numbering_part.element
    numbering.append(parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="70">{rules}</w:abstractNum>'))
    numbering.append(parse_xml(f'<w:num {nsdecls("w")} w:numId="70"><w:abstractNumId w:val="70"/></w:num>'))
    for depth in (0, 1, 1, 2, 0, 1):
        listed = f'<w:numPr {nsdecls("w")}><w:ilvl w:val="{depth}"/><w:numId w:val="70"/></w:numPr>'
        document.add_paragraph("Ana: Yes.")._p.get_or_add_pPr().append(parse_xml(listed))
    document.save(items := io.BytesIO())
    assert read_transcript("a.docx", items.getvalue()) == "Ana:" + " Yes." * 6

    document.add_paragraph("Absent", style="List Bullet")
    document.add_paragraph("First", style="List Number")
    table = document.add_table(2, 4)
    for cell, text in zip(table._cells, ["Action", "", "Owner", "Due", "Paint", "", "", "May"], strict=True):
        cell.text = text
    document.save(file := io.BytesIO())
    assert document_text("a.docx", file.getvalue()).replace(" Ana: Yes.", "").split("\n") == [
        *("1.", "1(a)", "1(b)", "IV", "2.", "2(a)", "- Absent", "1. First"),
        *("Action | Owner | Due", "Paint |  | May"),
    ]


def test_the_exports_that_users_brought(corpora_folder):
    if not (cases := sorted((corpora_folder.parent / "exports").glob("*/expected.json"))):
        pytest.skip("there is no folder exports/ beside MEETMIX_CORPORA")
    for case in cases:
        expected = json.loads(case.read_text())
        meetings = read_user_corpus(case.parent / "in", Corpus()).require_whole().meetings
        [meeting] = (m for m in meetings if m.id == expected.get("meeting_id", m.id))
        assert meeting.transcript == expected["transcript"], case
        assert all(text in meeting.references["1"] for text in expected["summary_contains"]), case
        assert "splits" not in expected or {m.id: m.split for m in meetings} == expected["splits"], case


def test_a_new_transcript_that_is_taken_for_a_chat_log_is_named(tmp_path, caplog):
    for name in ("monday.txt", "Ingeborg chat.txt"):
        (tmp_path / name).write_text(SAID)
    assert [transcript.name for transcript in read_new_transcripts([tmp_path])] == ["monday"]
    assert "Ingeborg chat.txt is skipped" in caplog.text
