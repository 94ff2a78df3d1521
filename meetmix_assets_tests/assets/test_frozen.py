"""The model in service is scored as it runs."""

import json
import shutil
from dataclasses import replace

import pytest
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, GenerationConfig

import meetmix_assets as mm
from meetmix_assets.assets.step import Job
from meetmix_assets.engine.before_running import problems_before_running
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.store.migrations import Release
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.llm.test_transformers_engine import exact_on_cpu
from meetmix_assets_tests.peft_folders import (
    TEMPLATE_OF_KNOWN_TOKENS,
    answers_of_peft,
    lora,
    own_tokenizer,
    save_with_peft,
)
from meetmix_assets_tests.studies import BALANCED, read_rows, write_rows

LIVE, SYSTEM = "frozen_live", "You are the clerk."
MINUTES, LIKELIHOOD = f"predictions/{LIVE}", f"likelihood_scores/{LIVE}"


def freeze(study, stated=""):
    study.append(f'[frozen.live]\npath = "served"\n{stated}')
    return study.folder / "served"


def score(study):
    study.build(only=[LIVE], until="predictions")
    return study.workspace.outputs.last_used(Partition("predictions", LIVE))


def scored_ids(study):
    return set(score(study).read("predictions")["meeting_id"])


def own_base(study, tiny_model):
    """A copy has the same identity, so what is built stays current."""
    folder = shutil.copytree(tiny_model.location, study.folder / "model")
    study.edit(tiny_model.location, str(folder))
    return folder


def replace_weights(model):
    weights = load_file(model / "model.safetensors")
    save_file({name: weight * 1.5 for name, weight in weights.items()}, model / "model.safetensors", {"format": "pt"})


