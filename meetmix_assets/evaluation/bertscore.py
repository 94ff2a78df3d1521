"""BERTScore (Zhang et al. 2020) with no idf weights and no rescaling."""

import math
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.llm.cpu_linear import speed_up_linear_layers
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
    precision: float
    recall: float
    cut: bool
    """Whether the minutes or a reference was longer than the model can read, and so was truncated."""


class BertScorer:
    def __init__(
        self, source: ModelSource, layer: int | None = None, cache: Path | None = None, whole: bool = True
    ) -> None:
        """Load the model. The references' embeddings are saved under `cache`, to be reused for other systems.

        Unless `whole` is set, only as much of a text is read as fits the model at once.
        """
        self._whole = whole
        config = source.load(AutoConfig)
        depth = config.num_hidden_layers
        chosen = layer or _TUNED_LAYERS.get((config.model_type, depth))
        self.layer: int = chosen or depth
        self.layer_is_a_guess = chosen is None
        if self.layer > depth:
            raise MeetMixError(f"metrics.bertscore_layer is {layer}, but {source.location} has {depth} layers.")
        self._tokenizer = _load_tokenizer(source, config.model_type)
        self.max_tokens: int = min(MAX_TOKENS, self._tokenizer.model_max_length)
        self._model = source.load(AutoModel, dtype=torch.float32).to(pick_device()).eval()
        if config.model_type in _PLAIN_STACKS:  # The layers above the one that is read would be run for nothing.
            del self._model.encoder.layer[self.layer :]
        speed_up_linear_layers(self._model, small_batches=False)
        # The cache is used only on a CPU, because a GPU computes an embedding faster than it can be read from disk.
        name = short(digest([source.identity, self.layer, whole]))
        self._cache = cache / name if cache and self._model.device.type == "cpu" else None

    def score(self, minutes: str, references: Sequence[str]) -> BertScore:
        """The best of each score over the references; 0 for blank minutes."""
        candidate = self._embed(minutes)
        found = [_scores(candidate, self._embed_reference(reference)) for reference in references]
        f1, precision, recall = map(max, zip(*found, strict=True))
        lengths = map(len, self._tokenizer([text.strip() for text in (minutes, *references)])["input_ids"])
        return BertScore(f1, precision, recall, cut=not self._whole and max(lengths) > self.max_tokens)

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
        limit = {} if self._whole else {"truncation": True, "max_length": self.max_tokens}
        ids = self._tokenizer(text.strip(), **limit)["input_ids"]
        if len(ids) <= self._tokenizer.num_special_tokens_to_add():
            return None
        start, *words, end = ids
        # A long text is read in parts of one length, so that no part is too short to give its tokens a context.
        parts = torch.tensor(words).tensor_split(math.ceil(len(words) / (self.max_tokens - 2)))
        states = [self._states([start, *part.tolist(), end]) for part in parts]
        return torch.cat([states[0][:1], *(part[1:-1] for part in states), states[-1][-1:]])

    def _states(self, ids: list[int]) -> torch.Tensor:
        states = self._model(torch.tensor([ids], device=self._model.device), output_hidden_states=True)
        return torch.nn.functional.normalize(states.hidden_states[self.layer][0], dim=-1)


@lru_cache(maxsize=1)
def _load_tokenizer(source: ModelSource, model_type: str) -> Any:
    # Under transformers 5, RoBERTa's leading space can only be asked for when its tokenizer is loaded.
    options = {"add_prefix_space": True} if model_type == "roberta" else {}
    return source.load(AutoTokenizer, split_special_tokens=True, **options)


def _checksum(states: torch.Tensor) -> torch.Tensor:
    return torch.tensor(zlib.crc32(states.numpy().tobytes()))


def _scores(candidate: torch.Tensor | None, reference: torch.Tensor | None) -> tuple[float, float, float]:
    """Return F1, precision and recall."""
    if candidate is None or reference is None:
        return 0.0, 0.0, 0.0
    precision, recall = _mean_best_match(candidate, reference), _mean_best_match(reference, candidate)
    return min(1.0, 2 * precision * recall / (precision + recall)) if precision + recall else 0.0, precision, recall


def _mean_best_match(tokens: torch.Tensor, among: torch.Tensor) -> float:
    """The start and end tokens can be matched to, but carry no weight themselves."""
    best = torch.cat([(rows @ among.T).amax(dim=1) for rows in tokens.split(MAX_TOKENS)])
    return min(1.0, float(best[1:-1].mean()))
