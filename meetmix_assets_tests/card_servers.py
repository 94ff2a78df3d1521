"""Follows a model card's commands on a real llama-server or Ollama, and sees which tokens the server read.

Ollama may call out, so this module starts itself again where only loopback exists. The card's ports are free there too.
"""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from array import array
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
import requests

SERVERS = ["llama.cpp", "Ollama"]
_LLAMA_SERVER, _OLLAMA = "http://127.0.0.1:8000", "http://127.0.0.1:11434"


class Served(NamedTuple):
    minutes: str
    said: str
    """The client's warnings or its error."""
    tokens: list[int] | None


def require_servers():
    if not (all(map(shutil.which, ("ollama", "llama-server", "unshare", "ip"))) and os.environ.get("LLAMA_CPP")):
        pytest.skip("it needs ollama, llama-server, unshare and ip on the PATH, and llama.cpp's sources in LLAMA_CPP")


def commands(folder, heading):
    card = (folder / "README.md").read_text()
    return re.search(rf"^### {heading}\n.*?```sh\n(.*?)\n```", card, re.S | re.M)[1].splitlines()


def follow_card(folder, server, transcripts, in_modelfile=""):
    require_servers()
    with tempfile.TemporaryDirectory() as home:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "HOME": home, "OLLAMA_HOST": _OLLAMA, "no_proxy": "127.0.0.1"}
        done = subprocess.run(
            ["unshare", "--map-root-user", "--net", sys.executable, "-P", __file__],
            input=json.dumps([server, transcripts, in_modelfile]),
            cwd=folder,
            env=environment,
            text=True,
            capture_output=True,
        )
    assert done.returncode == 0, done.stderr
    return [Served(*answer) for answer in json.loads(done.stdout)]


def _run(command):
    subprocess.run(command, shell=True, check=True, stdout=sys.stderr)


@contextmanager
def _started(command, url):
    with subprocess.Popen(f"exec {command}", shell=True, stdout=sys.stderr) as server:
        try:
            while True:
                assert server.poll() is None
                with suppress(requests.ConnectionError):
                    if requests.get(url, timeout=60).ok:
                        break
                time.sleep(0.1)
            yield
        finally:
            server.terminate()


def _post(url, **body):
    response = requests.post(url, json=body, timeout=600)
    assert response.ok, response.text
    return response.json()


def _ask(command, transcript, tokens_read):
    Path("transcript.txt").write_text(transcript)
    done = subprocess.run(command, shell=True, text=True, capture_output=True)
    return done.stdout.strip(), done.stderr, None if done.returncode else tokens_read(transcript)


def _with_llama_server(transcripts, _):
    start, ask = commands(Path(), "llama.cpp")

    def tokens_read(_):
        """A slot's file has three numbers, and then the tokens of the prompt and of the answer."""
        _post(f"{_LLAMA_SERVER}/slots/0?action=save", filename="slot")
        with (Path.home() / "slot").open("rb") as file:
            held = array("i", file.read(4 * array("i", file.read(12))[2]))
        [slot] = requests.get(f"{_LLAMA_SERVER}/slots", timeout=60).json()
        return list(held[: len(held) + 1 - slot["next_token"][0]["n_decoded"]])

    with _started(f'{start} --offline --threads 1 --slot-save-path "$HOME"', f"{_LLAMA_SERVER}/health"):
        return [_ask(ask, transcript, tokens_read) for transcript in transcripts]


def _with_ollama(transcripts, in_modelfile):
    create, ask = commands(Path(), "Ollama")
    client = runpy.run_path("client/minutes.py")["Client"]()
    end = json.loads(re.search(r"^PARAMETER stop (.*)", Path("Modelfile").read_text(), re.M)[1])

    def tokens_read(transcript):
        """A raw request returns only the count, which the client checks. Any other returns the tokens, without BOS."""
        about = _post(f"{_OLLAMA}/api/show", model="minutes")["model_info"]
        bos = [about["tokenizer.ggml.bos_token_id"]] if about["tokenizer.ggml.add_bos_token"] else []
        # The end of turn keeps the answer from merging with the prompt's last token.
        text = client.prompt_text(transcript, bool(bos)) + end
        same = {"model": "minutes", "template": "{{ .Prompt }}", "stream": False, "options": {"num_predict": 1}}
        answer = _post(f"{_OLLAMA}/api/generate", prompt=text, **same)
        return [*bos, *answer["context"]][: answer["prompt_eval_count"] - 1]

    written = Path("Modelfile").read_text()
    with _started("ollama serve", _OLLAMA):
        Path("Modelfile").write_text(f"{written}PARAMETER num_thread 1\n{in_modelfile}\n")
        _run(create)
        Path("Modelfile").write_text(written)
        # Ollama reads the Modelfile's template as the same prompt, whatever quotes and braces that has.
        template = _post(f"{_OLLAMA}/api/show", model="minutes")["template"]
        rendered = _post(
            f"{_OLLAMA}/api/generate", model="minutes", prompt="x", template=template, _debug_render_only=True
        )
        assert rendered["_debug_info"]["rendered_template"].endswith(client.prompt_text("x", without_bos=True))
        return [_ask(ask, transcript, tokens_read) for transcript in transcripts]


if __name__ == "__main__":
    _server, *_arguments = json.load(sys.stdin)
    _run("ip link set lo up")
    if not Path("minutes.gguf").exists():
        _run(*commands(Path(), "GGUF"))
    print(json.dumps({"llama.cpp": _with_llama_server, "Ollama": _with_ollama}[_server](*_arguments)))
