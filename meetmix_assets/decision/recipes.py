"""Recipes: groups of systems that differ only in their seed."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.study import System
from meetmix_assets.study.budget import format_budget
from meetmix_assets.study.grid import budget_name

UNTRAINED = ("zero-shot", "external", "frozen")
"""The schemes of systems that the study does not train, and that so have no seeds."""

Run = int | None
"""The key of one system within its recipe: its seed."""


@dataclass(frozen=True)
class Recipe:
    model: str
    scheme: str
    budget_tokens: int | None
    condition: str | None
    is_external: bool
    """Minutes made elsewhere are never pooled with adapters."""
    systems: dict[Run, str] = field(default_factory=dict, compare=False)
    only_system: str | None = None
    """The system's key, for minutes made elsewhere that differ from another system in nothing but their name."""
    is_one_run: bool = field(default=False, compare=False)
    """Whether a user named one of the recipe's systems. A verdict is then about that system, and needs no seeds."""

    @property
    def is_zero_shot(self) -> bool:
        return self.scheme == "zero-shot"

    @property
    def is_trained(self) -> bool:
        return self.scheme not in UNTRAINED

    @property
    def budget(self) -> str:
        """The budget as a key spells it, such as 2M or all. It is empty if there is none."""
        is_stated = self.budget_tokens or (self.is_trained and not self.is_external)
        return budget_name(self.scheme, self.budget_tokens) if is_stated else ""

    def name(self, budgets: Iterable[int] = ()) -> str:
        """A system's key without its seed."""
        if self.only_system:
            return self.only_system
        if self.scheme in ("external", "frozen") and len(self.systems) == 1:
            return next(iter(self.systems.values()))
        budget = "+".join(map(format_budget, budgets)) or self.budget
        parts = ["external" if self.is_external else None, self.model, self.scheme, budget, self.condition]
        return "_".join(filter(None, parts))

    def runs_in(self, scored: Container[str]) -> list[Run]:
        return [run for run, system in self.systems.items() if system in scored]

    def systems_in(self, scored: Container[str]) -> list[str]:
        return [system for system in self.systems.values() if system in scored]


def recipes_of(systems: Iterable[System]) -> list[Recipe]:
    """Group the systems into recipes.

    Systems with the same labels are the seeds of one recipe only if each states a seed that no other has.
    """
    labelled = [(Recipe(s.model, s.scheme, s.budget_tokens, s.condition, bool(s.external)), s) for s in systems]
    alike = Counter(recipe for recipe, _ in labelled)
    same_seed = Counter((recipe, system.seed) for recipe, system in labelled)
    recipes: dict[Recipe, Recipe] = {}
    for recipe, system in labelled:
        stands_alone = (alike[recipe] if system.seed is None else same_seed[recipe, system.seed]) > 1
        entry = replace(recipe, only_system=system.key) if stands_alone else recipe
        recipes.setdefault(entry, entry).systems[system.seed] = system.key
    return list(recipes)


def zero_shot_base(recipe: Recipe, recipes: Iterable[Recipe]) -> Recipe | None:
    bases = [other for other in recipes if other.is_zero_shot and other.model == recipe.model]
    return min(bases, key=lambda base: base.is_external != recipe.is_external, default=None)


def recipe_named(written: str, recipes: Sequence[Recipe]) -> Recipe:
    """Find a recipe by its name, in any letter case. A system's key gives a recipe with that one system."""
    named = {recipe.name(): recipe for recipe in recipes}
    for recipe in recipes:
        named |= {key: replace(recipe, systems={run: key}, is_one_run=True) for run, key in recipe.systems.items()}
    for name, recipe in named.items():
        if name.lower() == written.strip().lower():
            return recipe
    raise MeetMixError(f"The study has no system '{written}'. {suggest(written, named)}")
