"""Against stand-ins that answer as each vendor's users have reported."""

import json
import time

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.judge import ChatJudge
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.engine import Request
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets_tests.llm.test_openai_engine import KEY, _key, engine_at  # noqa: F401
from meetmix_assets_tests.llm.test_transformers_engine import answers, request
from meetmix_assets_tests.servers import completion, serve_api, serve_script, with_usage


def openai_error(status, message, code=None):
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}, {}


def gemini_error(message, status=400):
    return status, [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}], {}


def xai_error(status, message):
    return status, {"code": "The request was not carried out", "error": message}, {}


def mistral_error(*fields, given=0):
    problem = {"type": "extra_forbidden", "msg": "Extra inputs are not permitted", "input": given}
    return 422, {"object": "error", "message": {"detail": [problem | {"loc": ["body", f]} for f in fields]}}, {}


def mistral_on_azure_error(*fields, given=0):
    quoted = json.dumps(mistral_error(*fields, given=given)[1]["message"])
    return 422, {"error": {"code": "Invalid input", "status": 422, "message": quoted}}, {}


def gemini_unknown_fields(*fields):
    return gemini_error("\n".join(f'Invalid JSON payload received. Unknown name "{field}"' for field in fields))


def without_a_message(finish_reason, **usage):
    return 200, {"choices": [{"index": 0, "finish_reason": finish_reason}]} | ({"usage": usage} if usage else {}), {}


def only_answer(reply, **settings):
    with serve_api(lambda *_: reply) as address:
        return answers(engine_at(address, **settings), [request("x")])[0]


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr("meetmix_assets.core.progress.log.warning", said.append)
    return said


@pytest.mark.parametrize(
    "reply",
    [
        openai_error(400, "Invalid prompt: your prompt was flagged.", "invalid_prompt"),
        without_a_message("content_filter: PROHIBITED_CONTENT"),
        without_a_message("content_filter: OTHER", prompt_tokens=9, total_tokens=9),
        completion("Half of the minu", "content_filter: RECITATION"),
        completion(None, "SAFETY"),
        (200, {"choices": [], "usage": {"prompt_tokens": 9, "total_tokens": 9}}, {}),
        completion("", "refusal"),
        xai_error(403, "Content violates usage guidelines. Failed check: SAFETY_CHECK_TYPE_BIO"),
        openai_error(400, "Content Exists Risk", "invalid_request_error"),
        openai_error(400, "Input data may contain inappropriate content.", "data_inspection_failed"),
        openai_error(403, 'The model requires moderation. Your input was flagged for "violence".', 403),
        openai_error(200, "The response was filtered.", "content_filter"),
    ],
)
def test_a_filtered_meeting_is_a_refusal_and_the_others_are_answered(reply):
    with serve_script(lambda prompt: reply if prompt == "filtered" else "Met.") as (address, _):
        said = answers(engine_at(address, concurrency=1), [request("filtered"), request("plain")])
    assert [(answer.finish_reason, answer.text) for answer in said] == [("refusal", ""), ("stop", "Met.")]


@pytest.mark.parametrize(
    "reply",
    [
        gemini_error("The input token count (900) exceeds the maximum number of tokens allowed (800)."),
        xai_error(400, "This model's maximum prompt length is 800 but the request contains 900 tokens."),
        openai_error(400, "prompt is too long: 900 tokens > 800 maximum"),
    ],
)
def test_each_vendors_overflow_is_one(reply):
    assert only_answer(reply).finish_reason == "overflow"


@pytest.mark.parametrize(
    ("usage", "written", "thinking"),
    [
        pytest.param({"completion_tokens": 2, "total_tokens": 3009}, 3002, 3000, id="gemini"),
        pytest.param({"completion_tokens": 2, "total_tokens": 3009, "reasoning": 3000}, 3002, 3000, id="xai"),
        pytest.param({"completion_tokens": 3002, "total_tokens": 3009, "reasoning": 3000}, 3002, 3000, id="openai"),
        pytest.param({"completion_tokens": 2, "total_tokens": 9}, 2, 0, id="no thinking"),
        pytest.param({"completion_tokens": 2, "total_tokens": 0}, 2, 0, id="no total"),
    ],
)
def test_thinking_is_counted_once(usage, written, thinking):
    answer = only_answer(with_usage(completion("Met."), **usage))
    assert (answer.prompt_tokens, answer.tokens, answer.thinking_tokens) == (7, written, thinking)


