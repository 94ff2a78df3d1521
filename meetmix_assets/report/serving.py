"""The model card's commands for serving an export with the prompt and decoding that were scored."""

import json
import shlex

from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.study.frozen import PROMPT_FILE
from meetmix_assets.study.settings import VLLM_LORA_RANKS

MODELFILE, _GGUF = "Modelfile", "minutes.gguf"

_REQUEST = """```python
from pathlib import Path

from openai import OpenAI

transcript = Path("transcript.txt").read_text(encoding="utf-8").strip()
prompt = Path("{prompt_file}").read_text(encoding="utf-8").replace("{{transcript}}", transcript)
answer = OpenAI(base_url="http://127.0.0.1:8000/v1", api_key="none").chat.completions.create(
    model="minutes",
    messages=[{{"role": "user", "content": prompt}}],
    temperature=0,
    max_tokens={new_tokens},
    extra_body={{"repetition_penalty": 1.0, "chat_template_kwargs": {{"enable_thinking": False}}}},
)
print(answer.choices[0].message.content)
```"""
_OLLAMA = f"""```sh
python "$LLAMA_CPP/convert_hf_to_gguf.py" . --outfile {_GGUF} --outtype f16
ollama create minutes --file {MODELFILE}
ollama run --nowordwrap minutes "$(cat transcript.txt)"
```"""


def serving_commands(base: ModelSource, is_merged: bool, rank: int, window: int, new_tokens: int) -> list[str]:
    """Return the card's paragraphs."""
    if is_merged:
        served = [".", "--served-model-name", "minutes"]
    else:
        served = [base.location, *([] if base.is_folder else ["--revision", str(base.revision)]), "--tokenizer", "."]
        most = next((allowed for allowed in VLLM_LORA_RANKS if allowed >= rank), rank)
        served += ["--enable-lora", "--max-lora-rank", str(most), "--lora-modules", "minutes=."]
    command = shlex.join(["vllm", "serve", *served, "--host", "127.0.0.1", "--max-model-len", str(window + new_tokens)])
    ollama = [
        "With Ollama, where `LLAMA_CPP` is a checkout of llama.cpp. Use its converter: Ollama's own splits some "
        f"models' text into other tokens, which changes the minutes. `{MODELFILE}` holds the prompt and the decoding, "
        "so give it the transcript alone.",
        _OLLAMA,
    ]
    return [
        "Run these in this folder. With vLLM:",
        f"```sh\nVLLM_NO_USAGE_STATS=1 {command}\n```",
        _REQUEST.format(prompt_file=PROMPT_FILE, new_tokens=new_tokens),
        *(ollama if is_merged else ["For Ollama, export it again with `--merge`, whose card has the commands."]),
    ]


def ollama_modelfile(asked: str, stop: str, window: int, new_tokens: int) -> str:
    """`asked` is the whole prompt as the model reads it, with `{transcript}` in it."""
    before, _, after = asked.partition("{transcript}")
    settings = {"temperature": 0, "repeat_penalty": 1, "num_predict": new_tokens, "num_ctx": window + new_tokens}
    lines = [
        f"FROM {_GGUF}",
        f'TEMPLATE """{_as_text(before)}{{{{ .Prompt }}}}{_as_text(after)}"""',
        f"PARAMETER stop {json.dumps(stop, ensure_ascii=False)}",
        *(f"PARAMETER {name} {value}" for name, value in settings.items()),
    ]
    return "\n".join(lines) + "\n"


def _as_text(text: str) -> str:
    """Keep a prompt's braces from being run as a Go template, and its quotes from ending the template."""
    return "".join({"{": "{{ `{` }}", '"': "{{ printf `%c` 34 }}"}.get(character, character) for character in text)
