"""What llama.cpp's converter needs, beyond the files that transformers saves, to split text into the same tokens."""

import json
import shutil
from pathlib import Path

from transformers.utils import cached_file

from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource, explaining_failures
from meetmix_assets.llm.prompt import Prompt

_SENTENCEPIECE_FILE, _SENTENCEPIECE_SPACE = "tokenizer.model", "\u2581"


def complete_for_gguf(folder: Path, source: ModelSource, encoder: ChatEncoder, prompt: Prompt) -> None:
    """Amend the tokenizer that is saved in `folder`. The tokens of a chat under transformers stay the same."""
    # Without this file the converter loses the order of the merges, and takes most control tokens for plain text.
    with explaining_failures(source.location):
        options = {"revision": source.revision, "_raise_exceptions_for_missing_entries": False}
        if model := cached_file(source.location, _SENTENCEPIECE_FILE, **options):
            shutil.copyfile(model, folder / _SENTENCEPIECE_FILE)

    files = [folder / "tokenizer.json", folder / "tokenizer_config.json"]
    spec, config = (json.loads(file.read_bytes()) for file in files)
    # With that file, it reads the added tokens only from here, where transformers no longer writes them.
    config["added_tokens_decoder"] = {
        token["id"]: {key: value for key, value in token.items() if key != "id"} for token in spec["added_tokens"]
    }
    # Ollama begins a prompt with BOS if the tokenizer would, even where the chat template does not.
    config["add_bos_token"] = adds_bos(encoder, prompt)
    if not config["add_bos_token"]:
        spec["post_processor"] = None
    # Unless told otherwise, llama.cpp puts a space after every control token, as few SentencePiece tokenizers do.
    pieces = encoder.tokenizer.convert_ids_to_tokens(encoder.encode_prompt(prompt.chat()))
    if 0 < "".join(pieces).count(_SENTENCEPIECE_SPACE) <= encoder.marked(prompt.chat())[0].count(" "):
        config["add_prefix_space"] = False
    for file, content in zip(files, (spec, config), strict=True):
        file.write_text(json.dumps(content, indent=2, ensure_ascii=False), encoding="utf-8")


def adds_bos(encoder: ChatEncoder, prompt: Prompt) -> bool:
    """Whether the exported tokenizer begins a text with BOS: only if both the original and the chat template do."""
    bos = [encoder.tokenizer.bos_token_id]
    return bool(encoder.tokenizer.encode("")[:1] == encoder.encode_prompt(prompt.chat())[:1] == bos)
