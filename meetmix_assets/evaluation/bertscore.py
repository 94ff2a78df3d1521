"""BERTScore F1 (Zhang et al. 2020) with no idf weights and no rescaling."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import pick_device

MAX_TOKENS = 512

# The layers that BERTScore's authors tuned, by architecture and depth, so that a folder or a renamed copy
# of a model gets the same one.
_TUNED_LAYERS = {
    ("roberta", 6): 5,
    ("roberta", 12): 10,
    ("roberta", 24): 17,
    ("bert", 12): 9,
    ("bert", 24): 18,
    ("distilbert", 6): 5,
    ("xlm-roberta", 12): 9,
    ("xlm-roberta", 24): 17,
}
_PLAIN_STACKS = ("bert", "roberta", "xlm-roberta")


@dataclass(frozen=True)
class BertScore:
    f1: float
    cut: bool
    """Whether the minutes or a reference was longer than the model can read, and so was truncated."""


class BertScorer:
    def __init__(self, source: ModelSource, layer: int | None = None, cache: Path | None = None) -> None:
        """Load the model. The references' embeddings are saved under `cache`, to be reused for other systems."""
        config = source.load(AutoConfig)
        depth = config.num_hidden_layers
        chosen = layer or _TUNED_LAYERS.get((config.model_type, depth))
        self.layer: int = chosen or depth
        self.layer_is_a_guess = chosen is None
        if self.layer > depth:
            raise MeetMixError(f"metrics.bertscore_layer is {layer}, but {source.location} has {depth} layers.")
        # Under transformers 5, RoBERTa's leading space can only be asked for when its tokenizer is loaded.
        options = {"add_prefix_space": True} if config.model_type == "roberta" else {}
        self._tokenizer = source.load(AutoTokenizer, split_special_tokens=True, **options)
        self.max_tokens: int = min(MAX_TOKENS, self._tokenizer.model_max_length)
        self._model = source.load(AutoModel, dtype=torch.float32).to(pick_device()).eval()
        if config.model_type in _PLAIN_STACKS:  # The layers above the one that is read would be run for nothing.
            del self._model.encoder.layer[self.layer :]
        # The cache is used only on a CPU, because a GPU computes an embedding faster than it can be read from disk.
        self._cache = (
            cache / short(digest([source.identity, self.layer])) if cache and self._model.device.type == "cpu" else None
        )

    def score(self, minutes: str, references: Sequence[str]) -> BertScore:
        """The best F1 over the references; 0 for blank minutes."""
        candidate = self._embed(minutes)
        f1 = max(_f1(candidate, self._embed_reference(reference)) for reference in references)
        lengths = map(len, self._tokenizer([text.strip() for text in (minutes, *references)])["input_ids"])
        return BertScore(f1, cut=max(lengths) > self.max_tokens)

    def _embed_reference(self, text: str) -> torch.Tensor | None:
        if self._cache is None:
            return self._embed(text)
        file = self._cache / f"{short(digest(text))}.safetensors"  # `meetmix clean` knows a text's file by this name.
        with suppress(FileNotFoundError, SafetensorError):  # A file that a crash left incomplete is rebuilt.
            stored = load_file(file)
            if (states := stored.get("states")) is not None and stored.get("checksum") == _checksum(states):
                return states
        if (states := self._embed(text)) is not None:
            self._cache.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(f".{os.getpid()}")
            save_file({"states": states, "checksum": _checksum(states)}, unfinished)
            unfinished.replace(file)
        return states

    @torch.inference_mode()
    def _embed(self, text: str) -> torch.Tensor | None:
        """Embed the text's tokens. Texts are embedded one at a time, so that no score depends on batching."""
        ids = self._tokenizer(text.strip(), truncation=True, max_length=self.max_tokens)["input_ids"]
        if len(ids) <= self._tokenizer.num_special_tokens_to_add():
            return None
        states = self._model(torch.tensor([ids], device=self._model.device), output_hidden_states=True)
        return torch.nn.functional.normalize(states.hidden_states[self.layer][0], dim=-1)


def _checksum(states: torch.Tensor) -> torch.Tensor:
    return torch.tensor(zlib.crc32(states.numpy().tobytes()))


def _f1(candidate: torch.Tensor | None, reference: torch.Tensor | None) -> float:
    if candidate is None or reference is None:
        return 0.0
    similarity = candidate @ reference.T
    # The start and end tokens can be matched to, but carry no weight themselves.
    precision = float(similarity.amax(dim=1)[1:-1].mean())
    recall = float(similarity.amax(dim=0)[1:-1].mean())
    return min(1.0, 2 * precision * recall / (precision + recall)) if precision + recall else 0.0
