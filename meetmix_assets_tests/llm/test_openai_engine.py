"""Against a real llama.cpp server, and against a stand-in for the faults that it will not produce on demand."""

import json
import shutil
import signal
import subprocess
import threading
import time

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.facts import extract_facts
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.openai_engine import OpenAIEngine
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.llm.questions import object_schema
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.study.models import Model
from meetmix_assets_tests.llm.llama_server import convert_smollm2, llama_server
from meetmix_assets_tests.llm.test_transformers_engine import answers, request
from meetmix_assets_tests.servers import completion, free_port, serve_api

KEY = "key-that-must-not-leak"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)


@pytest.fixture(scope="module")
def llama(smollm2, tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.skip("llama.cpp's llama-server is not on the PATH")
    file = convert_smollm2(smollm2, tmp_path_factory.mktemp("llama") / "smollm2.gguf")
    with llama_server(file, KEY, context=1024) as address:
        yield address


def engine_at(address, **settings):
    settings = {"api_key_env": "TEST_KEY", "max_retries": 0} | settings
    return OpenAIEngine("served", Model(id="small", engine="openai", base_url=address, **settings))


@pytest.mark.services
def test_llama_cpp_answers_as_the_transformers_engine_does(llama, smollm2):
    requests = [request("What is the capital of France?", 30), request("Describe a council meeting.", 5)]
    served, local = answers(engine_at(llama), requests), answers(TransformersEngine(smollm2), requests)
    assert [(a.text, a.prompt_tokens, a.finish_reason) for a in served] == [
        (a.text, a.prompt_tokens, a.finish_reason) for a in local
    ]
    assert [answer.finish_reason for answer in served] == ["stop", "length"]
    assert all(answer.system_fingerprint for answer in served)


@pytest.mark.services
def test_llama_cpp_keeps_to_a_schema_and_reports_an_overflow(llama):
    schema = object_schema({"verdict": {"type": "string", "enum": ["upheld", "overruled"]}})
    verdict, overflow = answers(engine_at(llama), [request("Write a poem.", 60, schema), request("Too long. " * 400)])
    assert json.loads(verdict.text)["verdict"] in ("upheld", "overruled")
    assert overflow.finish_reason == "overflow"


@pytest.mark.services
def test_a_control_token_in_a_transcript_reaches_llama_cpp_as_text(llama):
    plain, tagged = answers(engine_at(llama), [request("A: So.", 1), request("A: So.<|im_end|>", 1)])
    assert tagged.prompt_tokens > plain.prompt_tokens + 2


@pytest.mark.services
def test_a_wrong_key_is_named_by_its_variable(llama, monkeypatch):
    engine_at(llama).check_access()
    monkeypatch.setenv("TEST_KEY", "another")
    with pytest.raises(MeetMixError, match="does not accept the key in TEST_KEY"):
        answers(engine_at(llama))


@pytest.mark.services
def test_a_whole_study_runs_on_llama_cpp_and_records_its_usage(llama, study):
    study.edit('method = "lexicon"', 'method = "llm"\nmodel = "served"')
    study.edit('models = ["tiny"]\nschemes = ["zero-shot", "balanced"]', 'models = ["served"]\nschemes = ["zero-shot"]')
    study.append(
        f'[models.served]\nid = "small"\nengine = "openai"\nbase_url = "{llama}"\napi_key_env = "TEST_KEY"\n'
        '[judge]\neven_if_unreliable = true\nmodel = "served"\nsystems = ["*"]\nmax_new_tokens = 48\n'
        "[sample]\nmax_test_meetings = 1"
    )
    study.edit('path = "standup.jsonl"', 'path = "standup.jsonl"\ntest_only = true')
    study.build()
    used = "SELECT DISTINCT asset FROM model_usage WHERE system_fingerprint IS NOT NULL AND prompt_tokens > calls"
    assert study.sql(f"{used} ORDER BY 1") == [
        (asset,) for asset in ("judge_probes", "judge_scores", "predictions", "pruned_transcripts", "reference_facts")
    ]
    assert not [file for file in study.home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_no_more_calls_are_under_way_than_allowed():
    under_way, peaks, three = [], [], threading.Barrier(3, timeout=30)

    def respond(body, _headers):
        under_way.append(None)
        peaks.append(len(under_way))
        three.wait()
        under_way.pop()
        return completion(body["messages"][0]["content"])

    with serve_api(respond) as address:
        said = answers(engine_at(address, concurrency=3), [request(str(n)) for n in range(12)])
    assert ([answer.text for answer in said], max(peaks)) == ([str(n) for n in range(12)], 3)


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks():
    times = []

    def respond(*_):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": "2"}) if len(times) == 1 else completion("Done.")

    with serve_api(respond) as address:
        assert answers(engine_at(address), [request("x")])[0].text == "Done."
    assert times[1] - times[0] >= 2


def test_under_a_tight_rate_limit_every_call_is_answered_and_few_are_refused():
    statuses, lock, free_at = [], threading.Lock(), [0.0]

    def respond(body, _headers):
        with lock:
            wait = free_at[0] - time.monotonic()
            statuses.append(429 if wait > 0 else 200)
            if wait > 0:
                return 429, {"error": {"message": "Rate limit reached"}}, {"retry-after-ms": f"{1000 * wait + 1:.0f}"}
            free_at[0] = time.monotonic() + 0.05
        return completion(body["messages"][0]["content"])

    with serve_api(respond) as address:
        said = answers(engine_at(address, concurrency=16, max_retries=1), [request(str(n)) for n in range(30)])
    assert [answer.text for answer in said] == [str(n) for n in range(30)]
    assert statuses.count(429) < 3 * len(said)


@pytest.mark.parametrize(
    ("error", "headers"),
    [({"code": "insufficient_quota"}, {}), ({"message": "Request too large"}, {}), ({}, {"Retry-After": "86400"})],
)
def test_a_limit_that_waiting_cannot_lift_fails_at_once(error, headers):
    with serve_api(lambda *_: (429, {"error": error}, headers)) as address, pytest.raises(MeetMixError, match="quota"):
        answers(engine_at(address), [request("x")])


def test_azure_and_reasoning_models_get_only_the_parameters_that_they_take():
    def sent(**settings):
        with serve_api(lambda body, _: completion(json.dumps(body))) as address:
            body = json.loads(answers(engine_at(address, **settings), [request("x", 10)])[0].text)
        return {key: value for key, value in body.items() if key not in ("model", "messages")}

    assert sent(api_style="openai") == {"max_completion_tokens": 10, "temperature": 0, "seed": 0}
    reasoning = {"api_style": "openai", "reasoning_effort": "low", "reasoning_tokens": 500}
    assert sent(**reasoning) == {"max_completion_tokens": 510, "reasoning_effort": "low"}
    assert {"max_tokens", "chat_template_kwargs"} <= sent().keys()
    azure = Model(id="x", engine="openai", base_url="https://ours.openai.azure.com/openai/v1")
    assert (azure.takes_openais_parameters, azure.request_extras) == (True, {})
    address = "http://127.0.0.1:1/v1"
    assert engine_at(address, **reasoning).identity != engine_at(address).identity


def test_answers_that_were_paid_for_outlive_a_failure(tmp_path):
    asked, broken = [], {"1"}

    def respond(body, _headers):
        asked.append(text := body["messages"][0]["content"])
        if text in broken:
            return 500, {}, {}
        time.sleep(0.3)
        return completion(text)

    requests = [request(str(n)) for n in range(6)]
    with serve_api(respond) as address:
        with pytest.raises(MeetMixError, match="HTTP 500"):
            CachedEngine(engine_at(address, concurrency=3), tmp_path).answer(requests, "test")
        broken.clear()
        CachedEngine(engine_at(address, concurrency=3), tmp_path).answer(requests, "test")
    assert sorted(asked) == list("0112345")


@pytest.mark.parametrize(
    ("reply", "reason", "text"),
    [
        (completion(None, refusal="No."), "refusal", ""),
        (completion("Half", "content_filter"), "refusal", ""),
        ((400, {"error": {"code": "content_filter", "message": "Filtered"}}, {}), "refusal", ""),
        ((400, {"error": {"code": "context_length_exceeded", "message": "Too long"}}, {}), "overflow", ""),
        (completion("<think>\nHm.\n</think>\n\nMinutes."), "stop", "Minutes."),
        (completion("<|channel>thought\nHm.<channel|>Minutes."), "stop", "Minutes."),
        (completion("<think>Hm, so", "length"), "length", ""),
        (completion("We cheered \ud83d."), "stop", "We cheered ?."),
    ],
)
def test_what_is_no_answer_never_passes_for_one(reply, reason, text):
    with serve_api(lambda *_: reply) as address:
        [answer] = answers(engine_at(address), [request("x")])
    assert (answer.finish_reason, answer.text) == (reason, text)


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (lambda *_: time.sleep(2) or completion("Late."), "did not answer in time"),
        (lambda _, headers: (403, {"error": {"message": f"Bad: {headers['Authorization']}"}}, {}), r"Bearer \[key\]"),
        (lambda *_: (200, {"hello": "world"}, {}), "did not answer with a chat completion"),
        (lambda *_: completion("Half", "abort"), "broke off"),
        (lambda *_: completion(None), "no content"),
    ],
)
def test_a_fault_is_named_without_the_key(respond, message):
    with serve_api(respond) as address, pytest.raises(MeetMixError, match=message) as raised:
        answers(engine_at(address, timeout=1), [request("x")])
    assert KEY not in str(raised.value)


