"""Traits of the paper's model families, and of vLLM's machine, that a plain Llama on a CPU does not show."""

import json
import shutil
from types import SimpleNamespace

import llguidance.hf
import pytest
import torch
from llguidance import LLMatcher
from tokenizers import AddedToken

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.facts import extract_facts
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import JSON_SPACING, Answer, Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.openai_engine import OpenAIEngine
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.llm.thinking import THINKING_TAGS
from meetmix_assets.llm.vllm_engine import vllm_dtype
from meetmix_assets.llm.vllm_process import machine_problems
from meetmix_assets.study.models import Model
from meetmix_assets_tests.servers import completion, serve_api
from meetmix_assets_tests.tiny_models import make_tokenizer


@pytest.mark.parametrize(("start", "end"), THINKING_TAGS)
@pytest.mark.parametrize("tags", ["control tokens", "spelt out", "from a server"])
def test_thinking_is_not_part_of_the_minutes(start, end, tags):
    tokenizer = make_tokenizer()
    if tags == "control tokens":
        tokenizer.add_tokens([AddedToken(tag, special=True) for tag in (start, end)], special_tokens=True)

    def reply(text):
        if tags == "from a server":
            with serve_api(lambda *_: completion(text)) as address:
                engine = OpenAIEngine("served", Model(id="m", engine="openai", base_url=address))
                return next(engine.generate([Request([], 9)]))[0].text
        return ChatEncoder(tokenizer).decode_reply(tokenizer.encode(text, add_special_tokens=False))

    assert reply(f"{start}thought\nThey want minutes.{end}The board met.") == "The board met."
    assert reply(f"They want minutes.{end}The board met.") == "The board met."
    assert reply(f"{start}thought\nThey want") == ""


def test_a_tekken_file_does_not_replace_the_chat_template(tiny_model, tmp_path):
    """transformers prefers that file only where mistral-common is installed, as under `make test-gpu-versions`."""
    folder = shutil.copytree(tiny_model.location, tmp_path / "mistral")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "mistral"}))
    (folder / "tekken.json").write_text("{}")
    chat = [{"role": "user", "content": "The council voted."}]
    assert ChatEncoder.load(ModelSource(str(folder))).encode_prompt(chat) == ChatEncoder.load(tiny_model).encode_prompt(
        chat
    )


@pytest.mark.parametrize(
    ("fact", "is_allowed"),
    [
        ("[PERSON4] will send the draft", True),
        ("(Ana) agrees", True),
        ("#12 passed", True),
        ("]}", False),
        ("[]}", False),
    ],
)
def test_a_fact_may_start_with_a_name_in_brackets(fact, is_allowed):
    class Recorder:
        def answer(self, requests, _label):
            self.schema = requests[0].schema
            return [Answer('{"facts": ["A."]}', 1, 1, "stop")]

    extract_facts(engine := Recorder(), load_prompt("facts"), ["A."], 50)
    tokenizer = make_tokenizer()
    grammar = LLMatcher.grammar_from_json_schema(engine.schema, overrides=JSON_SPACING)
    matcher = LLMatcher(llguidance.hf.from_tokenizer(tokenizer), grammar, log_level=0)
    tokens = tokenizer.encode(json.dumps({"facts": [fact]}), add_special_tokens=False)
    assert matcher.consume_tokens(tokens) == is_allowed


def test_an_old_driver_and_a_missing_compiler_are_named(tmp_path, monkeypatch):
    def program(name, output=""):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {output}")
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    program("nvidia-smi", "550.54.15")
    driver, compiler = machine_problems()
    assert "driver 580 or later, and this is 550" in driver
    assert "C compiler" in compiler
    program("nvidia-smi", "580.65.06")
    program("gcc")
    assert machine_problems() == []


def test_a_gpu_without_bfloat16_gives_vllm_a_type_that_its_lora_kernels_take(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    mistral, gemma = SimpleNamespace(model_type="mistral"), SimpleNamespace(model_type="gemma3")
    assert [vllm_dtype(mistral, True), vllm_dtype(mistral, False), vllm_dtype(gemma, False)] == ["float16"] * 2 + [
        "float32"
    ]
    with pytest.raises(MeetMixError, match='engine = "transformers"'):
        vllm_dtype(gemma, True)
