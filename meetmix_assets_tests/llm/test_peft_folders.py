"""What peft loads gives peft's answers, and the rest is refused without loading the model."""

import json
import shutil
from dataclasses import replace

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    GenerationConfig,
    Qwen3_5Config,
)

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.likelihood import likelihoods
from meetmix_assets.llm.adapted_model import require_fit
from meetmix_assets.llm.adapter import CONFIG_FILE, WEIGHTS_FILE
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import load_4bit_model
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.llm.vllm_adapters import largest_rank, require_servable
from meetmix_assets.training.recipe import Example
from meetmix_assets_tests import tiny_models
from meetmix_assets_tests.llm.test_transformers_engine import REQUESTS, answers, exact_on_cpu
from meetmix_assets_tests.peft_folders import (
    TEMPLATE_OF_KNOWN_TOKENS,
    answers_of_peft,
    lora,
    own_tokenizer,
    save_with_peft,
)

CHATS, NEW_TOKENS = [request.chat for request in REQUESTS], REQUESTS[0].max_new_tokens
VIRTUAL = {"task_type": "CAUSAL_LM", "num_virtual_tokens": 6}
FOR_EVERY_ENGINE = {
    "rank pattern": lambda: lora(rank_pattern={"v_proj": 24}, alpha_pattern={"down_proj": 3}, use_rslora=True),
    "no task": lambda: lora(task_type=None),
}
NOT_FOR_VLLM = {
    "lm_head": lambda: lora(target_modules=["v_proj", "lm_head"]),
    "embed_tokens": lambda: lora(target_modules=["v_proj", "embed_tokens"]),
    "use_dora": lambda: lora(use_dora=True),
    "pissa": lambda: lora(init_lora_weights="pissa"),
    "olora": lambda: lora(init_lora_weights="olora"),
    "modules_to_save": lambda: lora(modules_to_save=["lm_head", "norm"]),
    "trainable_tokens": lambda: lora(trainable_token_indices=[2, 3]),
    "alora": lambda: lora(alora_invocation_tokens=[3]),
    "IA3": lambda: peft.IA3Config(task_type="CAUSAL_LM"),
    "PROMPT_TUNING": lambda: peft.PromptTuningConfig(**VIRTUAL),
    "PREFIX_TUNING": lambda: peft.PrefixTuningConfig(**VIRTUAL),
    "P_TUNING": lambda: peft.PromptEncoderConfig(**VIRTUAL, encoder_hidden_size=8),
}
KINDS = FOR_EVERY_ENGINE | NOT_FOR_VLLM


def served_with(base, folder):
    return replace(base, tokenizer=ModelSource(str(folder), "adapter"))


def our_answers(base, folder):
    require_fit(served_with(base, folder), folder)
    return [answer.text for answer in answers(TransformersEngine(served_with(base, folder), adapter=folder))]


def under_peft(base, folder, auto_class=AutoModelForCausalLM):
    model = peft.PeftModel.from_pretrained(auto_class.from_pretrained(base.location), folder)
    return answers_of_peft(folder, CHATS, NEW_TOKENS, model, AutoTokenizer.from_pretrained(base.location))


@pytest.fixture(scope="module")
def folders(tiny_model, tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds")
    return {kind: save_with_peft(tiny_model.location, root / str(n), KINDS[kind]()) for n, kind in enumerate(KINDS)}


@exact_on_cpu
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_adapter_gives_pefts_answers(tiny_model, folders, kind):
    assert our_answers(tiny_model, folders[kind]) == under_peft(tiny_model, folders[kind])


@exact_on_cpu
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_adapter_gives_pefts_likelihood(tiny_model, folders, kind):
    prompt, reply = [2, 40, 41, 3, 42], [50, 51, 52, 3]
    model = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model.location), folders[kind])
    ids, labels = torch.tensor([prompt + reply]), torch.tensor([[-100] * len(prompt) + reply])
    with torch.no_grad():
        loss = model(input_ids=ids, attention_mask=torch.ones_like(ids), labels=labels).loss
    [ours] = likelihoods(tiny_model, [Example("design", prompt, reply)], folders[kind])
    assert ours.per_token == pytest.approx(-float(loss), abs=1e-4)


@exact_on_cpu
def test_pickled_weights_are_loaded(tiny_model, tmp_path):
    save_with_peft(tiny_model.location, tmp_path, lora(), safe_serialization=False)
    assert our_answers(tiny_model, tmp_path) == under_peft(tiny_model, tmp_path)


