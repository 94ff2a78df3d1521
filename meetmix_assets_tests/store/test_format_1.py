import shutil
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from meetmix_assets_tests.studies import SmallStudy


def test_a_study_stored_in_format_1_opens_whole_and_current(tmp_path):
    study = SmallStudy(shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "study"))
    assert study.to_do() == {}
    assert len(study.sql("SELECT DISTINCT asset FROM partitions WHERE status = 'current'")) == 8
    files = list(study.home.rglob("*.parquet"))
    for table in {file.stem for file in files}:
        stored = pl.concat(pl.read_parquet(file) for file in files if file.stem == table)
        columns = ", ".join(f'"{column}"' for column in stored.columns)
        shown = pl.DataFrame(study.sql(f"SELECT {columns} FROM {table}"), stored.schema, orient="row")
        assert_frame_equal(shown, stored, check_row_order=False)
