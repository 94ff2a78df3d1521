import json
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.lora_merging import merge_lora
from meetmix_assets.llm.models import require_context
from meetmix_assets.llm.questions import object_schema
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets_tests.scripted import ScriptedEngine

exact_on_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="bfloat16 rounds differently from batch to batch")


def request(text, limit=8, schema=None):
    return Request([{"role": "user", "content": text}], limit, schema)


REQUESTS = [request("The bridge."), request("Chair: " + "the council voted. " * 9), request("A park costs more.")]


def answers(engine, requests=REQUESTS):
    merged = {position: answer for batch in engine.generate(requests) for position, answer in batch.items()}
    return [merged[position] for position in range(len(requests))]


def save_adapter(model, folder, seed):
    torch.manual_seed(seed)
    config = LoraConfig(r=4, lora_alpha=64, target_modules=["v_proj", "down_proj"], init_lora_weights=False)
    get_peft_model(AutoModelForCausalLM.from_pretrained(model.location), config).save_pretrained(folder)
    return folder


@exact_on_cpu
def test_a_batch_gives_what_plain_greedy_decoding_gives_one_at_a_time(tiny_model):
    model = AutoModelForCausalLM.from_pretrained(tiny_model.location)
    tokenizer = AutoTokenizer.from_pretrained(tiny_model.location)
    for asked, answer in zip(REQUESTS, answers(TransformersEngine(tiny_model)), strict=True):
        inputs = tokenizer.apply_chat_template(asked.chat, add_generation_prompt=True, return_tensors="pt")
        generated = model.generate(**inputs, max_new_tokens=8, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        assert answer.text == tokenizer.decode(generated, skip_special_tokens=True).strip()
        assert (answer.prompt_tokens, answer.tokens, answer.finish_reason) == (
            inputs["input_ids"].shape[1],
            8,
            "length",
        )


@exact_on_cpu
@pytest.mark.parametrize("sliding_window", [None, 12])
def test_dropping_finished_rows_changes_no_answer(tiny_model, tmp_path, sliding_window):
    folder = shutil.copytree(tiny_model.location, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "mistral", "architectures": ["MistralForCausalLM"], "sliding_window": sliding_window}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": list(range(3, 768, 16))}))
    source = ModelSource(str(folder))
    asked = [request("The council voted. " * (n % 5) + str(n), limit=3 + 4 * n) for n in range(12)]
    found = answers(TransformersEngine(source), asked)
    assert len({(answer.tokens, answer.finish_reason) for answer in found}) > 5

    model, encoder = AutoModelForCausalLM.from_pretrained(folder), ChatEncoder.load(source)
    for own, answer in zip(asked, found, strict=True):
        ids = torch.tensor([encoder.encode_prompt(own.chat)])
        plain = model.generate(ids, max_new_tokens=own.max_new_tokens, do_sample=False)[0, ids.shape[1] :]
        assert answer.text == encoder.decode_reply(plain[: answer.tokens].tolist())
        assert len(plain) == answer.tokens + (answer.finish_reason == "stop")


@exact_on_cpu
def test_under_longrope_a_long_prompt_does_not_change_a_short_ones_answer(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model.location, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    pairs = config["head_dim"] // 2
    factors = {"short_factor": [1.0] * pairs, "long_factor": [30.0] * pairs, "original_max_position_embeddings": 64}
    config["rope_parameters"] |= {"rope_type": "longrope", **factors}
    (folder / "config.json").write_text(json.dumps(config))
    engine, short = TransformersEngine(ModelSource(str(folder))), request("A park costs more.", limit=20)
    assert answers(engine, [short, request("The council voted. " * 40)])[0] == answers(engine, [short])[0]


def test_a_publishers_sampling_settings_are_ignored(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model.location, tmp_path / "sampling")
    settings = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 0.01, "eos_token_id": 3}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    assert answers(TransformersEngine(ModelSource(str(folder)))) == answers(TransformersEngine(tiny_model))


def test_batches_respect_both_limits(tiny_model):
    assert [len(batch) for batch in TransformersEngine(tiny_model, batch_size=2).generate(REQUESTS)] == [2, 1]
    assert [len(batch) for batch in TransformersEngine(tiny_model, batch_tokens=10).generate(REQUESTS)] == [1, 1, 1]


@pytest.mark.parametrize("nf4", [False, True])
def test_an_adapter_changes_the_answers(tiny_model, tmp_path, nf4):
    adapted = TransformersEngine(tiny_model, adapter=save_adapter(tiny_model, tmp_path, 1), nf4=nf4)
    assert answers(adapted) != answers(TransformersEngine(tiny_model, nf4=nf4))
    assert adapted.identity["precision"].startswith("nf4") == nf4


@exact_on_cpu
@pytest.mark.parametrize(
    ("options", "merges"), [({}, True), ({"use_rslora": True}, True), ({"use_dora": True}, False)], ids=str
)
def test_a_merged_adapter_gives_pefts_logits_even_on_a_tied_output_layer(tiny_model, options, merges):
    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_pretrained(tiny_model.location)
    base.lm_head.weight = base.get_input_embeddings().weight
    config = LoraConfig(r=4, target_modules=["v_proj", "down_proj", "lm_head"], init_lora_weights=False, **options)
    model, ids = get_peft_model(base, config).eval(), torch.randint(10, 700, (2, 9))
    expected = model(ids).logits
    merge_lora(model)
    assert any("lora_" in name for name, _ in model.named_parameters()) != merges
    torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=1e-4)


