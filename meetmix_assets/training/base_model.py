"""The 4-bit base model of a training. A CPU is slow to quantise it, so its trainings share that work."""

from copy import deepcopy
from typing import Any

from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.kept_model import KeptModel
from meetmix_assets.llm.models import load_4bit_model, pick_training_dtype
from meetmix_assets.training.recipe import TrainingSettings

_kept = KeptModel()


def load_base_model(source: ModelSource, recipe: TrainingSettings) -> Any:
    """Return a model that shares nothing with any other, so the one that is kept is never trained."""
    dtype = pick_training_dtype(recipe.bnb_4bit_compute_dtype)
    arguments = (source, dtype, recipe.bnb_4bit_quant_type, recipe.bnb_4bit_use_double_quant)
    model = _kept.get(arguments, lambda: load_4bit_model(*arguments))
    return deepcopy(model) if model is _kept.model else model