@exact_on_cpu
@pytest.mark.parametrize(("added", "vocabulary"), [(2, None), (2, 704), (90, 792), (90, 832)])
@pytest.mark.parametrize("config", [{"modules_to_save": ["embed_tokens", "lm_head"]}, {}])
def test_added_tokens_are_loaded_however_the_embeddings_were_resized(tiny_model, tmp_path, added, vocabulary, config):
    """The model has 768 rows for its 702 tokens."""
    tokenizer = own_tokenizer(tiny_model.location, [*map("<{}>".format, range(added - 2)), "<|turn|>", "<|done|>"])
    save_with_peft(tiny_model.location, tmp_path, lora(**config), tokenizer, vocabulary)
    base = AutoModelForCausalLM.from_pretrained(tiny_model.location)
    base.resize_token_embeddings(vocabulary)
    model = peft.PeftModel.from_pretrained(base, tmp_path)
    assert our_answers(tiny_model, tmp_path) == answers_of_peft(tmp_path, CHATS, NEW_TOKENS, model, end="<|done|>")


@pytest.mark.parametrize("vocabulary", [704, 800])
def test_added_tokens_without_their_tokenizer_are_refused(tiny_model, tmp_path, vocabulary):
    save_with_peft(tiny_model.location, tmp_path, lora(), vocabulary=vocabulary)
    with pytest.raises(MeetMixError, match="Save the tokenizer"):
        require_fit(served_with(tiny_model, tmp_path), tmp_path)


@pytest.mark.parametrize("file", ["chat_template.jinja", "chat_template.json"])
def test_a_template_without_a_tokenizer_is_used(tiny_model, tmp_path, file):
    template = TEMPLATE_OF_KNOWN_TOKENS
    (tmp_path / file).write_text(json.dumps({"chat_template": template}) if file.endswith("json") else template)
    assert ChatEncoder.load(served_with(tiny_model, tmp_path)).chat_template == template


def save_with_early_end(base, folder):
    """Its generation config ends an answer at the third token that it writes for the first request."""
    model = peft.AutoPeftModelForCausalLM.from_pretrained(save_with_peft(base.location, folder, lora()))
    prompt = ChatEncoder.load(base).encode_prompt(CHATS[0])
    written = model.generate(input_ids=torch.tensor([prompt]), do_sample=False, max_new_tokens=3)[0, -3:].tolist()
    GenerationConfig(eos_token_id=written[-1]).save_pretrained(folder)
    return ChatEncoder.load(base).decode_reply(written[: written.index(written[-1])])


@exact_on_cpu
def test_the_end_tokens_in_its_folder_end_an_answer(tiny_model, tmp_path):
    expected = save_with_early_end(tiny_model, tmp_path)
    assert our_answers(tiny_model, tmp_path)[0] == expected


def test_a_tokenizer_without_a_template_takes_the_base_models(tiny_model, tmp_path):
    own_tokenizer(tiny_model.location).save_pretrained(tmp_path)
    (tmp_path / "chat_template.jinja").unlink()
    assert ChatEncoder.load(served_with(tiny_model, tmp_path)).chat_template == tiny_models.CHATML


@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json"])
def test_part_of_a_tokenizer_is_refused(tiny_model, tmp_path, file):
    own_tokenizer(tiny_model.location).save_pretrained(tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(MeetMixError, match=f"part of a tokenizer, without {file}"):
        ChatEncoder.load(served_with(tiny_model, tmp_path))


def test_a_broken_template_is_named(tiny_model, tmp_path):
    (tmp_path / "chat_template.jinja").write_text("{% for m in messages %}")
    with pytest.raises(MeetMixError, match=r"chat template .* fails"):
        ChatEncoder.load(served_with(tiny_model, tmp_path)).encode_prompt(CHATS[0])


@exact_on_cpu
def test_gemma_3s_older_layer_names_are_loaded(tmp_path):
    base = ModelSource(str(tiny_models.save_multimodal_model(tmp_path / "gemma")))
    folder = save_with_peft(base.location, tmp_path / "adapter", lora())
    expected = under_peft(base, folder)
    older = {
        name.replace("model.language_model.", "language_model.model.").replace(
            "model.vision_tower.", "vision_tower.vision_model."
        ): weight
        for name, weight in load_file(folder / WEIGHTS_FILE).items()
    }
    save_file(older, folder / WEIGHTS_FILE)
    assert our_answers(base, folder) == expected


@exact_on_cpu
def test_qwen3_5_is_loaded_whole_as_trl_trains_it(tmp_path):
    heads = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "head_dim": 16}
    text = tiny_models.SMALL | heads | {"vocab_size": 768, "num_key_value_heads": 1, "linear_num_value_heads": 2}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    text |= {"layer_types": ["linear_attention", "full_attention"], "initializer_range": 0.2}
    torch.manual_seed(0)
    whole = AutoModelForImageTextToText.from_config(Qwen3_5Config(text_config=text, vision_config=vision))
    for part in (whole, tiny_models.make_tokenizer()):
        part.save_pretrained(tmp_path / "qwen")
    base = ModelSource(str(tmp_path / "qwen"))
    folder = save_with_peft(base.location, tmp_path / "adapter", lora(), auto_class=AutoModelForImageTextToText)
    assert our_answers(base, folder) == under_peft(base, folder, AutoModelForImageTextToText)


