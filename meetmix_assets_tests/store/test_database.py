import re
import shutil
import subprocess
import sys

import duckdb
import pytest

from meetmix_assets.api.export import export_system
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.database import refresh_database
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT

PUBLIC_COLUMNS = {
    "meetings": "domain meeting_id split subset group_id transcript summary tokens",
    "pruned_lines": "domain meeting_id line text kept guarded",
    "reference_minutes": "domain meeting_id reference_id text",
    "mixtures": "mixture scheme budget_tokens condition seed",
    "mixture_items": "mixture position domain meeting_id tokens summary_tokens truncated",
    "systems": "system model scheme budget_tokens condition seed status",
    "training_epochs": "system epoch train_loss dev_loss selected",
    "predictions": "system domain meeting_id text tokens finish_reason",
    "fact_verdicts": "system domain meeting_id dimension fact_id fact verdict",
    "meeting_scores": "system domain meeting_id metric score",
    "scores": "system model scheme budget_tokens condition seed status metric domain n score ci_low ci_high",
    "seed_scores": "model scheme budget_tokens condition metric domain seeds mean std",
    "contrasts": "question arm_a arm_b seeds metric domain n difference ci_low ci_high p_value p_adjusted",
    "decision": "verdict leader headline reason metric status",
    "ranking": "rank name score ci_low ci_high status",
    "published_scores": "table model scheme condition budget_tokens seeds metric domain score ci_low ci_high std",
}


def snapshots(study):
    return sorted(study.workspace.folder.snapshots.glob("*/results.duckdb"))


def test_every_table_exists_with_commented_columns_from_the_first_materialization(study):
    study.build(until="corpora", only=["design"])
    columns = study.sql("SELECT table_name, column_name, comment FROM duckdb_columns() WHERE NOT internal")
    assert [column for column in columns if not column[2]] == []
    public = {(table, column) for table, names in PUBLIC_COLUMNS.items() for column in names.split()}
    assert public <= {column[:2] for column in columns}
    assert study.sql("SELECT (SELECT count(*) FROM scores), (SELECT count(*) FROM published_scores)") == [(0, 1484)]


def test_the_file_is_in_the_storage_format_of_duckdb_1(built):
    [(tags,)] = built.sql("SELECT tags FROM duckdb_databases() WHERE database_name = 'results'")
    assert tags["storage_version"].startswith("v1.0.0")


def test_an_unchanged_study_is_not_published_again_and_old_snapshots_go(built):
    before = snapshots(built)
    refresh_database(built.workspace)
    assert snapshots(built) == before
    built.edit("seeds = [42]", "seeds = [42, 2]")
    refresh_database(built.workspace)
    assert len(snapshots(built)) == 1
    assert snapshots(built) != before


def test_a_database_that_was_updated_equals_one_that_was_built_whole(built):
    def contents():
        names = built.sql(
            "SELECT table_name, comment FROM duckdb_tables() "
            "UNION ALL SELECT view_name, comment FROM duckdb_views() WHERE NOT internal"
        )
        return {(name, comment): built.sql(f"FROM {name} ORDER BY ALL") for name, comment in names}

    built.add_external(lambda _: "The team met.")
    built.build(until="contrasts")
    built.edit_meeting("design", "test", summary="Another reference.")
    built.build()
    updated = contents()
    refresh_database(built.workspace, anew=True)
    assert updated == contents()


def test_what_a_user_wrote_to_a_snapshot_is_not_served_and_does_not_reach_the_next(built):
    with duckdb.connect(refresh_database(built.workspace)) as database:
        database.execute("DELETE FROM predictions")
    assert built.sql("SELECT count(*) FROM predictions") == [(8,)]


def test_external_systems_with_the_same_labels_are_not_seeds_of_each_other(built):
    for name in ("terse", "wordy"):
        built.add_external(lambda row, name=name: row["summary"][0] + name, name, 'model = "gpt"')
    built.build()
    assert built.sql("SELECT DISTINCT only_system, seeds FROM seed_scores WHERE model = 'gpt' ORDER BY 1") == [
        ("external_terse", 1),
        ("external_wordy", 1),
    ]


