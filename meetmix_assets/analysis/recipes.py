"""Systems that differ only in their seed, taken together."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from meetmix_assets.study import System
from meetmix_assets.study.budget import format_budget

Run = tuple[int | None, int]
"""A seed and, for external files that state the same one, their order."""


@dataclass(frozen=True)
class Recipe:
    model: str
    scheme: str
    budget_tokens: int | None
    condition: str | None
    is_external: bool
    """Minutes made elsewhere are never pooled with adapters."""
    systems: dict[Run, str] = field(default_factory=dict, compare=False)

    @property
    def is_zero_shot(self) -> bool:
        return self.scheme == "zero-shot"

    @property
    def is_trained(self) -> bool:
        return self.scheme not in ("zero-shot", "external")

    def name(self, budgets: Iterable[int] = ()) -> str:
        """A system's key without its seed."""
        budget = "+".join(map(format_budget, budgets or filter(None, [self.budget_tokens])))
        parts = ["external" if self.is_external else None, self.model, self.scheme, budget, self.condition]
        return "_".join(filter(None, parts))

    def runs_in(self, scored: Container[str]) -> list[Run]:
        return [run for run, system in self.systems.items() if system in scored]


def recipes_of(systems: Iterable[System]) -> list[Recipe]:
    recipes: dict[Recipe, Recipe] = {}
    seen: Counter[tuple[Recipe, int | None]] = Counter()
    for system in systems:
        recipe = Recipe(system.model, system.scheme, system.budget_tokens, system.condition, bool(system.external))
        recipes.setdefault(recipe, recipe).systems[system.seed, seen[recipe, system.seed]] = system.key
        seen[recipe, system.seed] += 1
    return list(recipes)


def zero_shot_base(recipe: Recipe, recipes: Iterable[Recipe]) -> Recipe | None:
    bases = [other for other in recipes if other.is_zero_shot and other.model == recipe.model]
    return min(bases, key=lambda base: base.is_external != recipe.is_external, default=None)
