"""Against the official wheel's own classes. It cannot generate without a GPU, so transformers decodes in its place.

With a vLLM that can generate, MEETMIX_REAL_VLLM=1 runs the same tests on the real thing.
"""

import inspect
import json
import os
import shlex
import shutil
from contextlib import closing
from dataclasses import fields
from importlib.util import find_spec
from typing import get_args

import pytest
from safetensors.torch import load_file, save_file

from meetmix_assets import open_study
from meetmix_assets.api.exports.minutes_client import Client
from meetmix_assets.api.exports.serving import write_serving_files
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.vllm_sharing import engine_starts
from meetmix_assets.llm import vllm_adapters
from meetmix_assets.llm.adapter import WEIGHTS_FILE
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.questions import object_schema
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.llm.vllm_engine import VllmEngine
from meetmix_assets.llm.vllm_process import SCORED_FORMATS
from meetmix_assets.report.serving import Serving
from meetmix_assets.study.models import Model
from meetmix_assets.study.settings import VLLM_LORA_RANKS
from meetmix_assets_tests import tiny_models
from meetmix_assets_tests.card_servers import commands
from meetmix_assets_tests.llm.test_peft_folders import FOR_EVERY_ENGINE, KINDS, save_with_early_end, served_with
from meetmix_assets_tests.llm.test_transformers_engine import REQUESTS, answers, request, save_adapter
from meetmix_assets_tests.peft_folders import save_with_peft
from meetmix_assets_tests.servers import serve_api

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is not installed: see CONTRIBUTING.md")
IS_REAL = bool(os.environ.get("MEETMIX_REAL_VLLM"))
stand_in_only = pytest.mark.skipif(IS_REAL, reason="looks at what the stand-in was given")

SETTINGS = Model(id="any", engine="vllm", enforce_eager=True, gpu_memory_utilization=0.2)
SCHEMA = object_schema({"delete": {"type": "array", "items": {"enum": [3, 14]}, "minItems": 2, "maxItems": 3}})


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """The stand-ins for `vllm.LLM` that were made."""
    monkeypatch.setenv("VLLM_NO_USAGE_STATS", "1")
    monkeypatch.setenv("VLLM_HOST_IP", "127.0.0.1")
    if IS_REAL:
        return None
    import vllm

    from meetmix_assets_tests.llm.vllm_stand_in import stand_in_for

    stand_in = stand_in_for(vllm.LLM)
    monkeypatch.setattr(vllm, "LLM", stand_in)
    return stand_in.started


def test_an_adapter_and_a_schema_give_what_the_transformers_engine_gives(tiny_model, tmp_path):
    adapter = save_adapter(tiny_model, tmp_path, seed=1)
    requests = [*REQUESTS, request("Which lines go?", 60, SCHEMA), request("Too long. " * 2000)]
    with closing(VllmEngine(tiny_model, SETTINGS, adapter=adapter, usual_length=256)) as engine:
        ours = answers(engine, requests)
    assert ours == answers(TransformersEngine(tiny_model, adapter=adapter), requests)
    assert ours[:3] != answers(TransformersEngine(tiny_model))
    assert set(json.loads(ours[3].text)["delete"]) <= {3, 14}
    assert [answer.finish_reason for answer in ours[2:]] == ["length", "stop", "overflow"]


@pytest.mark.parametrize("kind", FOR_EVERY_ENGINE)
def test_another_trainers_adapter_gives_what_the_transformers_engine_gives(tiny_model, tmp_path, kind):
    adapter = save_with_peft(tiny_model.location, tmp_path, KINDS[kind]())
    with closing(VllmEngine(tiny_model, SETTINGS, adapter=adapter, usual_length=256)) as engine:
        assert answers(engine) == answers(TransformersEngine(tiny_model, adapter=adapter))


def test_the_end_tokens_in_an_adapters_folder_end_an_answer(tiny_model, tmp_path):
    expected = save_with_early_end(tiny_model, tmp_path)
    with closing(VllmEngine(served_with(tiny_model, tmp_path), SETTINGS, adapter=tmp_path, usual_length=256)) as engine:
        assert answers(engine)[0].text == expected


