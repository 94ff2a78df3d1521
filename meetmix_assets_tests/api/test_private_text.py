"""A meeting's text goes only where it should, and leaves the study's folder with the meeting."""

import csv
import io
import json
import re
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.api.annotate import update_agreement, write_sheets
from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.spreadsheets import write_csv
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.llm.answer_file import AnswerFile, CachedAnswer
from meetmix_assets.store.files import locked
from meetmix_assets.store.tables import TABLES
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import serve_script
from meetmix_assets_tests.studies import BALANCED, eventually, read_rows, write_rows

pytestmark = pytest.mark.services

MARKER = "QZXWHISTLE"


def contents_of(file):
    """Looks into every kind of compressed file that MeetMix writes, as well as at the bytes."""
    yield file.read_bytes()
    if file.suffix == ".parquet":
        yield pl.read_parquet(file, glob=False).write_ndjson().encode()
    elif file.suffix == ".duckdb":
        with duckdb.connect(file, read_only=True) as database:
            for (table,) in database.execute("SELECT table_name FROM duckdb_tables()").fetchall():
                yield str(database.execute(f"FROM {table}").fetchall()).encode()
    elif file.suffix in (".sqlite", ".db"):
        with closing(sqlite3.connect(file)) as database:
            yield "".join(database.iterdump()).encode()
    elif zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            yield from map(archive.read, archive.namelist())
    elif file.suffix == ".pdf":
        for stream in re.findall(rb"(?s)stream\n(x.*?)endstream", file.read_bytes()):
            yield zlib.decompressobj().decompress(stream)


