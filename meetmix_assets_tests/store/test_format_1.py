import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from meetmix_assets.cli.report import build_report
from meetmix_assets_tests.studies import BALANCED, SmallStudy


def stored_study(name, tmp_path):
    return SmallStudy(shutil.copytree(Path(__file__).parent / name, tmp_path / "study"))


def assert_every_stored_row_is_shown(study):
    in_use = [pointer.with_name(pointer.read_text()) for pointer in study.home.rglob("in_use")]
    files = [file for folder in in_use for file in folder.glob("*.parquet")]
    assert files
    for table in {file.stem for file in files}:
        stored = pl.concat(pl.read_parquet(file) for file in files if file.stem == table).drop("status", strict=False)
        columns = ", ".join(f'"{column}"' for column in stored.columns)
        shown = pl.DataFrame(study.sql(f"SELECT {columns} FROM {table}"), stored.schema, orient="row")
        assert_frame_equal(shown, stored, check_row_order=False)


def test_a_study_stored_in_format_1_opens_whole_and_current(tmp_path):
    study = stored_study("format_1", tmp_path)
    assert study.to_do() == {}
    assert len(study.sql("SELECT DISTINCT asset FROM partitions WHERE status = 'current'")) == 8
    assert_every_stored_row_is_shown(study)


def test_all_fifteen_assets_and_the_labels_open_and_every_costly_result_is_current(tmp_path):
    study = stored_study("format_1_all_assets", tmp_path)
    assert study.sql("SELECT count(DISTINCT asset), count(*) FILTER (status = 'missing') FROM partitions") == [(15, 0)]
    # The folder of transcripts is read again, which takes seconds and changes nothing that is built on it.
    assert study.to_do() == {"corpora/standup": ("outdated", "transcript reader added")}
    outdated = {asset for (asset,) in study.sql("SELECT asset FROM partitions WHERE status != 'current'")}
    assert outdated <= {"corpora", "audit", "agreement", "contrasts", "report"}
    assert_every_stored_row_is_shown(study)

    agreement = study.sql("SELECT * EXCLUDE (status) FROM agreement ORDER BY ALL")
    assert build_report(study.workspace, None) == 0
    assert agreement
    assert study.sql("SELECT * EXCLUDE (status) FROM agreement WHERE status = 'current' ORDER BY ALL") == agreement


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-20])])
def test_a_lost_table_is_noticed_though_the_manifest_lists_no_files(tmp_path, harm):
    study = stored_study("format_1_all_assets", tmp_path)
    harm(next(study.home.glob(f"*/partitions/metric_scores/{BALANCED}/*/score_estimates.parquet")))
    assert study.to_do()[f"metric_scores/{BALANCED}"] == ("missing", "damaged: score_estimates.parquet cannot be read")
