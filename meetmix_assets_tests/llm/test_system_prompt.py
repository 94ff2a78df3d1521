"""A model's `system_prompt` holds wherever the model is prompted for minutes."""

import json
import shutil

import pytest
from transformers import AutoTokenizer

import meetmix_assets as mm
from meetmix_assets.assets.minutes import summariser_of
from meetmix_assets.assets.training.training_run import training_window
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.servers import serve_script
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT
from meetmix_assets_tests.tiny_models import CHATML

SYSTEM = "You are the clerk of {the} council."
STATED = 'system_prompt = "system.txt"'
WITHOUT_SYSTEM = {
    "drops": CHATML.replace("in messages", "in messages if m.role != 'system'"),
    "refuses": "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + CHATML,
}


def give_system_prompt(study, text=SYSTEM):
    (study.folder / "system.txt").write_text(f"{text}\n")
    study.edit("[models.tiny]", f"[models.tiny]\n{STATED}")


def use_template(study, model, template):
    folder = shutil.copytree(model.location, study.folder / "model")
    (folder / "chat_template.jinja").write_text(template)
    study.edit(model.location, str(folder))


def test_training_and_generation_fit_the_system_message_into_the_window(study, tiny_model):
    give_system_prompt(study)
    job, tokenizer = Planner(study.workspace).job(Partition("predictions", BALANCED)), tiny_model.load(AutoTokenizer)
    for window in (training_window(job, "tiny"), summariser_of(job, "tiny").window):
        ids = window.fit_prompt("Chair: The council voted. " * 400).prompt_ids
        assert tokenizer.decode(ids).startswith(f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n")
        assert 395 <= len(ids) <= 400


def test_a_system_prompt_outdates_its_models_adapters_and_minutes_but_no_mixture(built):
    give_system_prompt(built)
    outdated = built.to_do()
    assert {f"adapters/{BALANCED}", f"predictions/{ZERO_SHOT}"} <= outdated.keys()
    assert not [name for name in outdated if name.startswith(("mixtures", "corpora"))]


def test_an_adapter_is_not_used_with_a_system_prompt_that_it_was_not_trained_with(built):
    give_system_prompt(built)
    with pytest.raises(mm.MeetMixError, match="trained with another summary prompt"):
        built.open().export(BALANCED, built.folder / "served")


def test_a_server_gets_the_system_message_whatever_the_studys_tokenizer_takes(study, tiny_model):
    use_template(study, tiny_model, WITHOUT_SYSTEM["refuses"])
    (study.folder / "system.txt").write_text(SYSTEM)
    with serve_script(lambda _prompt: "Agreed.") as (address, requests):
        study.add_served(address, stated=STATED)
        study.build(only=["api_zero-shot"], until="predictions")
    assert {request["messages"][0]["content"] for request in requests} == {SYSTEM}
    assert {tuple(message["role"] for message in request["messages"]) for request in requests} == {("system", "user")}


@pytest.mark.parametrize("template", WITHOUT_SYSTEM)
def test_a_template_that_takes_no_system_message_is_refused(study, tiny_model, template):
    use_template(study, tiny_model, WITHOUT_SYSTEM[template])
    give_system_prompt(study)
    with pytest.raises(mm.MeetMixError, match="refuses or drops a system message"):
        study.build(only=[ZERO_SHOT], until="predictions")


@pytest.mark.parametrize(("text", "problem"), [(" ", "is empty"), ("Read {transcript}.", "cannot hold")])
def test_a_system_prompt_that_cannot_be_meant_is_refused(study, text, problem):
    give_system_prompt(study, text)
    assert problem in study.to_do()[f"predictions/{ZERO_SHOT}"][1]


def state(study, value):
    study.edit("[models.tiny]", f"[models.tiny]\nsystem_prompt = {json.dumps(value)}")


@pytest.mark.parametrize("text", [SYSTEM, "Be brief and/or exact." * 40, "あなたは書記です。", "Follow\nstyle.md"])
def test_the_text_itself_is_the_same_prompt_as_a_file_that_holds_it(study, text):
    def prompt():
        return Planner(study.workspace).job(Partition("predictions", BALANCED)).prompt("summary")

    state(study, text)
    inline = prompt()
    (study.folder / "my system.TXT").write_text(text)
    study.edit(json.dumps(text), '"my system.TXT"')
    assert inline == prompt()
    assert inline.system == text


@pytest.mark.parametrize("value", ["prompts/system", "system.jinja", "my system.jinja", " "])
def test_a_value_that_is_neither_clearly_text_nor_a_file_is_refused(study, value):
    (study.folder / "my system.jinja").write_text(SYSTEM)
    state(study, value)
    with pytest.raises(mm.MeetMixError, match=r"system_prompt: .*(could be the message or a file|is empty)"):
        study.open()


def test_the_name_of_a_missing_file_is_not_taken_for_the_text(study):
    state(study, "my prompts/system.txt")
    assert "system.txt cannot be read" in study.to_do()[f"predictions/{ZERO_SHOT}"][1]


def test_the_text_stays_out_of_exported_scores(study):
    state(study, SYSTEM)
    study.build(only=[ZERO_SHOT])
    study.open().export("scores", shared := study.folder / "shared")
    assert not [file for file in shared.rglob("*.json") if "clerk" in file.read_text()]
    assert "digest" in json.loads((shared / "settings.json").read_text())["models"]["tiny"]["system_prompt"]