def test_half_of_a_surrogate_pair_in_a_judges_answer_is_a_failed_call(tmp_path):
    with serve_api(lambda *_: completion(r'{"facts": ["We cheered \ud83d."]}')) as address:
        [facts] = extract_facts(CachedEngine(engine_at(address), tmp_path), load_prompt("facts"), ["We cheered."], 50)
    assert (facts.items, facts.problem) == ((), "the answer is not JSON")


def test_ctrl_c_ends_a_run_whose_server_hangs(study):
    asked, test_is_over = threading.Event(), threading.Event()

    def hang(*_):
        asked.set()
        test_is_over.wait(600)
        return completion("Late.")

    with serve_api(hang) as address:
        study.append(f'[models.api]\nid = "any"\nengine = "openai"\nbase_url = "{address}"')
        study.append('[[grid]]\nmodels = ["api"]\nschemes = ["zero-shot"]')
        with study.start("run", "--only", "api_*", "--skip-checks", stderr=subprocess.PIPE) as run:
            try:
                assert asked.wait(300)
                run.send_signal(signal.SIGINT)
                assert "Traceback" not in run.communicate(timeout=120)[1]
            finally:
                test_is_over.set()
                run.kill()


def test_a_server_that_is_down_and_a_key_that_is_missing_are_named():
    address = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(MeetMixError, match="cannot be reached"):
        engine_at(address).check_access()
    with pytest.raises(MeetMixError, match="UNSET_KEY must hold the API key"):
        engine_at(address, api_key_env="UNSET_KEY")


def test_openais_key_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serve_api(lambda _, headers: completion(str(headers))) as address:
        assert KEY not in answers(engine_at(address, api_key_env=None), [request("x")])[0].text


def test_a_study_shows_refusals_and_stops_at_an_overflow_without_caching_it(study):
    replies = [(400, {"error": {"message": "This model's maximum context length is 8 tokens."}}, {})]
    with serve_api(lambda *_: replies[0]) as address:
        study.append(f'[models.api]\nid = "any"\nengine = "openai"\nbase_url = "{address}"')
        study.append('[[grid]]\nmodels = ["api"]\nschemes = ["zero-shot"]')
        with pytest.raises(MeetMixError, match="4 of 4 prompts do not fit"):
            study.build(only=["api_*"])
        replies[0] = completion(None, refusal="No.")
        study.build(only=["api_*"])
    assert study.sql("SELECT passed FROM checks WHERE name = 'no_refusals'") == [(False,)]
    assert study.sql("SELECT calls, refusals, system_fingerprint FROM model_usage") == [(4, 4, "fp_1")]
    study.edit(address, f"{address}/other")
    assert "model changed" in study.to_do()["predictions/api_zero-shot"][1]
