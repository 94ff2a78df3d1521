"""Keeps a small model from one step to the next, because a CPU takes seconds to convert or quantise its weights."""

from collections.abc import Callable, Hashable
from typing import Any

from meetmix_assets.core.model_loading import note_model_loaded

MOST_KEPT_BYTES = 1e9


class KeptModel:
    """Holds at most one model. A GPU loads quickly, and none of its memory is kept."""

    def __init__(self) -> None:
        self._key: Hashable = None
        self.model: Any = None

    def get(self, key: Hashable, load: Callable[[], Any]) -> Any:
        """`key` must have everything that shapes the model."""
        if self.model is not None and key == self._key:
            note_model_loaded()
            return self.model
        self.model = None
        model = load()
        if model.device.type == "cpu" and model.get_memory_footprint() <= MOST_KEPT_BYTES:
            self._key, self.model = key, model
        return model
