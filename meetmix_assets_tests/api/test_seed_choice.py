"""The seed that `export` takes from a recipe."""

import logging
import shutil

import pytest

from meetmix_assets.api.chosen_system import chosen_system
from meetmix_assets.assets import engines
from meetmix_assets_tests.scripted import ScriptedEngine
from meetmix_assets_tests.studies import BALANCED, SmallStudy

RECIPE = BALANCED.removesuffix("_s42")


@pytest.fixture(scope="module")
def _trained(tmp_path_factory, tiny_model):
    study = SmallStudy.create(tmp_path_factory.mktemp("seeds"), tiny_model)
    study.edit("seeds = [42]", "seeds = [42, 7]")
    study.build(until="adapters")
    return study


@pytest.fixture
def trained(tmp_path, _trained):
    return SmallStudy(shutil.copytree(_trained.folder, tmp_path / "copy", symlinks=True))


@pytest.fixture(scope="module")
def by_loss(_trained):
    rows = _trained.sql("SELECT system FROM training_epochs WHERE selected ORDER BY dev_loss")
    return [system for (system,) in rows]


def write_minutes(study, system, text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engines, "open_engine", lambda *_, **__: ScriptedEngine(lambda _: text, name=system))
        study.build(until="predictions", only=[system])


def chosen(study):
    return chosen_system(study.workspace, RECIPE)[0].key


def test_of_seeds_that_passed_the_lowest_dev_loss_wins_whatever_the_minutes(trained, by_loss):
    write_minutes(trained, by_loss[0], "Nothing.")
    write_minutes(trained, by_loss[1], "The team decided to ship the release.")
    assert chosen(trained) == by_loss[0]


def test_a_seed_with_empty_minutes_is_passed_over_and_that_is_said(trained, by_loss, caplog):
    write_minutes(trained, by_loss[0], "")
    with caplog.at_level(logging.INFO, "meetmix"):
        assert chosen(trained) == by_loss[1]
    assert f"{by_loss[0]} is passed over, because it failed no_empty_minutes" in caplog.text


def test_a_seed_that_passed_comes_before_one_that_has_written_no_minutes(trained, by_loss):
    write_minutes(trained, by_loss[1], "Nothing.")
    assert chosen(trained) == by_loss[1]


@pytest.mark.parametrize("split", ["test", "dev"])
def test_new_meetings_undo_no_failure(trained, by_loss, split):
    write_minutes(trained, by_loss[0], "")
    write_minutes(trained, by_loss[1], "Nothing.")
    trained.edit_meeting("design", split, source="Ana: We ship on Friday.\nBo: Agreed.")
    assert chosen(trained) == by_loss[1]


def test_the_command_and_the_card_say_what_a_named_seed_failed(trained, by_loss):
    write_minutes(trained, by_loss[0], "")
    result = trained.cli("export", by_loss[0], str(trained.folder / "served"))
    assert result.returncode == 0
    for said in (" ".join(result.stderr.split()), (trained.folder / "served/README.md").read_text()):
        assert "no_empty_minutes" in said
        assert "4 of 4 minutes are empty" in said


def test_the_card_of_a_failed_seed_names_no_meeting(trained, by_loss):
    write_minutes(trained, by_loss[0], "")
    card = (trained.open().export(by_loss[0], trained.folder / "served") / "README.md").read_text()
    assert not [name for (name,) in trained.sql("SELECT meeting_id FROM predictions") if name in card]


def test_vllm_is_not_given_the_exporting_machines_dtype(trained, by_loss):
    """Its LoRA kernels take no float32, which a CPU would choose for an adapter that has written no minutes."""
    trained.edit("[pruning]", 'engine = "vllm"\n[pruning]')
    card = (trained.open().export(by_loss[0], trained.folder / "served") / "README.md").read_text()
    assert "--enable-lora" in card
    assert "--dtype" not in card