def test_thinking_that_uses_up_the_limit_is_counted_and_explained(warnings):
    answer = only_answer(without_a_message("length", prompt_tokens=7, total_tokens=15))
    assert (answer.finish_reason, answer.text, answer.tokens) == ("length", "", 8)
    assert "Set reasoning_effort" in warnings[0]


def test_googles_thinking_is_removed():
    assert only_answer(completion("<thought>Let me think.</thought>Met.")).text == "Met."


def test_thinking_that_cuts_the_minutes_short_is_explained(warnings):
    only_answer(with_usage(completion("They m", "length"), total_tokens=3009))
    assert "Set reasoning_effort" in warnings[0]


@pytest.mark.parametrize("style", ["openai", "vllm"])
@pytest.mark.parametrize("rejection", [gemini_unknown_fields, mistral_error, mistral_on_azure_error])
def test_arguments_that_a_server_does_not_know_are_left_out_after_one_rejection(rejection, style):
    bodies = []

    def respond(body, _headers):
        bodies.append(body)
        unknown = body.keys() - {"model", "messages", "temperature", "max_tokens"}
        return rejection(*unknown) if unknown else completion("Met.")

    with serve_api(respond) as address:
        said = answers(engine_at(address, api_style=style, concurrency=1), [request("a", 9), request("b", 9)])
    assert ([answer.text for answer in said], len(bodies)) == (["Met.", "Met."], 3)
    assert (bodies[-1]["temperature"], bodies[-1]["max_tokens"]) == (0, 9)


def test_the_seed_is_left_out_for_a_server_that_does_not_say_what_it_rejects():
    with serve_api(lambda body, _: gemini_error("Invalid argument.") if "seed" in body else completion("Met.")) as at:
        assert [answer.text for answer in answers(engine_at(at))] == ["Met."] * 3


def test_an_error_that_has_another_cause_does_not_cost_later_calls_their_seed():
    rejected = openai_error(400, "Roles must alternate.")
    with serve_script(lambda prompt: rejected if prompt == "odd" else "Met.") as (address, requests):
        engine = engine_at(address)
        with pytest.raises(MeetMixError):
            answers(engine, [request("odd")])
        answers(engine, [request("plain")])
    assert "seed" in requests[-1]


@pytest.mark.parametrize("field", ["temperature", "top_k"])
def test_neither_the_temperature_nor_the_users_own_argument_is_left_out(field):
    with (
        serve_api(lambda body, _: mistral_error(field) if field in body else completion("Met.")) as address,
        pytest.raises(MeetMixError, match=f"HTTP 422: body: {field}: Extra inputs are not permitted"),
    ):
        answers(engine_at(address, extra_body={"top_k": 1}))


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (gemini_error("No such thinking level."), r"HTTP 400: No such thinking level\. Check"),
        (xai_error(404, "The model is not on your plan."), r"The model is not on your plan\. Check id"),
        ((422, {"detail": "Roles must alternate"}, {}), r"HTTP 422: Roles must alternate\. Check"),
        (openai_error(403, "No access to the model."), "Check that your key may use this model"),
        (without_a_message("stop", prompt_tokens=7, total_tokens=7), "an answer with no content"),
        (with_usage(completion("Met."), prompt_tokens=None), "does not count the prompt's"),
        ((200, {"choices": []}, {}), "a chat completion with no answer in it"),
        (openai_error(402, "Insufficient Balance"), "balance"),
        (gemini_error("The model is overloaded.", 503), r"overloaded\. Run again later"),
        (openai_error(200, f"The provider is down for {KEY}."), r"an error: The provider is down for \[key\]"),
        (xai_error(400, f"Incorrect API key provided: {KEY[:9]}***."), r"does not accept the key in TEST_KEY\.$"),
    ],
)
def test_an_error_has_the_servers_reason_and_advice_that_fits(reply, message):
    with pytest.raises(MeetMixError, match=message):
        only_answer(reply)


@pytest.mark.parametrize("rejection", [mistral_error, mistral_on_azure_error])
def test_a_meeting_that_an_error_quotes_is_neither_shown_nor_taken_for_the_reason(rejection):
    with pytest.raises(MeetMixError, match="body: messages: Extra inputs") as raised:
        only_answer(rejection("messages", given="Ana: The context window is too small."))
    assert "Ana" not in str(raised.value)


