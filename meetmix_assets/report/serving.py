"""The model card's commands for serving an export with the prompt and decoding that were scored."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.vllm_process import ENVIRONMENT, SCORED_FORMATS, skipped_layers
from meetmix_assets.study.settings import VLLM_LORA_RANKS

CLIENT, MODELFILE = "client/minutes.py", "Modelfile"

_GGUF = "minutes.gguf"
_ASK = f"python {CLIENT} transcript.txt"
_ADDRESS = ["--host", "127.0.0.1", "--port", "8000"]
_VLLM_VARIABLES = " ".join(
    f"{name}={ENVIRONMENT[name]}" for name in ("VLLM_NO_USAGE_STATS", "VLLM_USE_FLASHINFER_SAMPLER")
)


@dataclass(frozen=True)
class Serving:
    base: ModelSource
    is_merged: bool
    rank: int
    window: int
    new_tokens: int
    end_of_turn: int
    vllm_dtype: str | None = None
    """The dtype in which vLLM wrote the scored minutes, if it did."""
    targets: Sequence[str] = ()

    def paragraphs(self) -> list[str]:
        if not self.is_merged and (skipped := skipped_layers(self.targets)):
            return [f"vLLM would leave out its LoRA on {skipped}. For any server, export it again with `--merge`."]
        return [
            "Run these in this folder, and each server in a terminal of its own.",
            f"`{CLIENT}` writes the prompt as it was scored, so that no server's chat template changes it. It refuses "
            f"a prompt of over {self.window:,} tokens, and warns if the server counts them otherwise, or if the "
            f"minutes are cut at their limit of {self.new_tokens:,} tokens. Pass `--url` for a server at another "
            "address. It needs only its folder and the package `tokenizers`. A program can use its class `Client`.",
            "### vLLM",
            _shell(f"{_VLLM_VARIABLES} {self._vllm()}", _ASK),
            *(self._from_gguf() if self.is_merged else ["For llama.cpp or Ollama, export it again with `--merge`."]),
        ]

    def modelfile(self, asked: str, stop: str) -> str:
        """`asked` is the whole prompt as the model reads it, with `{transcript}` in it."""
        before, _, after = asked.partition("{transcript}")
        settings = {"temperature": 0, "repeat_penalty": 1, "num_predict": self.new_tokens, "num_ctx": self._length}
        lines = [
            f"FROM {_GGUF}",
            # The client's requests bypass this. Without it, `ollama run` would never give the instruction.
            f'TEMPLATE """{_as_text(before)}{{{{ .Prompt }}}}{_as_text(after)}"""',
            f"PARAMETER stop {json.dumps(stop, ensure_ascii=False)}",
            *(f"PARAMETER {name} {value}" for name, value in settings.items()),
        ]
        return "\n".join(lines) + "\n"

    @property
    def _length(self) -> int:
        return self.window + self.new_tokens

    def _vllm(self) -> str:
        if self.is_merged:
            served = [".", "--served-model-name", "minutes"]
        else:
            revision = [] if self.base.is_folder else ["--revision", str(self.base.revision)]
            most = next((allowed for allowed in VLLM_LORA_RANKS if allowed >= self.rank), self.rank)
            served = [self.base.location, *revision, "--tokenizer", "."]
            served += ["--enable-lora", "--max-lora-rank", str(most), "--lora-modules", "minutes=."]
        settings = {**SCORED_FORMATS, "dtype": self.vllm_dtype, "max_model_len": str(self._length)}
        flags = [word for name, value in settings.items() if value for word in (f"--{name.replace('_', '-')}", value)]
        # A model that reads only text ignores the last flag.
        return shlex.join(["vllm", "serve", *served, *_ADDRESS, *flags, "--language-model-only"])

    def _from_gguf(self) -> list[str]:
        server = ["llama-server", "--model", _GGUF, *_ADDRESS, "--parallel", "1", "--ctx-size", str(self._length)]
        # The GGUF may hold the publisher's penalty, and another end of turn than the chat template's.
        server += ["--repeat-penalty", "1", "--override-kv", f"tokenizer.ggml.eot_token_id=int:{self.end_of_turn}"]
        return [
            "### GGUF",
            "llama.cpp and Ollama need this file. `LLAMA_CPP` is a checkout of llama.cpp. Use its converter: Ollama's "
            "own splits some models' text into other tokens, which changes the minutes.",
            _shell(f'python "$LLAMA_CPP/convert_hf_to_gguf.py" . --outfile {_GGUF} --outtype f16'),
            "### llama.cpp",
            _shell(shlex.join(server), _ASK),
            "### Ollama",
            _shell(f"ollama create minutes --file {MODELFILE}", f"{_ASK} --ollama"),
            "The client calls `/api/generate` with `raw: true`, `truncate: false` and `shift: false`. Do not use "
            "`ollama run` or the chat API: they cut a long prompt from its start, and for many models they ignore the "
            f"template in `{MODELFILE}`. Either drops the instruction, with no error.",
            "Ollama takes only text, so its tokens can differ from the scored ones. They do if a transcript "
            "spells out a control token, such as `</s>`, into which the client puts a space so that it stays text. "
            "They can if Ollama splits text otherwise than this model's tokenizer, as with a SentencePiece vocabulary "
            "that has no `tokenizer.model`. If the client warns of that, use llama.cpp or vLLM.",
        ]


def _shell(*commands: str) -> str:
    return "\n".join(["```sh", *commands, "```"])


def _as_text(text: str) -> str:
    """Keep a prompt's braces from being run as a Go template, and its quotes from ending the template."""
    return "".join({"{": "{{ `{` }}", '"': "{{ printf `%c` 34 }}"}.get(character, character) for character in text)