def edit_config(folder, **changes):
    (folder / CONFIG_FILE).write_text(json.dumps(json.loads((folder / CONFIG_FILE).read_text()) | changes))


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"task_type": "SEQ_CLS"}, "is for the task SEQ_CLS"),
        ({"peft_type": "OF_THE_FUTURE"}, "OF_THE_FUTURE"),
        ({"r": 5}, "size mismatch"),
        ({"target_modules": ["c_attn"]}, "not found"),
        ({"target_modules": ["v_proj"]}, "belong to none of its layers"),
        ({"target_modules": ["v_proj", "down_proj", "q_proj"]}, "lacks 4 weights"),
        ({"modules_to_save": ["lm_head"]}, "lm_head"),
    ],
)
def test_an_adapter_that_peft_would_not_load_whole_is_refused(tiny_model, folders, tmp_path, changes, problem):
    edit_config(folder := shutil.copytree(folders["no task"], tmp_path / "adapter"), **changes)
    with pytest.raises(MeetMixError, match=problem):
        require_fit(tiny_model, folder)


def test_damaged_weights_are_refused(tiny_model, folders, tmp_path):
    folder = shutil.copytree(folders["no task"], tmp_path / "adapter")
    (folder / WEIGHTS_FILE).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(MeetMixError, match="cannot be read"):
        require_fit(tiny_model, folder)


@pytest.fixture(scope="module")
def bnb_4bit(tiny_model, tmp_path_factory):
    folder = shutil.copytree(tiny_model.location, tmp_path_factory.mktemp("base") / "bnb-4bit")
    load_4bit_model(tiny_model, torch.float32).save_pretrained(folder)
    return ModelSource(str(folder))


@exact_on_cpu
def test_a_quantised_base_is_run_and_recorded_as_such(tiny_model, bnb_4bit, folders):
    published = TransformersEngine(bnb_4bit, adapter=folders["no task"])
    assert published.identity["precision"] == "nf4+float32"
    assert answers(published) == answers(TransformersEngine(tiny_model, adapter=folders["no task"], nf4=True))


def test_pissa_on_a_quantised_base_is_refused(bnb_4bit, folders):
    with pytest.raises(MeetMixError, match="cannot load on a quantised model"):
        require_fit(bnb_4bit, folders["pissa"])


def test_vllm_is_refused_a_base_that_bitsandbytes_quantised(bnb_4bit):
    with pytest.raises(MeetMixError, match=r'bitsandbytes quantised\. Set engine = "transformers"'):
        require_servable(bnb_4bit, None)


@pytest.mark.parametrize("kind", NOT_FOR_VLLM)
def test_vllm_is_refused_an_adapter_that_it_cannot_serve(tiny_model, folders, kind):
    with pytest.raises(MeetMixError, match=f'which has .*{kind}.* Set engine = "transformers"'):
        require_servable(tiny_model, folders[kind])


@pytest.mark.parametrize("kind", FOR_EVERY_ENGINE)
def test_vllm_is_given_a_plain_lora(tiny_model, folders, kind):
    assert require_servable(tiny_model, folders[kind]) is None


def test_vllm_is_refused_a_resized_vocabulary(tiny_model, tmp_path):
    save_with_peft(tiny_model.location, tmp_path, lora(target_modules=["lm_head"]), vocabulary=702)
    with pytest.raises(MeetMixError, match="a vocabulary of another size"):
        require_servable(tiny_model, tmp_path)


def test_the_largest_rank_is_that_of_the_rank_pattern(folders):
    assert largest_rank(folders["rank pattern"]) == 24
