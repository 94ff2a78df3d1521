"""Wraps an entailment (natural language inference) model as an engine, so that its answers are cached too."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.kept_model import KeptModel

MAX_TOKENS = 512

# On a CPU, larger batches spend a third of their time in asking the system for memory.
_BATCH_TOKENS = {"cpu": 768, "cuda": 32_768}
_kept = KeptModel()


def entailment_request(premise: str, hypothesis: str) -> Request:
    """Make a request whose answer text is the probability that the premise entails the hypothesis."""
    return Request([{"role": "premise", "content": premise}, {"role": "hypothesis", "content": hypothesis}], 0)


def entailment_label(source: ModelSource) -> int:
    """Return the index of the entailment class. It is found by name, because models order their classes differently."""
    from transformers import AutoConfig

    labels = source.load(AutoConfig).id2label
    if found := [number for number, name in labels.items() if name.lower() in ("entailment", "entailed")]:
        return int(found[0])
    raise MeetMixError(
        f"{source.location} is not an entailment model: its classes are {', '.join(labels.values())}, and none is "
        "'entailment'. Choose one such as MoritzLaurer/deberta-v3-large-zeroshot-v2.0."
    )


@lru_cache(maxsize=1)
def _load_tokenizer(source: ModelSource) -> Any:
    from transformers import AutoTokenizer

    # A `[SEP]` or `</s>` in a transcript stays text.
    return source.load(AutoTokenizer, split_special_tokens=True)


class EntailmentEngine:
    def __init__(self, source: ModelSource) -> None:
        self._source = source

    @property
    def identity(self) -> dict[str, Any]:
        return {"engine": "entailment", "precision": "float32", "model": self._source.identity}

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._tokenizer(list(texts), add_special_tokens=False)["input_ids"])) if texts else []

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        """Yield the answers in batches. A pair too long for the model is reported as an overflow, never truncated."""
        pairs = [self._tokenizer(*(message["content"] for message in request.chat)) for request in requests]
        lengths = [len(pair["input_ids"]) for pair in pairs]
        limit = min(MAX_TOKENS, self._tokenizer.model_max_length)
        if too_long := {n: Answer("", length, 0, "overflow") for n, length in enumerate(lengths) if length > limit}:
            yield too_long
        waiting = sorted((n for n in range(len(pairs)) if n not in too_long), key=lambda n: -lengths[n])
        while waiting:
            size = max(1, _BATCH_TOKENS[self._device.type] // lengths[waiting[0]])
            batch, waiting = waiting[:size], waiting[size:]
            found = self._probabilities([pairs[n] for n in batch])
            yield {
                n: Answer(repr(probability), lengths[n], 0, "stop") for n, probability in zip(batch, found, strict=True)
            }

    def close(self) -> None:
        self.__dict__.pop("_classify", None)

    def _probabilities(self, pairs: list[Any]) -> list[float]:
        import torch

        with torch.inference_mode():
            logits = self._classify(pairs)
        return list(logits.double().softmax(dim=-1)[:, self._label].tolist())

    @cached_property
    def _label(self) -> int:
        return entailment_label(self._source)

    @property
    def _tokenizer(self) -> Any:
        return _load_tokenizer(self._source)

    @cached_property
    def _device(self) -> Any:
        from meetmix_assets.llm.models import pick_device

        return pick_device()

    @cached_property
    def _classify(self) -> Callable[[list[Any]], Any]:
        """Load the model, and return a function from tokenised pairs to their logits."""
        import torch
        from transformers import AutoModelForSequenceClassification

        from meetmix_assets.llm.cpu_linear import speed_up_linear_layers
        from meetmix_assets.llm.deberta import DebertaClassifier, is_deberta_v3
        from meetmix_assets.llm.models import load_model

        load = partial(load_model, self._source, torch.float32, auto_class=AutoModelForSequenceClassification)
        model = _kept.get(self._source, load).eval()
        speed_up_linear_layers(model, small_batches=False)
        if is_deberta_v3(model.config):
            classifier = DebertaClassifier(model)
            return lambda pairs: classifier([pair["input_ids"] for pair in pairs])
        pad = self._tokenizer.pad
        return lambda pairs: model(**pad(pairs, return_tensors="pt").to(model.device)).logits
