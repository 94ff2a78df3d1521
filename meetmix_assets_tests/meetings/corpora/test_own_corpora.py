import csv
import io
import json
import shutil
import zipfile

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import seed_from
from meetmix_assets.meetings.corpora.new_transcripts import read_new_transcripts
from meetmix_assets.meetings.corpora.splitting import seeded_split
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus
from meetmix_assets_tests.meetings.corpora.exports import teams_vtt, word, write, zoom_vtt

HEADER = ["id", "transcript", "minutes", "split"]
ROWS = [
    [7, 'Chair: Café; tea, or "both"?\nClerk: €5 \u2013 it\u2019s cheap.', "A café; tea.\nDecided.", "train"],
    [8, "Chair: Bye.", "Closed.", "val"],
]
EXPECTED = [("7", "train", ROWS[0][1], {"1": ROWS[0][2]}), ("8", "dev", ROWS[1][1], {"1": ROWS[1][2]})]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
UNTIDY = [["Our meetings, 2024"], [], [f" {name.upper()} " for name in HEADER], ROWS[0], [""] * 4, ROWS[1], []]


def as_csv(rows, separator=",", encoding="utf-8"):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue().replace("\n", "\r\n").encode(encoding)


def as_xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def as_parquet():
    pl.DataFrame(RECORDS).write_parquet(file := io.BytesIO())
    return file.getvalue()


def read(path, **settings):
    meetings = read_user_corpus(path, Corpus(**settings)).require_whole().meetings
    return [(m.id, m.split, m.transcript, m.references) for m in meetings]


TABLES = {
    "clean.csv": as_csv([HEADER, *ROWS]),
    "bom.csv": as_csv(UNTIDY, encoding="utf-8-sig"),
    "excel in europe.CSV": b"sep=;\r\n" + as_csv(UNTIDY, ";", "cp1252"),
    "unicode.tsv": as_csv(UNTIDY, "\t", "utf-16"),
    "book.xlsx": as_xlsx(meetings=UNTIDY),
    "sheets.xlsx": as_xlsx(Train=[HEADER[:3], ROWS[0][:3]], Validation=[HEADER[:3], ROWS[1][:3]]),
    "table.parquet": as_parquet(),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"data": RECORDS}),
    "splits.json": json.dumps({"train": RECORDS[:1], "validation": RECORDS[1:]}),
    "lines.json": "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS).encode("cp1252"),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_as_people_save_it_gives_the_same_meetings(tmp_path, name):
    assert read(write(tmp_path, {name: TABLES[name]}) / name) == EXPECTED


def test_columns_can_be_mapped(tmp_path):
    write(tmp_path, {"t.csv": as_csv([["Ref No", "Said", "Noted", "Fold"], *ROWS])})
    columns = {"id": "ref no", "transcript": "Said", "summary": "NOTED", "split": "Fold"}
    assert read(tmp_path / "t.csv", columns=columns) == EXPECTED
    with pytest.raises(MeetMixError, match=r"no header with .*The likeliest has: ref_no, said"):
        read(tmp_path / "t.csv")
    with pytest.raises(MeetMixError, match="no 'Fould', which `columns` names"):
        read(tmp_path / "t.csv", columns=columns | {"split": "Fould"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,transcript,minutes\n1,Yes, we can,Agreed", "row 2 has more cells"),
        ('id,transcript,minutes\n1,Yes,"Agreed\n2,No,Refused\n', "never ends"),
        ('id,transcript,minutes\n1,Yes,"Agreed but cut', "never ends"),
        ("id,transcript,minutes,Minutes\n1,a,b,c", "'minutes' is there twice"),
        (f"id,transcript,minutes\n1,{'a' * 32_767},b", "where Excel cuts"),
        ("id,transcript,minutes\n1,a,b\n,c,d", "row 3: 'id' is empty"),
        ("id,transcript,minutes\n", "no rows"),
    ],
    ids=lambda value: value[-15:],
)
def test_a_bad_table_is_named(tmp_path, content, message):
    with pytest.raises(MeetMixError, match=rf"t\.csv.*{message}"):
        read(write(tmp_path, {"t.csv": content}) / "t.csv")


def test_qmsum_as_files_and_as_lines(tmp_path):
    meeting = {
        "topic_list": [{"topic": "Tea", "relevant_text_span": [["0", "1"]]}],
        "general_query_list": [
            {"query": "Who won?", "answer": "Tea."},
            {"query": "Summarize the meeting.", "answer": "All."},
        ],
        "meeting_transcripts": [
            {"speaker": "A", "content": "So {disfmarker} tea"},
            {"speaker": "A", "content": "it is ."},
        ],
    }
    write(tmp_path, {"files/val/Bed1.json": json.dumps(meeting, indent=1), "lines/val.jsonl": json.dumps(meeting)})
    assert read(tmp_path / "files") == [("Bed1", "dev", "A: So tea it is .", {"1": "All."})]
    assert read(tmp_path / "lines")[0][1:] == read(tmp_path / "files")[0][1:]