def as_released(study):
    """Make the frozen system's outputs and pins those of the last release."""
    for file in study.home.glob(f"*/partitions/*/{LIVE}/*/manifest.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"release": Release.STRUCTURE_AND_SCRIPTS}))
    pins = study.workspace.folder.pins
    pins.write_text(json.dumps({name: pin for name, pin in json.loads(pins.read_text()).items() if "value" not in pin}))


def write_with_trl(base, folder):
    """TRL takes the template and its tokens from another tokenizer, resizes the embeddings and saves the head."""
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    donor = own_tokenizer(base, [*map("<{}>".format, range(70)), "<|turn|>", "<|done|>"])
    donor.eos_token = "<|done|>"
    donor.save_pretrained(folder.with_name("donor"))
    chat = [{"role": "user", "content": "Chair: We vote."}, {"role": "assistant", "content": "The council voted."}]
    trainer = SFTTrainer(
        base,
        SFTConfig(
            folder,
            chat_template_path=str(folder.with_name("donor")),
            max_steps=2,
            learning_rate=0.01,
            use_cpu=True,
            bf16=False,
            report_to="none",
            save_strategy="no",
        ),
        train_dataset=Dataset.from_list([{"messages": chat}] * 2),
        peft_config=lora(modules_to_save=["lm_head"], rank_pattern={"v_proj": 12}, init_lora_weights=True),
    )
    trainer.train()
    trainer.save_model()


def write_with_peft(base, folder):
    tokenizer = own_tokenizer(base, [*map("<{}>".format, range(70)), "<|turn|>", "<|done|>"])
    config = lora(modules_to_save=["embed_tokens", "lm_head"], rank_pattern={"v_proj": 12})
    save_with_peft(base, folder, config, tokenizer, len(tokenizer))


@exact_on_cpu
@pytest.mark.parametrize("write", [write_with_trl, write_with_peft])
def test_another_trainers_adapter_gives_the_minutes_that_it_gives_under_peft(study, tiny_model, write):
    write(tiny_model.location, folder := freeze(study, f'system_prompt = "{SYSTEM}"'))
    assert not problems_before_running(study.workspace, study.partitions(only=[LIVE]))
    score(study)
    rows = study.sql(
        "SELECT transcript[:transcript_chars], text FROM predictions JOIN meetings USING (domain, meeting_id)"
    )
    prompt = replace(load_prompt("summary"), system=SYSTEM)
    chats = [prompt.chat(transcript=transcript) for transcript, _ in rows]
    expected = answers_of_peft(folder, chats, 12, AutoPeftModelForCausalLM.from_pretrained(folder), end="<|done|>")
    assert [text for _, text in rows] == expected
    assert len(set(expected)) > 1


def test_a_new_template_is_not_answered_from_the_cache(study, tiny_model):
    folder = save_with_peft(tiny_model.location, freeze(study), lora())
    before = score(study).read("predictions")["text"]
    (folder / "chat_template.jinja").write_text(TEMPLATE_OF_KNOWN_TOKENS)
    assert not score(study).read("model_usage")["cached_calls"].item()
    assert not score(study).read("predictions")["text"].equals(before)


def test_a_folders_system_prompt_is_the_default(study, tiny_model):
    folder = save_with_peft(tiny_model.location, freeze(study), lora())
    (folder / "system_prompt.txt").write_text(SYSTEM)
    assert study.workspace.study.models["frozen-live"].system_prompt == folder / "system_prompt.txt"


@pytest.mark.parametrize(
    ("options", "stated", "problem"),
    [({"task_type": "FEATURE_EXTRACTION"}, "", "writes no text"), ({"use_dora": True}, 'engine = "vllm"', "use_dora")],
)
def test_an_adapter_that_cannot_be_run_is_refused_before_the_run(study, tiny_model, options, stated, problem):
    save_with_peft(tiny_model.location, freeze(study, stated), lora(**options))
    assert problem in " ".join(problems_before_running(study.workspace, study.partitions(only=[LIVE])))


@pytest.mark.services
@pytest.mark.parametrize(("template", "outdated"), [(TEMPLATE_OF_KNOWN_TOKENS, {MINUTES, LIKELIHOOD}), (None, set())])
def test_stored_results_are_outdated_only_if_a_template_was_ignored(study, tiny_model, monkeypatch, template, outdated):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model.location, pad_token="</s>")
    tokenizer.chat_template = template or tokenizer.chat_template
    save_with_peft(tiny_model.location, freeze(study), lora(), tokenizer)
    study.edit("[metrics]", "[metrics]\nlikelihood = true")
    with monkeypatch.context() as patch:
        patch.setattr(Job, "model", lambda job, name: job.pins.source(job.study.models[name].id))
        study.build(only=[LIVE])
    as_released(study)
    assert study.to_do().keys() & {MINUTES, LIKELIHOOD} == outdated
    assert not outdated or not score(study).read("model_usage")["cached_calls"].item()


@pytest.mark.services
@pytest.mark.parametrize(("ends", "is_outdated"), [([3], False), ([3, 622], True)])
def test_stored_minutes_are_outdated_only_if_an_end_token_was_ignored(study, tiny_model, ends, is_outdated):
    GenerationConfig(eos_token_id=ends).save_pretrained(save_with_peft(tiny_model.location, freeze(study), lora()))
    score(study)
    as_released(study)
    assert (MINUTES in study.to_do()) == is_outdated


def test_a_trainers_folder_of_checkpoints_is_answered_with_their_names(study, tiny_model):
    save_with_peft(tiny_model.location, freeze(study) / "checkpoint-4", lora())
    with pytest.raises(mm.MeetMixError, match="Name one of its folders: checkpoint-4"):
        study.open()


def test_an_export_is_refused_on_new_weights_that_came_before_it_was_first_scored(built, tiny_model):
    model = own_base(built, tiny_model)
    built.open().export(BALANCED, built.folder / "served")
    freeze(built)
    replace_weights(model)
    with pytest.raises(mm.MeetMixError, match="was trained on other weights"):
        score(built)


@pytest.fixture
def scored_on_its_own_base(study, tiny_model):
    save_with_peft(model := own_base(study, tiny_model), freeze(study), lora())
    score(study)
    return model


