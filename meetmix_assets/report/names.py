"""Short names for a study's recipes and systems, which show only the parts that differ."""

from collections.abc import Callable, Iterable, Sequence

from meetmix_assets.decision.recipes import Recipe, recipes_of
from meetmix_assets.study import System


def short_names(systems: Iterable[System]) -> dict[str, str]:
    """Return a short name for each system's key and each recipe's name, such as "balanced 8M".

    No name has a comma, so that a list of them can be read.
    """
    by_key = {system.key: system for system in systems}
    recipes, names = recipes_of(by_key.values()), {}
    labelled = [recipe for recipe in recipes if recipe.scheme not in ("frozen", "external")]
    for recipe in recipes:
        # Minutes made elsewhere do not lengthen the names of the study's own systems.
        alike = [r for r in labelled if recipe.is_external or not r.is_external]
        short, has_seeds = _differing_parts(recipe, alike), len(recipe.systems) > 1
        for seed, key in recipe.systems.items():
            system, own = by_key[key], f"{short} (seed {seed})" if has_seeds else short
            names[key] = f"{other} ({system.kind})" if (other := system.frozen or system.external) else own
        of_seeds = f"{short} (external)" if recipe.is_external else short
        names[recipe.name()] = of_seeds if has_seeds else names[key]
    return names


def _differing_parts(recipe: Recipe, recipes: Sequence[Recipe]) -> str:
    def differs(part: Callable[[Recipe], object]) -> bool:
        return bool(part(recipe)) and len(set(filter(None, map(part, recipes)))) > 1

    parts = [recipe.model] if differs(lambda other: other.model) else []
    parts.append(recipe.scheme)
    if differs(lambda other: other.budget):
        parts.append(recipe.budget)
    if differs(lambda other: other.condition):
        parts.append(str(recipe.condition))
    return " ".join(parts)