def test_an_adapter_whose_weights_match_nothing_is_an_error(tiny_model, tmp_path):
    weights = save_adapter(tiny_model, tmp_path, 1) / "adapter_model.safetensors"
    save_file({name.replace("layers", "blocks"): tensor for name, tensor in load_file(weights).items()}, weights)
    with pytest.raises(MeetMixError, match="does not fit the model"):
        answers(TransformersEngine(tiny_model, adapter=tmp_path))


def test_an_adapter_retrained_under_the_same_name_is_not_served_from_the_cache(tiny_model, tmp_path):
    def cached_answers(seed):
        engine = TransformersEngine(tiny_model, adapter=save_adapter(tiny_model, tmp_path / "adapter", seed))
        return CachedEngine(engine, tmp_path / "cache").answer(REQUESTS, "minutes")

    assert cached_answers(seed=1) != cached_answers(seed=2)


def test_an_interrupted_step_goes_on_from_its_last_batch(tmp_path):
    def dies_on_the_last(prompt):
        if "park" in prompt:
            raise KeyboardInterrupt
        return prompt.upper()

    with pytest.raises(KeyboardInterrupt):
        CachedEngine(ScriptedEngine(dies_on_the_last), tmp_path).answer(REQUESTS, "minutes")
    engine = ScriptedEngine(str.upper)
    resumed = CachedEngine(engine, tmp_path).answer(REQUESTS, "minutes")
    assert engine.prompts == ["A park costs more."]
    assert [answer.text for answer in resumed] == [asked.chat[0]["content"].upper() for asked in REQUESTS]


def test_even_a_random_model_keeps_to_each_rows_schema(tiny_model):
    numbers = {"type": "array", "items": {"type": "integer", "minimum": 7, "maximum": 12}, "minItems": 2, "maxItems": 3}
    verdict = {"type": "string", "enum": ["yes", "no"]}
    lines, verdicts, free = answers(
        TransformersEngine(tiny_model),
        [
            request("Which?", 40, object_schema({"delete": numbers})),
            request("Is it so?", 40, object_schema({"1": verdict, "2": verdict})),
            request("The bridge.", 5),
        ],
    )
    assert set(json.loads(lines.text)["delete"]) <= set(range(7, 13))
    assert list(json.loads(verdicts.text)) == ["1", "2"]
    assert set(json.loads(verdicts.text).values()) <= {"yes", "no"}
    assert (lines.finish_reason, verdicts.finish_reason, free.finish_reason, free.tokens) == (
        "stop",
        "stop",
        "length",
        5,
    )


def test_a_prompt_past_the_context_is_reported_and_spares_the_others(tiny_model):
    long, short = answers(TransformersEngine(tiny_model), [request("word " * 3000), request("word")])
    assert (long.finish_reason, long.text, short.tokens) == ("overflow", "", 8)


def test_a_context_under_window_plus_new_tokens_is_refused(tiny_model):
    require_context(tiny_model, 2000, 48)
    with pytest.raises(MeetMixError, match="2,048 tokens"):
        require_context(tiny_model, 2000, 49)


def test_a_model_that_lacks_weights_is_refused_and_not_filled_at_random(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model.location, tmp_path / "partial")
    weights = load_file(folder / "model.safetensors")
    del weights["model.layers.1.mlp.up_proj.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(MeetMixError, match="up_proj"):
        answers(TransformersEngine(ModelSource(str(folder))))
