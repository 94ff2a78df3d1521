"""What is stored from a server is what the study asks for today, and is asked for once."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from meetmix_assets.api.run import RunFailedError
from meetmix_assets.assets.answers.costs import costs_of
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.engine.plan import Planner
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.engine import Request
from meetmix_assets.llm.openai_engine import OpenAIEngine
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.models import Model
from meetmix_assets_tests.scripted import ScriptedEngine, literal_judge
from meetmix_assets_tests.servers import completion, serve_api, serve_script, with_usage
from meetmix_assets_tests.studies import BALANCED

pytestmark = pytest.mark.services

API = "api_zero-shot"


def texts(study):
    study.build(until="predictions", only=[API])
    return {text for (text,) in study.sql(f"SELECT text FROM predictions WHERE system = '{API}'")}


def as_released(study, asset, key, change=None):
    """Rewrite an output as the last release stored it."""
    for folder in study.workspace.folder.partitions.joinpath(asset, key).glob("*/"):
        if change:
            file = folder / f"{asset}.parquet"
            change(pl.read_parquet(file, glob=False)).write_parquet(file)
        manifest = json.loads((folder / "manifest.json").read_text())
        files = {name: path_digest(folder / name) for name in manifest["files"]}
        manifest.pop("release", None)
        (folder / "manifest.json").write_text(json.dumps(manifest | {"files": files}))


@pytest.mark.parametrize("built_by_an_earlier_release", [False, True])
def test_the_minutes_follow_the_api_style_and_an_upgrade_alone_outdates_nothing(built, built_by_an_earlier_release):
    def respond(body, _headers):
        return completion("vllm" if "repetition_penalty" in body else "openai")

    with serve_api(respond) as address:
        built.add_served(address, stated='api_style = "openai"')
        assert texts(built) == {"openai"}
        if built_by_an_earlier_release:
            pins = built.workspace.folder.pins
            pins.write_text(json.dumps({k: v for k, v in json.loads(pins.read_text()).items() if "revision" in v}))
        assert f"predictions/{API}" not in built.to_do()
        built.edit('api_style = "openai"', 'api_style = "vllm"')
        assert texts(built) == {"vllm"}
    built.edit('api_style = "vllm"', 'api_style = "openai"')
    assert texts(built) == {"openai"}


def test_stored_thinking_without_its_start_tag_is_removed(built):
    with serve_script(lambda _: "They met.") as (address, _):
        built.add_served(address)
        texts(built)
    as_released(built, "predictions", API)
    assert f"predictions/{API}" not in built.to_do()
    as_released(built, "predictions", API, lambda rows: rows.with_columns(text="Hm.</think>" + pl.col("text")))
    assert "thinking" in built.to_do()[f"predictions/{API}"][1]
    assert texts(built) == {"They met."}


def test_stored_and_cached_minutes_with_googles_thinking_are_written_again(built, monkeypatch):
    with serve_script(lambda _: "<thought>Hm.</thought>They met.") as (address, _):
        built.add_served(address)
        with monkeypatch.context() as earlier:
            earlier.setattr("meetmix_assets.llm.thinking.THINKING_TAGS", ())
            assert texts(built) != {"They met."}
        as_released(built, "predictions", API)
        assert texts(built) == {"They met."}


THOUGHT = with_usage(completion("They met."), total_tokens=3009)


def price(study):
    return costs_of(Planner(study.workspace).job(Partition("contrasts", WHOLE_STUDY)))[API].money


def test_thinking_is_priced_but_is_no_part_of_the_minutes_length(built):
    with serve_script(lambda _: THOUGHT) as (address, _):
        built.add_served(address, stated="price_in = 0\nprice_out = 10")
        texts(built)
    assert price(built) == pytest.approx(30.02)
    assert built.sql(f"SELECT DISTINCT tokens FROM predictions WHERE system = '{API}'") == [(2,)]


def test_minutes_whose_thinking_went_uncounted_stay_current_without_a_price(built, monkeypatch):
    replies = [completion("They met.")]
    with serve_script(lambda _: replies[-1]) as (address, _):
        built.add_served(address, stated="price_in = 0\nprice_out = 10")
        built.edit('id = "api"', 'id = "gemini-2.5-pro"')
        with monkeypatch.context() as earlier:
            earlier.setattr(Model, "counts_thinking_apart", False)
            texts(built)
        as_released(built, "predictions", API)
        assert f"predictions/{API}" not in built.to_do()
        assert price(built) is None

        replies.append(THOUGHT)
        built.edit_meeting("design", "test", source="Ana: We ship on Friday.\nBo: Agreed.")
        texts(built)
    assert price(built) == pytest.approx(30.02)  # No cached answer has brought its low count along.


def test_a_judge_that_thinks_keeps_its_cached_answers():
    model = Model(id="grok-4", engine="openai", base_url="http://127.0.0.1:1/v1")
    assert OpenAIEngine("judge", model).identity.keys() == {"engine", "precision", "model", "extra_body"}


@pytest.mark.parametrize(
    ("served", "thinks"),
    [
        *((name, True) for name in ("google/gemini-2.5-pro", "gemini-3-flash", "grok-3-mini", "grok-4")),
        *((name, False) for name in ("gemini-2.0-flash", "grok-3", "grok-4-fast-non-reasoning", "gemma-3-27b-it")),
    ],
)
def test_only_a_gemini_or_a_grok_that_thinks_was_undercounted(served, thinks):
    assert Model(id=served, engine="openai", base_url="https://ours.ngrok.example/v1").counts_thinking_apart == thinks


def test_a_cached_answer_without_a_checksum_is_a_miss(tmp_path):
    def answer(text):
        engine = CachedEngine(ScriptedEngine(lambda _: text), tmp_path)
        return engine.answer([Request([{"role": "user", "content": "Minutes?"}], 9)], "minutes")[0].text

    answer("Old.")
    with closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")))) as cache, cache:
        cache.execute("UPDATE answers SET answer = json_remove(answer, '$.checksum', '$.sources')")
    assert [answer("New."), answer("Newer.")] == ["New.", "New."]


def test_no_flipped_bit_in_the_cache_gives_another_answer(tmp_path):
    def answer():
        engine = CachedEngine(ScriptedEngine(lambda _: "The board approved 100 posts."), tmp_path)
        return engine.answer([Request([{"role": "user", "content": "Minutes?"}], 9)], "minutes")

    right = answer()
    [file] = tmp_path.glob("*.sqlite")
    stored = file.read_bytes()
    start = stored.index(b'{"text"')
    for place in range(start, stored.index(b"}", start) + 1):
        file.write_bytes(stored[:place] + bytes([stored[place] ^ 1 << place % 8]) + stored[place + 1 :])
        assert answer() == right


def test_a_changed_cache_of_lengths_is_not_used(built):
    before = built.sql("FROM mixture_items ORDER BY ALL")
    for file in built.workspace.folder.cache.glob("lengths/*.json"):
        file.write_text(re.sub(r'"tokens": \d', '"tokens": 1', file.read_text()))
    shutil.rmtree(built.workspace.folder.partitions / "mixtures")
    built.build(until="mixtures")
    assert built.sql("FROM mixture_items ORDER BY ALL") == before


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        ({"usage": {"total_tokens": 9}}, "does not count the prompt's and the answer's tokens"),
        ({"choices": [{"index": 0, "finish_reason": "stop"}]}, "gave an answer with no content"),
        ({"system_fingerprint": []}, "gave an answer that cannot be read"),
    ],
)
def test_an_odd_answer_is_explained_and_not_cached(built, odd, said):
    changes = [odd]
    with serve_script(lambda _: (200, completion("They met.")[1] | changes[-1], {})) as (address, _):
        built.add_served(address)
        with pytest.raises(MeetMixError, match=said):
            texts(built)
        changes.append({})
        assert texts(built) == {"They met."}


@pytest.mark.parametrize(
    "response",
    [
        completion("They met.", "eos"),
        completion([{"type": "thinking", "thinking": []}, {"type": "text", "text": "They met."}]),
    ],
)
def test_other_servers_forms_of_a_finished_answer_are_read(response):
    with serve_script(lambda _: response) as (address, _):
        engine = OpenAIEngine("served", Model(id="m", engine="openai", base_url=address))
        answer = next(engine.generate([Request([{"role": "user", "content": "Minutes?"}], 9)]))[0]
    assert (answer.text, answer.finish_reason) == ("They met.", "stop")


@pytest.mark.parametrize(("ending", "is_retried"), [("content_filter", False), ("length", False), ("stop", True)])
def test_plan_promises_to_ask_again_for_an_empty_part_only_if_run_does(built, ending, is_retried):
    built.edit_meeting("design", "test", source="A: We go on and on.\n" * 200 + "B: FILTERED words.")
    with serve_script(lambda prompt: completion("", ending) if "FILTERED" in prompt else "Met.") as (address, requests):
        built.add_served(address, stated='generation = { long_meetings = "merge" }')
        texts(built)
        reason = Planner(built.workspace).state(Partition("predictions", API)).reason
        requests.clear()
        texts(built)
    assert ("asks again" in reason, bool(requests)) == (is_retried, is_retried)


def test_azure_gets_only_schemas_that_it_takes(built):
    built.add_external(lambda _: " ".join(f"Fact number {n} holds." for n in range(140)))
    built.edit('method = "lexicon"', 'method = "llm"\nmodel = "api"')
    built.append('[judge]\nmodel = "api"\nsystems = ["external_*"]\nfacts_per_call = 200')
    with serve_script(lambda p: {"delete": []} if '"delete"' in p else literal_judge(p)) as (address, requests):
        built.add_served(address, stated='api_style = "openai"')
        built.build(until="pruned_transcripts")
        built.build(until="judge_scores")
    schemas = [request["response_format"]["json_schema"]["schema"] for request in requests]
    assert not re.search("pattern|minItems|maxItems|minimum|maximum", json.dumps(schemas))
    assert max(len(schema["properties"]) for schema in schemas) == 100


def test_a_judge_that_fails_its_probes_is_asked_nothing_else_until_the_user_says_so(built):
    def agreeing(prompt):
        answer = literal_judge(prompt)
        return answer if "facts" in answer or "What kind" in prompt else dict.fromkeys(answer, "yes")

    built.append('[judge]\nmodel = "api"\nsystems = ["tiny_*"]')
    with serve_script(agreeing) as (address, requests):
        built.append(f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"')
        built.build(until="judge_probes")
        requests.clear()
        with pytest.raises(RunFailedError, match="even_if_unreliable = true") as stopped:
            built.open().run(skip_checks=True)
        assert (requests, stopped.value.result.report.exists()) == ([], True)
        assert "failed its probes" in built.to_do()[f"judge_scores/{BALANCED}"][1]
        built.edit("[judge]", "[judge]\neven_if_unreliable = true")
        assert f"judge_scores/{BALANCED}" in built.build()


def test_a_judge_that_writes_no_json_is_stopped_with_that_reason(built):
    built.append('[judge]\nmodel = "api"\nsystems = ["tiny_*"]')
    with serve_script(lambda _: "They all hold.") as (address, _):
        built.append(f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"')
        built.build(until="judge_probes")
    assert "server enforces response_format" in built.to_do()[f"judge_scores/{BALANCED}"][1]