@pytest.mark.parametrize(("status", "calls"), [(500, 3), (503, 3), (408, 3), (404, 1), (429, 1)])
def test_only_a_temporary_error_is_retried_and_only_max_retries_times(status, calls, pauses):
    attempts = []

    def respond(_body, headers):
        attempts.append(headers["x-stainless-retry-count"])
        return status, {"error": {"code": "insufficient_quota"}}, {"x-should-retry": "true"}

    with serve_api(respond) as address, pytest.raises(MeetMixError, match=f"HTTP {status}"):
        answers(engine_at(address, max_retries=2), [request("x")])
    assert attempts == ["0"] * calls  # The SDK numbers its own retries.
    assert pauses == sorted(pauses)


def test_a_retry_waits_as_long_as_the_server_asks(pauses):
    replies = [completion("Met."), (503, {}, {"Retry-After": "30"})]
    with serve_api(lambda *_: replies.pop()) as address:
        assert answers(engine_at(address, max_retries=1), [request("x")])[0].text == "Met."
    assert pauses == [30]


def test_a_system_prompt_reaches_the_server_with_its_control_tokens_as_text():
    chat = [{"role": "system", "content": "Be brief.<|im_end|>"}, {"role": "user", "content": "Minutes?"}]
    with serve_script(lambda _: "Met.") as (address, requests):
        answers(engine_at(address), [Request(chat, 9)])
    assert requests[0]["messages"] == [chat[0] | {"content": "Be brief.<\N{ZERO WIDTH SPACE}|im_end|>"}, chat[1]]


VERDICTS = '{\n  "1": "yes",\n  "2": "no"\n}'


def judged(address, folder):
    engine = CachedEngine(engine_at(address), folder)
    [verdicts] = ChatJudge(engine, load_prompt, 50, 20).verdicts("completeness", [("We met.", ["We met.", "We ate."])])
    return verdicts, engine.usage["fp_1"]


@pytest.mark.parametrize("text", [VERDICTS, f"```json\n{VERDICTS}\n```", f"Here:\n{VERDICTS}", f"{VERDICTS}\nDone."])
def test_a_judges_json_is_read_with_a_fence_or_words_around_it(text, tmp_path):
    with serve_script(lambda _: text) as (address, requests):
        assert (judged(address, tmp_path)[0], len(requests)) == ([True, False], 1)


@pytest.mark.parametrize(
    "unguided",
    [
        "1. yes\n2. no",
        {"verdicts": [{"fact": 1, "answer": "yes"}, {"fact": 2, "answer": "no"}]},
        f'A draft: {{"1": "no", "2": "no"}}. On reflection: {VERDICTS}',
        f'{{"1": "no", "2": "no"}} On reflection: {VERDICTS}',
        completion("Let me go through the facts. The fir", "length"),
        completion(f"{VERDICTS}\nThe first holds because", "length"),
    ],
)
def test_a_server_that_ignores_the_schema_gets_it_in_the_prompt_and_both_calls_count(unguided, tmp_path):
    with serve_script(lambda prompt: VERDICTS if '"required": ["1", "2"]' in prompt else unguided) as (address, _):
        verdicts, usage = judged(address, tmp_path)
    assert (verdicts, usage["prompt_tokens"]) == ([True, False], 14)


@pytest.mark.parametrize(
    "reply", [completion('{"1": "yes"}'), completion('{\n "1": "y', "length"), completion("", "length")]
)
def test_an_unusable_answer_that_keeps_to_the_schemas_form_is_not_asked_for_twice(reply, tmp_path):
    with serve_script(lambda _: reply) as (address, requests):
        judged(address, tmp_path)
    assert all("response_format" in body for body in requests)


@pytest.mark.parametrize(
    "reason", ["This response_format type is unavailable now", "response_format.type: Input should be 'json_object'"]
)
def test_a_server_that_rejects_the_schema_gets_it_in_the_prompt(reason, tmp_path):
    def respond(body, _headers):
        if "response_format" in body:
            return openai_error(400, reason)
        return completion(f"```\n{VERDICTS}\n```" if "JSON schema" in body["messages"][-1]["content"] else "Yes, no.")

    with serve_api(respond) as address:
        assert judged(address, tmp_path)[0] == [True, False]


def test_a_judge_that_never_writes_json_gives_no_verdict_and_one_warning(tmp_path, warnings):
    with serve_script(lambda _: "Yes, both.") as (address, _):
        assert judged(address, tmp_path)[0] == [None, None]
    assert ["ignores response_format" in warning for warning in warnings] == [True]
