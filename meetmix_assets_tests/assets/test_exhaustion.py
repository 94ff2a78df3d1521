import sqlite3
from pathlib import Path

import polars as pl
import pytest
import torch

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.training import qlora

FULL = Path("/dev/full")
needs_a_full_disk = pytest.mark.skipif(not FULL.exists(), reason="/dev/full is Linux's")


def fill_sqlite():
    database = sqlite3.connect(":memory:")
    database.executescript("PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(100000)")


def run_out_on_a_gpu():
    raise torch.OutOfMemoryError("CUDA")


@needs_a_full_disk
@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (lambda: pl.DataFrame({"a": range(9999)}).write_parquet(FULL), "is full"),
        (lambda: FULL.write_text("x"), "is full"),
        (fill_sqlite, "is full"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "Memory ran out"),
        (run_out_on_a_gpu, "Memory ran out"),
    ],
)
def test_each_librarys_way_of_running_out_gets_advice(fault, advice, tmp_path):
    with pytest.raises(MeetMixError, match=advice), explaining_exhaustion(tmp_path):
        fault()


@needs_a_full_disk
def test_a_disk_that_fills_during_training_keeps_the_last_checkpoint(built, monkeypatch, caplog):
    built.edit("seeds = [42]", "seeds = [7]")
    save = qlora.save_checkpoint

    def fill_up_after_the_first(file, *rest):
        if file.exists():
            file.with_suffix(".part").symlink_to(FULL)
        save(file, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(qlora, "save_checkpoint", fill_up_after_the_first)
        with pytest.raises(MeetMixError, match="is full"):
            built.build(until="adapters")
    caplog.set_level("INFO", "meetmix")
    assert built.build(until="adapters") == ["adapters/tiny_balanced_2K_pruned_s7"]
    assert "resuming after 1 epochs" in caplog.text
