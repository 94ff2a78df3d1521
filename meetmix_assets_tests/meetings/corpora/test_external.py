"""Minutes made elsewhere, as vendors send them."""

import shutil

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from meetmix_assets import open_study
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.meetings.corpora.external import file_stem_for, match_external_minutes
from meetmix_assets.study.settings import External
from meetmix_assets_tests.meetings.corpora.exports import word, write
from meetmix_assets_tests.studies import ZERO_SHOT, read_rows, write_rows

TESTED = [("board", "2024/March"), ("board", "7"), ("calls", "7"), ("calls", "Café summary")]
WANTED = {("board", "2024/March"): "One.", ("board", "7"): "Two.", ("calls", "Café summary"): "Three."}
ROWS = [[domain, name, text] for (domain, name), text in WANTED.items()]


def read_external_minutes(path, tested):
    return match_external_minutes(External.model_construct(path=path), tested).texts


def test_every_kind_of_table_gives_the_same_minutes(tmp_path):
    frame = pl.DataFrame(ROWS, ["Domain", "Meeting ID", "Minutes"], orient="row")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_json(tmp_path / "a.json")
    frame.write_ndjson(tmp_path / "a.jsonl")
    (tmp_path / "a.csv").write_text("Our minutes\n\n" + frame.write_csv(separator=";") + ";;\n", encoding="utf-8-sig")
    book = Workbook()
    for row in (["ID", "Summary"], ["2024/MARCH", "One."], ["Board/7", "Two."], ["cafe\u0301 summary.docx", "Three."]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for file in tmp_path.glob("a.*"):
        assert read_external_minutes(file, TESTED) == WANTED, file.name


def test_a_folder_or_its_archive_gives_its_minutes_and_never_its_transcripts(tmp_path):
    files = {
        "minutes/2024/March.docx": word("One."),
        "board/7.minutes.txt": "Two.",
        "board/7.minutes.pdf": b"a copy",
        "calls/7.transcript.txt": "Ana: Hello.",
        "Café summary.draft.md": "Three.",
        "other.md": "Four.",
    }
    folder = write(tmp_path / "vendor", files)
    found = match_external_minutes(External(path=folder), TESTED)
    assert (found.texts, found.unmatched) == (WANTED, [str(folder / "other.md")])
    archive = shutil.make_archive(tmp_path / "vendor", "zip", tmp_path, "vendor")
    assert read_external_minutes(type(tmp_path)(archive), TESTED) == WANTED


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"7.md": "x"}, "could be board/7 or calls/7"),
        ({"board/7.md": "x", "board/7.minutes.txt": "y"}, "duplicate id 'board/7'"),
        ({"8.md": "x"}, r"minutes for none of the 4 test meetings.*8\.md"),
        ({"t.csv": "id,text,summary\nboard/7,Ana: Hello.,Two."}, "could be in text or summary"),
        ({"t.csv": "id,body\nboard/7,Two."}, "no header with the columns 'meeting_id' and 'minutes'"),
        ({"t.jsonl": '{"id": "board/7", "body": "Two."}'}, "line 1: 'text' is missing"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, files, message):
    with pytest.raises(MeetMixError, match=message):
        read_external_minutes(write(tmp_path / "vendor", files), TESTED)


def test_the_first_releases_form_and_named_columns_are_read(tmp_path):
    row = {"domain": "BOARD", "meeting_id": 7, "text": "", "summary": "The reference."}
    file = write_rows(tmp_path / "a.jsonl", [row, row | {"meeting_id": "9"}, row | {"domain": "calls", "text": None}])
    assert read_external_minutes(file, TESTED) == {("board", "7"): ""}
    named = match_external_minutes(External(path=file, columns={"minutes": "Summary"}), TESTED)
    assert named.texts == dict.fromkeys([("board", "7"), ("calls", "7")], "The reference.")


@given(st.lists(st.text("ab/.%~: \\é", min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1, unique=True))
def test_any_id_is_matched_again_from_its_exported_file_name(tmp_path_factory, ids):
    files = {f"d/{file_stem_for(name)}.minutes.md": f"<{name}>" for name in ids}
    assert all(name.count("/") == 1 for name in files)
    found = read_external_minutes(write(tmp_path_factory.mktemp("vendor"), files), [("d", name) for name in ids])
    assert found == {("d", name): f"<{name}>" for name in ids}


@pytest.mark.parametrize("missing", [["design/design-06"], ["design/design-06", "design/design-07"]])
def test_a_vendor_gets_the_transcripts_and_is_compared_on_the_meetings_that_come_back(built, missing):
    study = open_study(built.file, built.home)
    folder = study.export("test-transcripts", built.folder / "vendor")
    tested = {
        f"{domain}/{row['id']}": row
        for domain in ("design", "standup")
        for row in read_rows(built.folder / f"{domain}.jsonl")
        if row["split"] == "test"
    }
    sent = {str(file.relative_to(folder)): file.read_text().strip() for file in folder.glob("*/*")}
    assert sent == {f"{name}.transcript.txt": row["source"] for name, row in tested.items()}
    assert set(missing) <= set(tested)
    write(folder, {f"{name}.minutes.md": row["source"][:200] for name, row in tested.items() if name not in missing})
    built.append('[external.vendor]\npath = "vendor"')
    built.edit('name = "small"', 'name = "small"\nbaseline = "external_vendor"')
    built.build()

    [(message,)] = built.sql("SELECT message FROM checks WHERE name = 'no_missing_meetings' AND NOT passed")
    assert f"no minutes for {len(missing)} of the 4 test meetings: design/design-06" in message
    query = "SELECT domain, n, score IS NULL FROM scores WHERE system = 'external_vendor' AND metric = 'rougeLsum'"
    has_no_design, left = len(missing) == 2, 4 - len(missing)
    assert sorted(built.sql(query)) == [
        *[("design", left - 2, has_no_design), ("macro", left, has_no_design)],
        *[("micro", left, False), ("standup", 2, False)],
    ]
    compared = study.compare(ZERO_SHOT, "external_vendor")
    [(n, score)] = compared.contrasts.filter(metric="rougeLsum", domain="micro")["n", "score_a"].rows()
    shared = f"system = '{ZERO_SHOT}' AND domain || '/' || meeting_id NOT IN {missing}"
    [(mean,)] = built.sql(f"SELECT avg(score) FROM meeting_scores WHERE metric = 'rougeLsum' AND {shared}")
    assert (n, score) == (left, pytest.approx(mean))
    page = study.report().read_text()
    assert "There are no minutes for" in page
    assert ">nan" not in page

    write(folder, {f"{missing[0]}.minutes.md": "It came late."})
    assert set(built.to_do()) == {"predictions/external_vendor", "metric_scores/external_vendor"}