def files_with(marker, folder):
    files = (file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    return sorted(str(f.relative_to(folder)) for f in files if any(marker.encode() in part for part in contents_of(f)))


def plant(study, split):
    """The transcript is long, since DuckDB stores a long text uncompressed. Its bold words fail a check."""
    lines = [f"A: So **{MARKER} is dismissed** on day {n}, as the whole board has decided." for n in range(80)]
    return study.edit_meeting("design", split, source="\n".join(lines), summary=f"The board dismissed {MARKER} today.")


def quoting_model(prompt):
    if prompt.startswith("List the atomic facts") or "Facts:\n" in prompt:
        return literal_judge(prompt)
    if prompt.startswith("Rate"):
        return {"reasoning": prompt, "score": 1}
    if '"delete"' in prompt:
        return {"delete": []}
    return f"They spoke of {MARKER} at length. It was number {len(prompt)}." if MARKER in prompt else prompt[-200:]


def use_every_asset(study, roberta_base):
    """The caller adds the model `api`, the judge and `minutes_from`."""
    (study.folder / "mine.py").write_text(
        "def echo(minutes, references, transcript):\n    print(minutes)\n    return 1"
    )
    study.edit('bertscore_model = ""', f'bertscore_model = "{roberta_base.location}"\nlikelihood = true')
    study.edit('method = "lexicon"', 'method = "llm"\nmodel = "api"')
    study.edit('"zero-shot", "balanced"]', '"best"]')
    study.edit("num_train_epochs = 2", "num_train_epochs = 1")
    study.append('[schemes.best]\nkind = "search"\npilots = 5\npilot_budget = "2K"')
    study.edit('name = "small"', 'name = "small"\nbaseline = "api_zero-shot"')
    study.append('[metrics.custom.echo]\nfunction = "mine.py:echo"')
    (study.folder / "rubric.txt").write_text("Rate {minutes} by {transcript} and {reference}")
    study.append('[metrics.custom.rated]\nprompt = "rubric.txt"\nmodel = "api"\nscale = [0, 1]')


def test_no_byte_of_removed_meetings_stays_after_every_asset_has_used_them(study, roberta_base, tmp_path):
    planted = [plant(study, split) for split in ("train", "dev", "test")]
    spare = {"id": "spare", "split": "dev", "source": "A: We meet again.", "summary": "They met again."}
    unlabelled = {"id": "unlabelled", "split": "train", "source": f"A: We heard from {MARKER} today.\nB: So we did."}
    write_rows(study.folder / "design.jsonl", [*read_rows(study.folder / "design.jsonl"), spare, unlabelled])
    study.edit('"design.jsonl"', '"design.jsonl"\nminutes_from = "api"')
    use_every_asset(study, roberta_base)
    study.append('[judge]\nmodel = "api"\nsystems = ["api_*"]\neven_if_unreliable = true')
    root = study.home / "small"
    with serve_script(quoting_model) as (address, requests):
        study.add_served(address, stated='generation = { long_meetings = "merge" }')
        study.open().run(skip_checks=True)
        sample, _ = write_sheets(study.workspace, "judge", tmp_path / "sheets", None, "a", 42, as_csv=True)
        assert not update_agreement(study.workspace, sample).failures
        assert len(study.sql("SELECT DISTINCT asset FROM partitions WHERE folder IS NOT NULL")) == len(STEPS)
        places = {file.partition("/")[0] for file in files_with(MARKER, root)}
        assert places >= {"annotations", "cache", "dagster", "partitions", "snapshots"}
        for table in root.glob("partitions/*/*/*/*.parquet"):
            assert MARKER not in pl.read_parquet(table).drop(TABLES[table.stem].quotes).write_csv(), table
        embeddings = len(list(root.glob("cache/embeddings/*/*")))

        study.remove_meetings("design", *planted, "unlabelled")
        study.open().run(skip_checks=True, rebuild=True)
        [kept] = clean(study.workspace).kept
        shutil.rmtree(re.search(r"Delete (.+) and its sheets", kept)[1])
        assert clean(study.workspace, unplanned=True).kept == []
        assert files_with(MARKER, root) == []
        assert len(list(root.glob("cache/embeddings/*/*"))) == embeddings - 1

        # What the other meetings cost is still cached.
        requests.clear()
        for asset in ("pruned_transcripts", "predictions", "reference_facts", "judge_scores"):
            shutil.rmtree(root / "partitions" / asset)
        study.build(until="judge_scores")
        assert requests == []


def test_outdated_minutes_are_erased_too_and_the_others_need_no_call(built):
    removed, folder = plant(built, "test"), built.workspace.folder
    with serve_script(quoting_model) as (address, requests):
        built.add_served(address)
        built.append('[judge]\nmodel = "api"\nsystems = ["api_*"]\neven_if_unreliable = true')
        built.build(until="report")
        built.remove_meetings("design", removed)
        assert "corpora/design is outdated" in clean(built.workspace).kept[0]
        built.build(until="corpora")
        assert clean(built.workspace, dry_run=True).erased_meetings
        with locked(folder.lock("ui")), pytest.raises(MeetMixError, match="Stop `meetmix ui`"):
            clean(built.workspace)
        assert clean(built.workspace).kept == []
        assert files_with(MARKER, folder.root) == []
        built.build(until="judge_probes")  # Its questions are made from other meetings now.
        requests.clear()
        built.build()
        assert requests == []


@pytest.mark.parametrize("has_checksum", [False, True])
def test_a_cached_answer_that_names_no_source_is_erased(built, has_checksum):
    removed, folder = plant(built, "test"), built.workspace.folder
    with serve_script(quoting_model) as (address, _):
        built.add_served(address)
        built.build(until="predictions", only=["api_zero-shot"])
    for file in folder.answers.glob("*.sqlite"):
        answers = AnswerFile(file)
        if has_checksum:
            answers.write({key: CachedAnswer(cached.answer, None) for key, cached in answers.read().items()})
            continue
        with closing(sqlite3.connect(file)) as cache, cache:
            cache.execute("UPDATE answers SET answer = json_remove(answer, '$.checksum', '$.sources')")
    assert files_with(MARKER, folder.answers)
    built.remove_meetings("design", removed)
    built.build(until="corpora")
    clean(built.workspace)
    assert files_with(MARKER, folder.root) == []


@pytest.mark.parametrize("has_own_table", [False, True])
def test_a_snapshot_of_the_first_release_is_erased_unless_it_has_a_users_table(built, has_own_table):
    removed, folder = plant(built, "test"), built.workspace.folder
    built.build(until="corpora")
    snapshot = refresh_database(built.workspace).resolve()
    snapshot.with_name("snapshot.json").write_text(json.dumps({"contents": "", "file": path_digest(snapshot)}))
    if has_own_table:
        with duckdb.connect(snapshot) as database:
            database.execute("CREATE TABLE mine AS SELECT 1")
    built.remove_meetings("design", removed)
    built.build(until="corpora")
    assert len(clean(built.workspace).kept) == len(files_with(MARKER, folder.root)) == has_own_table


def test_words_that_are_taken_out_of_a_meeting_are_erased(built):
    plant(built, "test")
    built.build(until="report")
    built.edit_meeting("design", "test", source="A: Someone is dismissed.", summary="Someone was dismissed.")
    built.build()
    clean(built.workspace)
    assert files_with(MARKER, built.workspace.folder.root) == []


def test_an_adapter_that_was_trained_on_a_removed_meeting_is_named_and_not_exported(built, tmp_path):
    [(domain, meeting)] = built.sql("SELECT domain, meeting_id FROM mixture_items LIMIT 1")
    built.remove_meetings(domain, meeting)
    for cleaned in (False, True):
        if cleaned:
            built.build(until="mixtures")
            for _ in range(2):
                [kept] = clean(built.workspace).kept
                assert f"{BALANCED} was trained on {domain}/{meeting}" in kept
        with pytest.raises(MeetMixError, match=f"{meeting}.*--allow-removed-meetings"):
            built.open().export(BALANCED, tmp_path / "served")
    assert built.cli("export", BALANCED, tmp_path / "served", "--allow-removed-meetings").returncode == 0
    assert 'device_map="auto"' in (tmp_path / "served/README.md").read_text()


def test_the_page_for_sharing_names_a_failed_check_without_its_message_and_folders_stay_private(built, tmp_path):
    plant(built, "test")
    built.build(until="audit")
    built.build(until="report")
    folders = [tmp_path / name for name in ("shared", "whole", "vendor", "mixture", "adapter")]
    for folder in folders:
        folder.mkdir(mode=0o700)
    study = built.open()
    assert "speech_has_no_markup" in study.report(folders[0], meeting_text=False).read_text()
    assert MARKER in study.report(folders[1]).read_text()
    assert files_with(MARKER, folders[0]) == []
    for name, folder in zip(("test-transcripts", "balanced_2K_pruned_s42", BALANCED), folders[2:], strict=True):
        study.export(name, folder)
    assert [(folder.stat().st_mode & 0o777, any(folder.glob("[!.]*"))) for folder in folders] == [(0o700, True)] * 5


def test_a_rehearsal_sends_an_api_no_meeting_that_a_run_would_not(study):
    for split in ("train", "dev", "test"):
        plant(study, split)
    study.edit('path = "design.jsonl"', 'path = "design.jsonl"\nprune = false')
    study.edit('method = "lexicon"', 'method = "llm"\nmodel = "api"')
    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    minutes = study.add_external(lambda _: "They met.")
    write_rows(minutes, read_rows(minutes)[1:])
    with serve_script(quoting_model) as (address, requests):
        study.append(f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"')
        study.append('[judge]\nmodel = "api"\nsystems = ["*"]')
        problems = dict(study.open().rehearse()["task", "problem"].rows())
    assert (problems["pruned_transcripts"], problems["judge_scores"]) == (None, None)
    assert MARKER not in json.dumps(requests)


def test_a_killed_query_on_a_shared_folder_leaves_no_copy(built, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    endless = "SELECT sum(hash(i)) FROM range(1000000000000) t(i)"
    with built.start("sql", "--study", built.workspace.folder.root, endless) as query:
        assert eventually(lambda: list(temporary.rglob("*.duckdb")), 60)
        query.kill()
    assert eventually(lambda: not list(temporary.iterdir()), 30)


@given(st.lists(st.text('a=+@-\r\n\t ,"'), min_size=2, max_size=4))
def test_text_in_a_csv_stays_one_cell_and_is_no_formula(texts):
    file = io.StringIO(newline="")
    write_csv(file, ["name"] * len(texts), [texts])
    [_, cells] = csv.reader(io.StringIO(file.getvalue(), newline=""))
    assert [cell.removeprefix("'") for cell in cells] == texts
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
