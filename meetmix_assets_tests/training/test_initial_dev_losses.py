from dataclasses import replace
from functools import partial

import pytest
from safetensors.torch import load_file

from meetmix_assets.assets.training.initial_dev_losses import initial_dev_losses
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.training import qlora
from meetmix_assets.training.recipe import Losses
from meetmix_assets_tests.training.test_qlora import DEV, RECIPE, TRAIN, same_weights, train

SETUP = {"source": ModelSource("a/b", "1"), "recipe": RECIPE, "dev": DEV, "device_and_precision": "cpu nf4+float32"}


def loss_of(folder, measured, **changes):
    return initial_dev_losses(StudyFolder(folder), **SETUP | changes, measure=lambda: Losses(measured, {})).pooled


def test_a_second_seed_skips_the_first_dev_pass_and_trains_the_same(tiny_model, tmp_path, monkeypatch):
    recipe, passes, dev_losses = replace(RECIPE, num_train_epochs=1), [], qlora.dev_losses
    measured, weights = train(tiny_model, tmp_path / "measured", recipe, seed=2)
    monkeypatch.setattr(qlora, "dev_losses", lambda *arguments: passes.append(1) or dev_losses(*arguments))
    kept = partial(initial_dev_losses, StudyFolder(tmp_path), tiny_model, recipe, DEV)
    for seed in (1, 2):
        files = {"adapter_folder": tmp_path / "adapter", "checkpoint": tmp_path / f"{seed}.pt"}
        trained = qlora.train_adapter(tiny_model, TRAIN, DEV, recipe, seed, **files, initial_dev_losses=kept)
    assert len(passes) == 3
    assert trained.history == measured.history
    assert same_weights(load_file(tmp_path / "adapter" / "adapter_model.safetensors"), weights)


@pytest.mark.parametrize(
    "change",
    [
        {"source": ModelSource("a/b", "2")},
        {"recipe": replace(RECIPE, loss_mean="tokens")},
        {"recipe": replace(RECIPE, bnb_4bit_use_double_quant=False)},
        {"dev": DEV[1:]},
        {"dev": [replace(DEV[0], domain="b"), *DEV[1:]]},
        {"device_and_precision": "cpu nf4+bfloat16"},
    ],
)
def test_losses_are_measured_again_after_any_change(tmp_path, change):
    assert (loss_of(tmp_path, 1.0), loss_of(tmp_path, 2.0, **change), loss_of(tmp_path, 3.0)) == (1.0, 2.0, 1.0)


def test_damaged_losses_are_measured_again(tmp_path):
    loss_of(tmp_path, 1.5)
    [file] = StudyFolder(tmp_path).initial_dev_losses.iterdir()
    file.write_text(file.read_text().replace("1.5", "1.6"))
    assert loss_of(tmp_path, 2.0) == 2.0
