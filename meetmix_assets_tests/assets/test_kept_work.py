"""No command loses or repeats costly work."""

import json
import shutil

import pytest

from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.api.sql import run_query
from meetmix_assets.assets.pins import Pins
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.engine.study_files import other_study_files, warn_of_other_study_files
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.study.training import Training
from meetmix_assets.training import qlora
from meetmix_assets_tests.studies import BALANCED, SmallStudy


@pytest.mark.parametrize("place", ["variant.toml", "elsewhere/study.toml"])
def test_cleaning_one_study_file_keeps_what_another_of_that_name_needs(built, place, caplog):
    assert other_study_files(built.workspace) == ([], [])  # Though the study that it was copied from still exists.
    variant = SmallStudy(built.folder)
    variant.file = built.folder / place
    variant.file.parent.mkdir(exist_ok=True)
    text = built.file.read_text().replace('path = "', f'path = "{built.folder}/')
    variant.file.write_text(text.replace("resamples = 200", "resamples = 300").replace('"zero-shot", ', ""))
    built.build(until="contrasts")
    variant.build(until="contrasts")
    warn_of_other_study_files(variant.workspace)
    assert f"{built.file} has the same name" in caplog.text
    assert (
        list(clean(variant.workspace, unplanned=True).removed)
        == list(clean(built.workspace, unplanned=True).removed)
        == []
    )
    built.edit('name = "small"', 'name = "another"')
    assert len(list(clean(variant.workspace).removed)) == 1


def test_a_query_can_write_files_but_not_into_a_study(built, tmp_path, monkeypatch):
    monkeypatch.chdir(built.workspace.folder.root)
    file = next(built.workspace.folder.partitions.glob("predictions/*/*/predictions.parquet"))
    before, name = path_digest(built.workspace.folder.partitions), file.relative_to(built.workspace.folder.root)
    (tmp_path / "link").symlink_to(file)
    for query in (
        f"COPY (SELECT 'é') TO '{name}'",
        f'select 1; copy scores to /* here */ "{name}" (format parquet)',
        f"EXPLAIN ANALYZE COPY scores TO '{tmp_path}/link'",
        "COPY scores TO ('models' || '.json')",
        "COPY scores TO '..' (PARTITION_BY (metric), OVERWRITE)",
        "EXPORT DATABASE 'partitions'",
        "ATTACH 'new.duckdb' AS own (READ_WRITE)",
    ):
        with pytest.raises(MeetMixError, match="where a study is stored"):
            run_query(built.workspace, query)
    assert path_digest(built.workspace.folder.partitions) == before
    run_query(built.workspace, f"COPY (SELECT system FROM '{name}' LIMIT 1) TO '{tmp_path}/out.csv'")
    assert (tmp_path / "out.csv").read_text().startswith("system\ntiny_")


@pytest.mark.parametrize("is_released_pin", [False, True])
def test_only_the_files_that_a_model_loads_change_its_revision(tmp_path, tiny_model, is_released_pin):
    model, folder = shutil.copytree(tiny_model.location, tmp_path / "model"), StudyFolder(tmp_path / "study")
    folder.create()
    (model / "LICENSE").write_text("MIT")

    def revision():
        return Pins(folder, "pin").source(str(model)).revision

    first = path_digest(model)
    if is_released_pin:
        folder.pins.write_text(json.dumps({str(model): {"revision": first, "files": "of another machine"}}))
    else:
        assert revision() == first
    for text in ("Our notes.", "Our notes, corrected."):
        (model / "README.md").write_text(text)
        assert revision() == first
    (model / "merges.txt").write_text("a b")
    assert revision() != first
    (model / "merges.txt").unlink()
    assert revision() == first


def test_reordered_target_modules_and_a_renamed_model_train_nothing(built, monkeypatch):
    monkeypatch.setattr(qlora, "train_adapter", lambda *_, **__: pytest.fail("it trains"))
    query = "SELECT metric, domain, score FROM scores WHERE kind = 'adapter' ORDER BY ALL"
    before = built.sql(query)
    built.edit("r = 4", f"r = 4\ntarget_modules = {json.dumps(Training().target_modules[::-1])}")
    assert built.to_do() == {}
    built.edit("models.tiny", "models.mini")
    built.edit('["tiny"]', '["mini"]')
    assert not [folder for folder in clean(built.workspace, unplanned=True).removed if "adapters" in folder.parts]
    built.build()
    assert built.sql("SELECT system FROM training_runs") == [(BALANCED.replace("tiny", "mini"),)]
    assert built.sql(query) == before
    built.edit('"q_proj"', '"lm_head"')
    assert "training.target_modules changed" in built.to_do()["adapters/mini_balanced_2K_pruned_s42"][1]


@pytest.mark.parametrize("typo", [("seeds =", "seed ="), ("[tokens]", "[tokens"), ('name = "', 'nmae = "')])
def test_nothing_is_cleaned_while_another_study_file_of_that_name_cannot_be_read(built, typo):
    variant = SmallStudy(built.folder)
    variant.file = shutil.copy(built.file, built.folder / "variant.toml")
    (built.folder / "pyproject.toml").write_text('[project]\nname = "small"')
    variant.edit("max_new_tokens = 12", "max_new_tokens = 3")
    variant.build()
    assert clean(variant.workspace).removed == {}
    before = path_digest(built.workspace.folder.partitions)
    built.edit(*typo)
    with pytest.raises(MeetMixError, match=r"(?s)Nothing was removed.*study\.toml"):
        clean(variant.workspace)
    assert path_digest(variant.workspace.folder.partitions) == before
