"""Loads the tokenizer and the chat template that a model is served with."""

import json
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.hub import ModelSource, explaining_failures

_SETTINGS = "tokenizer_config.json"
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json")
_TEMPLATE, _PROCESSORS_TEMPLATE = "chat_template.jinja", "chat_template.json"


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).exists() for name in _VOCABULARIES)


def load_tokenizer_of(source: ModelSource) -> Any:
    """An adapter's folder can hold a tokenizer, a template, both or neither. The base model gives what it lacks."""
    if source.tokenizer is None:
        return _load(source)
    folder = Path(source.tokenizer.location)
    has_vocabulary = has_tokenizer(folder)
    if has_vocabulary != (folder / _SETTINGS).exists():
        raise MeetMixError(
            f"{folder} has part of a tokenizer, without {_SETTINGS if has_vocabulary else _VOCABULARIES[0]}. Save the "
            "whole tokenizer there with save_pretrained, or remove its files to use the base model's."
        )
    tokenizer = _load(source.tokenizer if has_vocabulary else source)
    tokenizer.chat_template = _template_file(folder) or tokenizer.chat_template or _load(source).chat_template
    return tokenizer


def _load(source: ModelSource) -> Any:
    from transformers import AutoTokenizer

    # vLLM installs mistral-common. With it, a repository's tekken.json would replace its chat template.
    return source.load(AutoTokenizer, mistral_format=False)


def _template_file(folder: Path) -> str | None:
    with explaining_failures(str(folder)):
        if (folder / _TEMPLATE).exists():
            return (folder / _TEMPLATE).read_text(encoding="utf-8")
        if (folder / _PROCESSORS_TEMPLATE).exists():
            template: str | None = json.loads((folder / _PROCESSORS_TEMPLATE).read_bytes()).get("chat_template")
            return template
    return None
