"""A study that extends another copies what that one has built, and leaves its folder alone."""

import json
import shutil

import pytest

from meetmix_assets.assets.training import adapters
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.engine import materializing
from meetmix_assets.engine.forecast.cap import hours_spent
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.reasons import NotCurrentError
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, SmallStudy

ADAPTER = Partition("adapters", BALANCED)


def ablation_of(parent, text=""):
    child = SmallStudy(parent.folder)
    child.file = parent.folder / "ablations/ours.toml"
    child.file.parent.mkdir(exist_ok=True)
    child.file.write_text(f'extends = "../study.toml"\n{text}')
    return child


def files_of(study):
    return {file: path_digest(file) for file in study.workspace.folder.root.rglob("*") if file.is_file()}


def test_an_unchanged_study_is_copied_whole_and_then_needs_no_parent_folder(built, monkeypatch):
    child, before = ablation_of(built), files_of(built)
    assert set(child.to_do().values()) == {("missing", "to be copied from the study 'small'")}
    assert Sizes(child.workspace).current(ADAPTER)

    monkeypatch.setattr(materializing, "execute", lambda order: pytest.fail(f"{order.partition} was built"))
    assert child.build() == []
    assert files_of(built) == before
    assert hours_spent(child.workspace) == 0
    scores = "SELECT system, domain, metric, score FROM scores ORDER BY ALL"
    assert child.sql(scores) == built.sql(scores) != []
    shutil.rmtree(built.workspace.folder.root)
    assert child.to_do() == {}


def test_a_changed_setting_is_trained_and_not_taken_from_the_parent(built):
    child = ablation_of(built, "training.learning_rate = 0.02")
    planned = child.to_do()
    assert planned[str(ADAPTER)] == ("missing", "not built yet for seed 42")
    assert "copied" in planned[f"predictions/{ZERO_SHOT}"][1]

    assert child.build(until="adapters") == [str(ADAPTER)]
    weights = {Planner(study.workspace).output(ADAPTER).manifest.digests["weights"] for study in (built, child)}
    assert (len(weights), built.to_do()) == (2, {})

    child.edit("training.learning_rate = 0.02", "")  # This needs no --rebuild, since nothing is trained.
    assert child.build(until="adapters") == []
    assert Planner(child.workspace).output(ADAPTER).manifest == Planner(built.workspace).output(ADAPTER).manifest


def test_the_same_training_under_another_name_is_copied_from_the_parent(built, monkeypatch):
    grid = '[[grid]]\nmodels = ["tiny"]\nschemes = ["even"]\nbudgets = ["2K"]'
    child = ablation_of(built, f'schemes.even = {{ kind = "temperature", alpha = 0 }}\n{grid}')
    monkeypatch.setattr(adapters, "train", lambda *_: pytest.fail("it was trained"))
    assert "adapters/tiny_even_2K_pruned_s42" in child.build(until="adapters")


def test_a_damaged_output_is_not_copied(built):
    next(Planner(built.workspace).output(ADAPTER).folder.rglob("*.safetensors")).write_bytes(b"")
    assert ablation_of(built).to_do()[str(ADAPTER)] == ("missing", "not built yet for seed 42")


def test_a_study_starts_with_its_parents_revisions(study):
    study.workspace.folder.create()
    study.workspace.folder.pins.write_text(json.dumps({"lab/base": {"revision": "old"}}))
    assert Planner(ablation_of(study).workspace).job(ADAPTER).pins.source("lab/base").revision == "old"


def test_an_adapter_is_not_copied_without_the_mixture_that_says_what_it_learnt(built):
    child = ablation_of(built)
    child.build(until="pruned_transcripts")
    with pytest.raises(NotCurrentError, match="mixtures"):
        materializing.materialize(child.workspace, ADAPTER)
    assert not child.workspace.outputs.versions(ADAPTER)


def test_a_functions_mixture_is_copied_only_if_the_files_that_it_read_are_unchanged(built):
    mixture, count = Partition("mixtures", "mine_2K_pruned_s42"), built.folder / "count.txt"
    (built.folder / "mine.py").write_text(
        "def select(pool, budget, seed):\n"
        "    return pool['domain', 'meeting_id'].rows()[: int(open('count.txt').read())]"
    )
    built.append('[schemes.mine]\nfunction = "mine.py:select"')
    built.edit('"zero-shot", "balanced"', '"mine"')
    count.write_text("1")
    built.build(until="mixtures")
    child = ablation_of(built)
    assert Planner(child.workspace).state(mixture).inherited
    count.write_text("2")
    assert not Planner(child.workspace).state(mixture).inherited
    built.build(until="mixtures")
    assert child.build(until="mixtures") == []
    assert Planner(child.workspace).output(mixture).manifest.metadata["examples"] == 2