@pytest.mark.parametrize(
    ("transcript", "minutes"),
    [
        ("Café 1.2.vtt", "Café 1.2.minutes.docx"),
        ("Café 1.2.transcript.vtt", "CAFE\u0301 1.2 - Minutes.DOCX"),
        ("Transcripts/Café 1.2.vtt", "Minutes/Café 1.2.docx"),
        ("Café 1.2/transcript.vtt", "Café 1.2/minutes.docx"),
    ],
)
def test_files_pair_by_name_in_a_folder_or_an_archive(tmp_path, transcript, minutes):
    clutter = {"~$lock.docx": "x", ".DS_Store": "x", "Café 1.2.mp4": "x", "README.md": "x"}
    folder = write(tmp_path / "ours", {transcript: teams_vtt("A: Tea."), minutes: word("Tea."), **clutter})
    assert read(folder) == [("Café 1.2", seeded_split("Café 1.2", Corpus()), "A: Tea.", {"1": "Tea."})]
    assert read_user_corpus(folder, Corpus()).left_out == []
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "ours")
    assert read(tmp_path / "packed.zip") == read(folder)
    assert [(new.name, new.text) for new in read_new_transcripts([folder])] == [("Café 1.2", "A: Tea.")]


@pytest.mark.parametrize(
    "names", [("transcript_{}.txt", "minutes_{}.txt"), ("Q{} summary.vtt", "Q{} summary.minutes.txt")]
)
def test_a_mark_in_a_meetings_own_name_pairs_no_strangers(tmp_path, names):
    for n in (1, 2):
        write(tmp_path, {names[0].format(n): zoom_vtt(f"A: Item {n}."), names[1].format(n): f"Item {n}."})
    assert [row[2:] for row in read(tmp_path)] == [(f"A: Item {n}.", {"1": f"Item {n}."}) for n in (1, 2)]


def test_an_archive_writes_nothing(tmp_path):
    with zipfile.ZipFile(tmp_path / "ours.zip", "w") as archive:
        archive.writestr("../up.txt", "A: Tea.")
        archive.writestr("../up.minutes.txt", "Tea.")
    assert len(read(tmp_path / "ours.zip")) == 1
    assert not [*tmp_path.rglob("up*"), *tmp_path.parent.glob("up*")]


def test_what_is_left_out_is_listed_and_so_is_all_that_is_unreadable(tmp_path):
    said = zoom_vtt("A: Tea.")
    files = {"ok.vtt": said, "ok.docx": word("A: Tea."), "ok.minutes.md": "Tea.", "ok.minutes2.txt": "Green tea."}
    files |= {"both.vtt": said, "both.docx": word("Tea."), "lone.minutes.md": "Tea.", "scan.pdf": "x"}
    files |= {"blank.vtt": "WEBVTT\n", "blank.md": "Tea.", "bad.vtt": "?", "bad.minutes.docx": "?"}
    reading = read_user_corpus(write(tmp_path, files), Corpus())
    assert [meeting.references for meeting in reading.meetings] == [{"1": "Green tea.", "2": "Tea."}]
    assert {own.file.rpartition("/")[2]: own.kind for own in reading.left_out} == {
        **dict.fromkeys(("both.vtt", "both.docx", "lone.minutes.md"), "unpaired"),
        **dict.fromkeys(("ok.docx", "scan.pdf"), "not read"),
        "blank.vtt": "empty",
    }
    with pytest.raises(MeetMixError, match=r"(?s)2 files.*bad\.vtt has no cues.*bad\.minutes\.docx is damaged"):
        reading.require_whole()


def test_a_series_stays_in_one_split(tmp_path):
    names = [f"{series}-{n}" for series in "abcdefgh" for n in range(4)]
    write(tmp_path, {f"{name}{suffix}": "A: Tea." for name in names for suffix in (".txt", ".md")})
    splits = [split for _, split, *_ in read(tmp_path, series="^[a-z]+", test_share=0.4)]
    assert splits == [split for split in splits[::4] for _ in range(4)]
    assert len(set(splits)) > 1


@given(st.text(min_size=1))
def test_the_default_splits_never_change(name):
    assert seeded_split(name, Corpus()) == ("test", "dev", *["train"] * 8)[seed_from("split", name) % 10]