@stand_in_only
def test_an_adapter_that_vllm_cannot_serve_does_not_start_it(tiny_model, tmp_path, started):
    adapter = save_with_peft(tiny_model.location, tmp_path, KINDS["use_dora"]())
    with pytest.raises(MeetMixError, match="use_dora"):
        answers(VllmEngine(tiny_model, SETTINGS, adapter=adapter, usual_length=256))
    assert not started


def test_the_options_and_initialisations_that_are_refused_are_vllms():
    from vllm.lora.peft_helper import PEFTHelper
    from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS

    def is_refused(**config):
        return bool(PEFTHelper(r=4, lora_alpha=4, target_modules=[], **config)._validate_features())

    options = {field.name for field in fields(PEFTHelper) if field.default in (None, False)}
    assert {name for name in options if is_refused(**{name: ["x"]})} == set(vllm_adapters._UNSUPPORTED_OPTIONS)
    assert not any(is_refused(init_lora_weights=name) for name in vllm_adapters._PLAIN_INITIALISATIONS[2:])
    assert "bitsandbytes" not in QUANTIZATION_METHODS


def test_vllm_leaves_out_lora_on_the_embeddings_and_the_head():
    from vllm.config import LoRAConfig

    assert not LoRAConfig().enable_embedding_modules


def test_an_adapter_that_changes_nothing_is_refused(tiny_model, tmp_path):
    weights = load_file(save_adapter(tiny_model, tmp_path, seed=1) / WEIGHTS_FILE)
    save_file({name: weight * ("lora_A" in name) for name, weight in weights.items()}, tmp_path / WEIGHTS_FILE)
    engine = VllmEngine(tiny_model, SETTINGS, adapter=tmp_path, usual_length=256)
    with closing(engine), pytest.raises(MeetMixError, match="changes nothing"):
        answers(engine)


def test_an_adapter_with_one_stray_weight_is_refused(tiny_model, tmp_path):
    weights = load_file(save_adapter(tiny_model, tmp_path, seed=1) / WEIGHTS_FILE)
    save_file({name.replace("layers.1.", "layers.9."): w for name, w in weights.items()}, tmp_path / WEIGHTS_FILE)
    with pytest.raises(MeetMixError, match=r"layers\.9.*none of its layers"):
        answers(VllmEngine(tiny_model, SETTINGS, adapter=tmp_path, usual_length=256))


@stand_in_only
def test_vllm_starts_once_asked_grows_for_a_longer_request_and_is_shut_down(tiny_model, tmp_path, started):
    settings = SETTINGS.model_copy(update={"gpus": 2})
    engine = VllmEngine(tiny_model, settings, adapter=save_adapter(tiny_model, tmp_path, seed=1), usual_length=128)
    assert (engine.identity["engine"], started) == ("vllm", [])
    answers(engine)
    answers(engine)
    answers(engine, [request("The council voted. " * 50)])
    answers(engine, [request("The council voted. " * 60)])
    engine.close()
    assert [llm.arguments.max_model_len for llm in started] == [128, 2048]
    assert all(llm.is_shut_down for llm in started)
    given = started[0].arguments
    assert (given.tensor_parallel_size, given.enable_prefix_caching, given.max_lora_rank) == (2, True, 8)


@stand_in_only
def test_an_awq_model_computes_in_float16(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model.location, tmp_path / "awq")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": {"quant_method": "awq"}}))
    assert VllmEngine(ModelSource(str(folder)), SETTINGS, usual_length=64).identity["precision"] == "awq+float16"


def test_the_ranks_and_the_way_to_shut_down_are_vllms():
    from vllm.config.lora import MaxLoRARanks
    from vllm.v1.engine.core_client import EngineCoreClient
    from vllm.v1.engine.llm_engine import LLMEngine

    assert set(VLLM_LORA_RANKS) <= set(get_args(MaxLoRARanks))
    assert "self.engine_core = EngineCoreClient" in inspect.getsource(LLMEngine)
    inspect.signature(EngineCoreClient.shutdown).bind("self")