def test_an_open_writer_blocks_nothing_and_its_table_is_kept(built):
    program = (
        "import duckdb, sys; database = duckdb.connect(sys.argv[1]); print('open', flush=True); input();"
        "database.execute('CREATE TABLE mine AS SELECT count(*) AS n FROM systems'); database.close()"
    )
    [held] = snapshots(built)
    command = [sys.executable, "-c", program, built.workspace.folder.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdout.readline() == "open\n"
        assert built.cli("sql", "SELECT count(*) FROM systems", "--format", "csv").stdout.split()[-1] == "2"
        built.edit("seeds = [42]", "seeds = [42, 2]")
        assert built.sql("SELECT count(*) FROM systems") == [(3,)]
        shell.communicate("\n")
    refresh_database(built.workspace, anew=True)
    with duckdb.connect(held, read_only=True) as kept:
        assert kept.execute("FROM mine").fetchall() == [(2,)]


def test_a_copy_that_followed_the_link_loses_nothing(built, tmp_path):
    copy = type(built)(shutil.copytree(built.folder, tmp_path / "followed", symlinks=False))
    with duckdb.connect(copy.workspace.folder.database) as database:
        database.execute("CREATE TABLE mine AS SELECT 1")
    assert copy.sql("FROM scores ORDER BY ALL") == built.sql("FROM scores ORDER BY ALL")
    tables = [duckdb.connect(file, read_only=True).execute("SHOW TABLES").fetchall() for file in snapshots(copy)]
    assert sum(("mine",) in own for own in tables) == 1


def test_a_damaged_partition_is_named_and_left_out_of_the_database(built):
    [file] = built.workspace.folder.partitions.glob(f"predictions/{ZERO_SHOT}/*/predictions.parquet")
    file.write_bytes(file.read_bytes()[:50])
    [(reason,)] = built.sql(f"SELECT reason FROM partitions WHERE asset = 'predictions' AND partition = '{ZERO_SHOT}'")
    assert reason.startswith("damaged: predictions.parquet")
    assert built.sql("SELECT system, count(*) FROM predictions GROUP BY ALL") == [(BALANCED, 4)]


def test_damaged_weights_are_neither_exported_nor_asked_for_minutes(built):
    [file] = built.workspace.folder.partitions.glob("adapters/*/*/adapter/adapter_model.safetensors")
    file.write_bytes(file.read_bytes()[:-64] + bytes(64))
    with pytest.raises(MeetMixError, match=r"is damaged: adapter/adapter_model\.safetensors has changed"):
        export_system(built.workspace, BALANCED, built.folder / "served")
    assert not (built.folder / "served").exists()
    built.edit("max_new_tokens = 12", "max_new_tokens = 13")
    with pytest.raises(MeetMixError, match=r"is damaged: adapter/adapter_model\.safetensors has changed"):
        built.build(only=[BALANCED])


def test_a_study_from_a_later_release_is_refused(built):
    (built.workspace.folder.root / "format.json").write_text('{"format_version": 2}')
    with pytest.raises(MeetMixError, match="Upgrade MeetMix"):
        built.to_do()


def test_publishing_copies_nothing_once_there_is_a_spare_but_never_changes_a_file_that_is_being_read(
    built, monkeypatch
):
    def publish(seed):
        built.file.write_text(re.sub(r"seeds = .*", f"seeds = [{seed}]", built.file.read_text()))
        assert built.sql("SELECT seed FROM mixtures") == [(seed,)]

    publish(1)
    publish(2)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", lambda *_: pytest.fail("it copies"))
        publish(42)
        publish(42)
    assert built.sql("SELECT count(*) FROM predictions") == [(8,)]
    with snapshots(built)[0].open("rb") as held:
        before = held.read()
        for seed in (3, 4, 5):
            publish(seed)
        held.seek(0)
        assert held.read() == before
