"""The client and the tokenizer that an export holds. Real servers are in test_real_servers.py."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from meetmix_assets.api.export import export_system
from meetmix_assets.api.exports.minutes_client import Client
from meetmix_assets.api.exports.serving import write_serving_files
from meetmix_assets.assets.pins import Pins
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.report.serving import Serving
from meetmix_assets_tests import tiny_models
from meetmix_assets_tests.card_servers import commands
from meetmix_assets_tests.servers import free_port, serve_api
from meetmix_assets_tests.studies import BALANCED, SmallStudy

PROMPT = Prompt('Write "minutes" {of} </s> this:\n{transcript}\nNow.')
PIECES = ["</s>", "<|im_end|>", "[INST]", "<think>", "{transcript}", "\ufdd0", "\ufdd1", " ", "\n", "Ana:", "é", "\\1"]
TRANSCRIPTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).map(str.strip)


def merged_files(folder, template):
    """All of a merged export but its weights. Returns the base model's encoder."""
    for name in ("base", "served"):
        tiny_models.make_tokenizer(template).save_pretrained(folder / name)
    (folder / "base/tokenizer.model").write_bytes(b"pieces")
    encoder = ChatEncoder.load(base := ModelSource(str(folder / "base")))
    write_serving_files(folder / "served", PROMPT, Serving(base, True, 4, 200, 12, encoder.end_of_turn))
    return encoder


@pytest.fixture(scope="module", params=tiny_models.TEMPLATES)
def family(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    return merged_files(folder, request.param), folder / "served"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    merged_files(folder := tmp_path_factory.mktemp("chatml"), "chatml")
    return folder / "served"


@given(transcript=TRANSCRIPTS)
def test_the_client_encodes_any_transcript_as_it_was_scored(family, transcript):
    assume(transcript)
    encoder, folder = family
    assert Client(folder / "client").prompt_tokens(transcript) == encoder.encode_prompt(
        PROMPT.chat(transcript=transcript)
    )


@given(transcript=TRANSCRIPTS)
def test_a_prompt_sent_as_text_has_only_the_templates_control_tokens(family, transcript):
    encoder, folder = family
    controls = encoder.tokenizer.added_tokens_decoder
    text = Client(folder / "client").prompt_text(transcript, without_bos=False)
    read = encoder.tokenizer.encode(text, add_special_tokens=False)
    assert [t for t in read if t in controls] == [t for t in encoder.encode_prompt(PROMPT.chat()) if t in controls]


def test_what_is_added_for_the_converter_changes_no_chat(family):
    encoder, folder = family
    exported, chat = ChatEncoder.load(ModelSource(str(folder))), PROMPT.chat(transcript="Ana: Yes.")
    assert exported.encode_prompt(chat) == encoder.encode_prompt(chat)
    assert exported.encode_reply("Agreed.") == encoder.encode_reply("Agreed.")


def test_a_merged_export_has_the_sentencepiece_model(served):
    assert (served / "tokenizer.model").read_bytes() == b"pieces"


def run_client(folder, transcript, *options, **variables):
    (folder / "transcript.txt").write_bytes(transcript)
    command = [sys.executable, "client/minutes.py", "transcript.txt", *options]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def answering(asked, missing_tokens=0, finish_reason="stop", text=" Agreed."):
    def respond(request, _):
        asked.append(request)
        usage = {"prompt_tokens": len(request["prompt"]) - missing_tokens}
        return 200, {"choices": [{"text": text, "finish_reason": finish_reason}], "usage": usage}, {}

    return serve_api(respond)


def test_a_transcript_saved_on_windows_gives_the_same_request(served):
    with answering(asked := []) as url:
        for saved in (b"Ana: Yes.\nBo: No.", b"\xef\xbb\xbfAna: Yes.\r\nBo: No.\r\n"):
            done = run_client(served, saved, "--url", url)
            assert (done.stdout, done.stderr) == ("Agreed.\n", "")
    assert asked[0] == asked[1]


def test_the_client_removes_thinking_as_scoring_does(served):
    with answering([], text="<think>Hm.</think> Agreed.") as url:
        assert Client(served / "client").ask("Ana: Yes.", url) == "Agreed."


def test_a_meeting_goes_to_no_proxy(served):
    with answering([]) as url, answering(proxied := []) as proxy:
        assert run_client(served, b"Ana: Yes.", "--url", url, http_proxy=proxy, no_proxy="").returncode == 0
    assert not proxied


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        ({"missing_tokens": 1}, "The server read"),
        ({"finish_reason": "length"}, "were cut"),
        ({"text": ""}, "no minutes"),
    ],
)
def test_the_client_warns_of_minutes_that_are_not_as_scored(served, answer, warning):
    with answering([], **answer) as url, pytest.warns(UserWarning, match=warning):
        Client(served / "client").ask("Ana: Yes.", url)