@stand_in_only
def test_only_the_language_model_of_a_multimodal_model_is_loaded(tmp_path, started):
    from vllm import envs

    source = ModelSource(str(tiny_models.save_multimodal_model(tmp_path)))
    with closing(VllmEngine(source, SETTINGS, usual_length=0)) as engine:
        answers(engine, [request("Hello.", 2)])
    given = started[0].arguments
    assert (given.language_model_only, given.max_model_len, given.gpu_memory_utilization) == (True, 2048, 0.2)
    assert not envs.VLLM_USE_FLASHINFER_SAMPLER


@stand_in_only
def test_successive_adapters_share_one_engine_and_each_writes_its_own_minutes(built, started):
    built.edit('schemes = ["zero-shot", "balanced"]', 'schemes = ["balanced", "natural"]')
    built.edit('["2K"]', '["2K", "3K"]')
    built.edit("max_new_tokens = 12", 'max_new_tokens = 12\nlong_meetings = "merge"\nwindow = 250')
    built.build(until="predictions")
    query = "SELECT system, meeting_id, text, parts FROM predictions WHERE system NOT LIKE '%zero%' ORDER BY ALL"
    with_transformers = built.sql(query)
    assert len({text for _, _, text, _ in with_transformers}) > 4
    assert max(parts for *_, parts in with_transformers) > 1

    built.edit("[pruning]", 'engine = "vllm"\n[pruning]')
    to_build = [partition for partition in built.partitions() if str(partition) in built.to_do()]
    result = open_study(built.file, built.home).run(until="predictions", skip_checks=True)
    assert len(result.built) == 4
    assert len(started) == len(engine_starts(built.workspace, to_build)) == 1
    assert started[0].is_shut_down
    assert built.sql(query) == with_transformers
    assert built.sql("SELECT DISTINCT engine FROM predictions") == [("vllm",)]


@stand_in_only
def test_a_rehearsal_generates_with_its_adapter_under_vllm(study, started):
    study.edit("[pruning]", 'engine = "vllm"\n[pruning]')
    results = open_study(study.file, study.home).rehearse()
    assert results.filter(task="predictions")["problem"].to_list() == [None]
    assert [llm.arguments.enable_lora for llm in started] == [True, True]


@stand_in_only
def test_a_rehearsal_starts_vllm_once_for_all_the_judges_steps(study, started):
    study.append('[models.judge]\nlike = "tiny"\nengine = "vllm"\n[judge]\nmodel = "judge"\nsystems = ["*"]')
    study.append("max_new_tokens = 40")
    results = open_study(study.file, study.home).rehearse()
    assert (len(results.filter(model="judge")), len(started)) == (4, 1)


@pytest.mark.parametrize("is_merged", [False, True])
def test_vllm_takes_the_cards_command_and_its_clients_request(tiny_model, tmp_path, monkeypatch, is_merged):
    from vllm.entrypoints.common.cli_args import make_arg_parser
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest
    from vllm.platforms import current_platform
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    monkeypatch.setattr(current_platform, "device_type", current_platform.device_type or "cpu")  # For the defaults.
    serving = Serving(tiny_model, is_merged, rank=4, window=400, new_tokens=12, end_of_turn=3, vllm_dtype="bfloat16")
    (tmp_path / "README.md").write_text("\n\n".join(serving.paragraphs()))
    words = shlex.split(commands(tmp_path, "vLLM")[0].partition("vllm serve")[2])
    given = vars(make_arg_parser(FlexibleArgumentParser()).parse_args(words))
    scored = SCORED_FORMATS | {"dtype": "bfloat16", "max_model_len": 412, "language_model_only": True}
    assert given.items() >= scored.items()

    def respond(body, _):
        asked.append(CompletionRequest(**body))
        return (
            200,
            {"choices": [{"text": "Met.", "finish_reason": "stop"}], "usage": {"prompt_tokens": len(tokens)}},
            {},
        )

    tiny_models.make_tokenizer().save_pretrained(tmp_path)
    write_serving_files(tmp_path, Prompt("{transcript}"), serving)
    client, asked = Client(tmp_path / "client"), []
    tokens = client.prompt_tokens("Ana: Yes.")
    with serve_api(respond) as url:
        client.ask("Ana: Yes.", url)
    assert (asked[0].prompt, asked[0].stop_token_ids, asked[0].model_extra) == (tokens, [3], {})
    assert [asked[0].model] == (given["served_model_name"] or [module.name for module in given["lora_modules"]])
