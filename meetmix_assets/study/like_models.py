"""Fills in the models that are `like` another one, before the study file's sections are checked."""

from typing import Any

from meetmix_assets.core.errors import suggest

Table = dict[str, Any]


def with_whole_models(settings: Table) -> Table:
    """Give each model the keys of the model that it is `like`, and complete its `training` from [training]."""
    models, shared = settings.get("models"), settings.get("training", {})
    if not isinstance(models, dict) or not all(isinstance(model, dict) for model in models.values()):
        return settings
    resolved = {name: _inherit(name, models) for name in models}
    for model in resolved.values():
        if isinstance(model.get("training"), dict) and isinstance(shared, dict):
            model["training"] = shared | model["training"]
    return settings | {"models": resolved}


def _inherit(name: str, models: dict[str, Table]) -> Table:
    chain = [name]
    while (like := models[chain[-1]].get("like")) is not None:
        if not isinstance(like, str) or like not in models:
            raise ValueError(f"models.{chain[-1]}.like: unknown model '{like}'. {suggest(str(like), models)}")
        if like in chain:
            raise ValueError(
                f"models.{name}.like: these models inherit from each other in a cycle: {' -> '.join([*chain, like])}."
            )
        chain.append(like)
    merged = dict(models[chain.pop()])
    for child in reversed(chain):
        stated = models[child]
        for key in ("id", "revision"):
            if key in stated and stated[key] != merged.get(key):
                raise ValueError(f"models.{child}.{key}: `like` means the same weights. Remove {key}, or remove like.")
        tables = [key for key in ("training", "generation") if all(type(t.get(key)) is dict for t in (merged, stated))]
        merged |= stated | {key: merged[key] | stated[key] for key in tables}
    return merged
