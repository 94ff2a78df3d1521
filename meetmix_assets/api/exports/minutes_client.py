"""Asks a server for the minutes of a transcript, with the prompt and the decoding that were scored.

It writes the whole prompt itself, so no server's chat template takes part. MeetMix copies this file into each export.
It needs the two JSON files beside it and the package `tokenizers`, and not MeetMix.
"""

import argparse
import json
import re
import sys
import warnings
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from tokenizers import Tokenizer

SETTINGS_FILE, TOKENIZER_FILE = "settings.json", "marked_tokenizer.json"
SERVED_NAME, PORT, OLLAMA_PORT = "minutes", 8000, 11434

# The tokenizer takes a control token for one only after this mark, so one that a transcript spells out stays text.
_MARK = "\ufdd0"
_RESERVED = re.compile("[\ufdd0\ufdd1]")
_CAPTION_TIMES = re.compile(r"^[\d:.,]{5,12} --> [\d:.,]{5,12}", re.MULTILINE)


class Client:
    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        self._settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._model_ids = dict(self._settings["model_ids"])

    def prompt_tokens(self, transcript: str) -> list[int]:
        if not transcript.strip():
            raise ValueError("The transcript is empty.")
        if _CAPTION_TIMES.search(transcript):
            raise ValueError("The transcript is a caption file. Rewrite it with a 'Speaker: text' turn on each line.")
        ids = self._tokenizer.encode(self._marked_prompt(transcript), add_special_tokens=False).ids
        if len(ids) > self._settings["window"]:
            raise ValueError(
                f"The prompt has {len(ids):,} tokens, and the model was scored on up to {self._settings['window']:,}. "
                "Summarise the meeting in parts, as the model card says under 'Long meetings'."
            )
        return [self._model_ids.get(token, token) for token in ids]

    def ask(self, transcript: str, url: str = f"http://127.0.0.1:{PORT}") -> str:
        """Return the minutes from vLLM or llama-server, which take the prompt as token ids."""
        tokens = self.prompt_tokens(transcript)
        request = {"prompt": tokens, "temperature": 0, "max_tokens": self._settings["max_new_tokens"]}
        answer = _post(url, "v1/completions", request | {"stop_token_ids": [self._settings["end_of_turn"]]})
        [choice] = answer["choices"]
        return self._checked(choice["text"], len(tokens), answer["usage"]["prompt_tokens"], choice["finish_reason"])

    def ask_ollama(self, transcript: str, url: str = f"http://127.0.0.1:{OLLAMA_PORT}") -> str:
        """Return the minutes from Ollama, which takes only text. The decoding is in its Modelfile."""
        tokens = self.prompt_tokens(transcript)
        adds_bos = _post(url, "api/show", {})["model_info"].get("tokenizer.ggml.add_bos_token", False)
        request = {"prompt": self.prompt_text(transcript, adds_bos), "raw": True, "truncate": False, "shift": False}
        answer = _post(url, "api/generate", request | {"stream": False})
        return self._checked(answer["response"], len(tokens), answer["prompt_eval_count"], answer["done_reason"])

    def prompt_text(self, transcript: str, without_bos: bool) -> str:
        """Return the prompt for a server that tokenises it, and that may add the token which begins a text.

        Such a server would obey a control token that the transcript spells out, so a space is put into it.
        """
        added = (token.content for token in self._tokenizer.get_added_tokens_decoder().values())
        controls = sorted((token[1:] for token in added if token.startswith(_MARK)), key=len, reverse=True)
        pattern = f"({_MARK})?({'|'.join(map(re.escape, controls))})"
        marked = self._marked_prompt(transcript)
        if without_bos:
            marked = marked.removeprefix(_MARK + self._settings["bos"])
        return re.sub(pattern, lambda found: found[2] if found[1] else f"{found[2][0]} {found[2][1:]}", marked)

    def _marked_prompt(self, transcript: str) -> str:
        return str(self._settings["prompt"]).replace("{transcript}", _RESERVED.sub("", transcript.strip()))

    def _checked(self, minutes: str, scored_tokens: int, served_tokens: int, finish_reason: str) -> str:
        for start, end in self._settings["thinking_tags"]:  # The scored minutes had no thinking either.
            minutes = minutes.rpartition(end)[2].strip()
            minutes = "" if minutes.startswith(start) else minutes
        if served_tokens != scored_tokens:
            said = f"The server read the prompt as {served_tokens:,} tokens, and MeetMix reads it as {scored_tokens:,}."
            warnings.warn(f"{said} The card's scores may not hold for these minutes.", stacklevel=3)
        if finish_reason == "length":
            warnings.warn("The minutes were cut at their limit of tokens.", stacklevel=3)
        if not minutes:
            warnings.warn("The model wrote no minutes.", stacklevel=3)
        return minutes


def _post(server: str, route: str, request: dict[str, Any]) -> Any:
    url = f"{server.rstrip('/').removesuffix('/v1')}/{route}"
    body = json.dumps({"model": SERVED_NAME} | request).encode()
    # A proxy that the environment names would be sent the meeting.
    opener = build_opener(ProxyHandler({}))
    try:
        with opener.open(Request(url, body, {"Content-Type": "application/json"})) as response:
            return json.load(response)
    except HTTPError as error:
        raise OSError(f"{url} answered {error.code}: {error.read().decode(errors='replace')}") from error
    except OSError as error:
        raise OSError(f"{url} did not answer: {error}. Is the server running?") from error


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the minutes of a transcript.")
    parser.add_argument("transcript", type=Path, help="a UTF-8 file with a 'Speaker: text' turn on each line")
    parser.add_argument("--ollama", action="store_true", help="the server is Ollama, and not vLLM or llama-server")
    parser.add_argument("--url", help=f"by default http://127.0.0.1:{PORT}, or port {OLLAMA_PORT} for Ollama")
    given, client = parser.parse_args(), Client()
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    ask = client.ask_ollama if given.ollama else client.ask
    try:
        transcript = given.transcript.read_text(encoding="utf-8-sig")
        print(ask(transcript, given.url) if given.url else ask(transcript))
    except UnicodeDecodeError:
        sys.exit(f"{given.transcript} is not UTF-8 text. Save it in that encoding.")
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