@pytest.mark.parametrize("is_released", [False, True])
def test_any_adapter_is_refused_on_other_weights_than_it_was_scored_on(study, scored_on_its_own_base, is_released):
    if is_released:
        as_released(study)
    replace_weights(scored_on_its_own_base)
    (study.folder / "one.txt").write_text("Chair: We vote.")
    assert "first scored on other weights" in study.to_do()[MINUTES][1]
    with pytest.raises(mm.MeetMixError, match="first scored on other weights"):
        study.open().summarize(LIVE, study.folder / "one.txt")


def test_another_file_in_its_folder_does_not_let_new_weights_pass(study, scored_on_its_own_base):
    replace_weights(scored_on_its_own_base)
    (study.folder / "served/system_prompt.txt").write_text(SYSTEM)
    assert "first scored on other weights" in study.to_do()[MINUTES][1]


def test_new_weights_do_not_pass_under_another_path(study, scored_on_its_own_base):
    replace_weights(shutil.copytree(scored_on_its_own_base, study.folder / "newer"))
    study.append('base = "newer"')
    assert "first scored on other weights" in study.to_do()[MINUTES][1]


def test_a_new_adapter_in_its_folder_may_come_with_new_weights(study, scored_on_its_own_base):
    replace_weights(scored_on_its_own_base)
    save_with_peft(scored_on_its_own_base, study.folder / "served", lora(r=2))
    assert "other weights" not in study.to_do()[MINUTES][1]


def test_a_copy_of_the_old_weights_makes_its_minutes_current_again(study, scored_on_its_own_base, tiny_model):
    replace_weights(scored_on_its_own_base)
    study.append(f'base = "{tiny_model.location}"')
    assert MINUTES not in study.to_do()


def test_another_file_beside_the_base_models_weights_is_no_new_base(study, scored_on_its_own_base):
    before = score(study).read("predictions")
    (scored_on_its_own_base / "model.gguf").write_bytes(b"GGUF")
    assert score(study).read("predictions").equals(before)


@pytest.fixture
def returned(built):
    """An export, one of whose training meetings has come back as a test meeting with a speaker renamed."""
    built.open().export(BALANCED, built.folder / "served")
    freeze(built)
    [(name,)] = built.sql("SELECT min(meeting_id) FROM mixture_items WHERE domain = 'design'")
    rows = read_rows(built.folder / "design.jsonl")
    for row in (row for row in rows if row["id"] == name):
        assert "Manager:" in row["source"]
        row.update(id="renamed", split="test", source=row["source"].replace("Manager:", "Ana Ruiz:") + " Thanks.")
    write_rows(built.folder / "design.jsonl", rows)
    return built


def drop_sketches(study, **changes):
    file = study.folder / "served/meetmix.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"sketches": None} | changes))


@pytest.mark.parametrize("is_released", [False, True])
def test_a_training_meeting_that_returns_edited_is_left_out(returned, is_released):
    if is_released:
        drop_sketches(returned)
    tests = {
        row["id"]
        for domain in ("design", "standup")
        for row in read_rows(returned.folder / f"{domain}.jsonl")
        if row["split"] == "test"
    }
    assert scored_ids(returned) == tests - {"renamed"}
    assert "design/renamed" in score(returned).manifest.findings["test_meetings_unseen"].message


@pytest.mark.services
def test_stored_minutes_of_a_training_meeting_are_outdated(returned, monkeypatch):
    drop_sketches(returned)
    with monkeypatch.context() as patch:
        patch.setattr("meetmix_assets.assets.training.frozen.resemble_any", lambda texts, _: [False] * len(texts))
        assert "renamed" in scored_ids(returned)
    as_released(returned)
    assert "a meeting that it was trained on" in returned.to_do()[MINUTES][1]


@pytest.mark.services
def test_an_earlier_export_of_another_study_says_what_cannot_be_recognised(returned):
    drop_sketches(returned, learnt_from=["sha256:0"])
    check = score(returned).manifest.findings["test_meetings_unseen"]
    assert not check.passed
    assert "1 of its training meetings would not be recognised" in check.message