@pytest.mark.parametrize(
    ("transcript", "error"),
    [
        (b" \n", "is empty"),
        ("Ana: Yes.".encode("utf-16"), "is not UTF-8"),
        (b"Ana: Yes. " * 200, "scored on up to 200"),
        (b"WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ana>Yes.", "is a caption file"),
        (b"Ana: Yes.", "Is the server running?"),
    ],
    ids=["empty", "utf-16", "long", "captions", "no server"],
)
def test_the_client_names_the_cause_of_a_failure(served, transcript, error):
    done = run_client(served, transcript, "--url", f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, done.stdout) == (1, "")
    assert error in done.stderr
    assert "Traceback" not in done.stderr


@pytest.fixture(scope="module")
def with_system_prompt(tmp_path_factory, tiny_model):
    study = SmallStudy.create(tmp_path_factory.mktemp("system"), tiny_model)
    (study.folder / "system.txt").write_text("You are the clerk.")
    study.edit("[pruning]", 'system_prompt = "system.txt"\n[pruning]')
    study.build(until="predictions", only=[BALANCED])
    export_system(study.workspace, BALANCED, study.folder / "served")
    return study


def test_the_cards_code_sends_the_system_prompt(with_system_prompt, monkeypatch, capsys):
    folder = with_system_prompt.folder / "served"
    [(transcript, minutes)] = with_system_prompt.sql(
        "SELECT transcript, text FROM meetings JOIN predictions USING (domain, meeting_id) WHERE NOT truncated LIMIT 1"
    )
    monkeypatch.chdir(folder)
    (folder / "transcript.txt").write_text(transcript)
    exec(re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.S)[1], names := {})
    assert capsys.readouterr().out == f"{minutes}\n"
    assert names["inputs"]["input_ids"].tolist() == [Client(folder / "client").prompt_tokens(transcript)]
    assert "You are the clerk." in json.loads((folder / "client/settings.json").read_text())["prompt"]


def test_whoever_can_read_an_exports_card_can_read_its_weights(with_system_prompt):
    assert len({file.stat().st_mode for file in (with_system_prompt.folder / "served").glob("*.*")}) == 1


def test_the_cards_vllm_reads_the_files_that_were_scored(with_system_prompt):
    words = shlex.split(commands(with_system_prompt.folder / "served", "vLLM")[0])
    flags = ("--tokenizer-mode", "--config-format", "--load-format", "--generation-config")
    assert [words[words.index(flag) + 1] for flag in flags] == ["hf", "hf", "hf", "vllm"]


def test_following_the_card_in_a_merged_export_leaves_it_the_same_model(study, tmp_path):
    merged_files(tmp_path, "chatml")
    folder = tmp_path / "served"
    before = Pins(study.workspace.folder, "pin").source(str(folder))
    (folder / "client/__pycache__").mkdir()
    for name in ("transcript.txt", "minutes.gguf", "client/__pycache__/minutes.cpython-311.pyc"):
        (folder / name).write_text("new")
    assert Pins(study.workspace.folder, "pin").source(str(folder)) == before
