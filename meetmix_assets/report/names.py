"""Short names for a study's recipes and systems, which show only the parts that differ."""

import re
from collections.abc import Callable, Iterable, Sequence

from meetmix_assets.decision.recipes import Recipe, recipes_of
from meetmix_assets.study import System
from meetmix_assets.study.budget import format_budget


def short_names(systems: Iterable[System]) -> dict[str, str]:
    """Return a short name for each system's key and each recipe's name, such as "balanced, 8M"."""
    by_key = {system.key: system for system in systems}
    recipes, names = recipes_of(by_key.values()), {}
    own = [recipe for recipe in recipes if not recipe.is_external and recipe.scheme != "frozen"]
    for recipe in recipes:
        if recipe in own:
            names[recipe.name()] = short = _of_own(recipe, own)
            has_seeds = len(recipe.systems) > 1
            names |= {key: f"{short}, seed {seed}" if has_seeds else short for seed, key in recipe.systems.items()}
        else:
            names |= {key: _of_other(by_key[key]) for key in recipe.systems.values()}
    return names


def _of_own(recipe: Recipe, recipes: Sequence[Recipe]) -> str:
    def differs(part: Callable[[Recipe], object]) -> bool:
        return bool(part(recipe)) and len(set(filter(None, map(part, recipes)))) > 1

    parts = [recipe.model] if differs(lambda other: other.model) else []
    parts.append(recipe.scheme)
    if differs(lambda other: other.budget_tokens):
        parts.append(format_budget(recipe.budget_tokens or 0))
    if differs(lambda other: other.condition):
        parts.append(str(recipe.condition))
    return ", ".join(parts)


def _of_other(system: System) -> str:
    return f"{system.frozen} (frozen)" if system.frozen else f"{system.external} (external)"


def pattern_of(names: Iterable[str]) -> re.Pattern[str]:
    """Match any of the names, but not as a part of a longer name or of a partition's."""
    listed = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w/.-])({listed})(?![\w-])")
