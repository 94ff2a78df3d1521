"""The recipes that each research question compares. They come from the study's grid, built or not."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import fmean

from meetmix_assets.decision.recipes import Recipe, Run, recipe_named, zero_shot_base
from meetmix_assets.study.ablations import Ablation
from meetmix_assets.study.stopping import QUESTIONS

CHOSEN_PAIR = "compare"
"""The question of a comparison that a user asks for with `meetmix compare`. It is not stored."""
CURVE = "curve"
"""The question of a span of budgets that rq2 lacks: a whole curve, or a step over a budget that is not scored."""


@dataclass(frozen=True)
class Arm:
    """One side of a comparison: one recipe or, for rq5, the mean of the same recipe at several budgets."""

    recipes: tuple[Recipe, ...]

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    @property
    def runs(self) -> list[Run]:
        return [run for run in self.recipe.systems if all(run in recipe.systems for recipe in self.recipes)]

    def systems(self, run: Run) -> list[str]:
        return [recipe.systems[run] for recipe in self.recipes]

    def name(self, runs: Sequence[Run]) -> str:
        if len(runs) == len(self.recipes) == 1:
            return self.recipe.systems[runs[0]]
        name = self.recipe.name([recipe.budget_tokens for recipe in self.recipes if recipe.budget_tokens])
        return name if len(runs) > 1 or runs[0] is None else f"{name}_s{runs[0]}"


@dataclass(frozen=True)
class Comparison:
    question: str
    a: Arm
    b: Arm
    base: Recipe | None
    """The zero-shot model that is shown beside the two arms."""
    is_about_recipes: bool = True
    """False where the question is which of the systems at hand to deploy. One adapter can answer that."""
    left_out: tuple[str, ...] = ()
    """For the question `domains`: those that arm a trains on, and arm b does not."""

    @property
    def shared_runs(self) -> list[Run]:
        return [run for run in self.a.runs if run in self.b.runs]

    @property
    def shares_seeds(self) -> bool:
        """Whether the arms use only the seeds that both have.

        If not, each arm uses all of its seeds. The paper runs the arms of rq4 on different seeds.
        """
        return not self.has_free_arms and self.question not in ("rq4", "zero-shot") and bool(self.shared_runs)

    @property
    def has_free_arms(self) -> bool:
        """Whether the user chose an arm, so that the two may differ in anything, even in their model and seeds."""
        return self.question in ("baseline", CHOSEN_PAIR)

    @property
    def has_fixed_b(self) -> bool:
        """Whether arm b is one system, which every seed of arm a is compared with."""
        return self.b.recipe.is_zero_shot or (self.has_free_arms and len(self.b.runs) == 1)

    @property
    def planned_runs(self) -> tuple[list[Run], list[Run]]:
        return (self.shared_runs, self.shared_runs) if self.shares_seeds else (self.a.runs, self.b.runs)

    @property
    def systems(self) -> list[str]:
        arms = zip((self.a, self.b), self.planned_runs, strict=True)
        return [system for arm, runs in arms for run in runs for system in arm.systems(run)]


def comparisons_of(
    recipes: Sequence[Recipe],
    mixture_tokens: Mapping[str, int],
    baseline: str | None = None,
    ablations: Sequence[Ablation] = (),
) -> list[Comparison]:
    """Return the comparisons of every question.

    `mixture_tokens` gives the number of tokens that each adapter of the example scheme trained on, by system.
    """
    budgeted = [recipe for recipe in recipes if recipe.is_trained and recipe.budget]
    gaps = list(_between_schemes(budgeted))
    papers = [(a, b) for a, b in gaps if (a.scheme, b.scheme) == ("balanced", "natural")]
    pairs = {
        "rq1": papers,
        "rq2": list(_between_budgets([recipe for recipe in budgeted if recipe.budget_tokens])),
        "rq3": list(_between_conditions(recipes)),
        "rq4": list(_between_units(recipes, mixture_tokens)),
        "schemes": [pair for pair in gaps if pair not in papers],
        "zero-shot": [(r, base) for r in recipes if not r.is_zero_shot and (base := zero_shot_base(r, recipes))],
        "models": list(_between_models(recipes)),
    }
    arms = {question: [(Arm((a,)), Arm((b,))) for a, b in recipe_pairs] for question, recipe_pairs in pairs.items()}
    arms["rq5"] = list(_gap_per_model([(a, b) for a, b in papers if a.budget_tokens]))
    found = [
        Comparison(question, a, b, zero_shot_base(a.recipe, recipes))
        for question, arm_pairs in arms.items()
        for a, b in arm_pairs
        if a.runs and b.runs
    ]
    found += _between_domains(budgeted, ablations, recipes)
    found += against_the_baseline(recipes, recipe_named(baseline, recipes)) if baseline else []
    return sorted(found, key=lambda comparison: QUESTIONS.index(comparison.question))


def against_the_baseline(recipes: Sequence[Recipe], baseline: Recipe) -> Iterator[Comparison]:
    """Compare every other recipe with the baseline. If that is one seed of a recipe, the other seeds are one arm."""
    # A baseline is the system in use, unless the study names a whole recipe.
    is_about_recipes = baseline.is_trained and not baseline.is_one_run
    for recipe in recipes:
        if others := {run: key for run, key in recipe.systems.items() if key not in baseline.systems.values()}:
            arms = Arm((replace(recipe, systems=others),)), Arm((baseline,))
            yield Comparison("baseline", *arms, zero_shot_base(recipe, recipes), is_about_recipes)


def _alike(recipes: Sequence[Recipe], but_for: Callable[[Recipe], Hashable]) -> list[list[Recipe]]:
    groups = defaultdict(list)
    for recipe in recipes:
        groups[but_for(recipe)].append(recipe)
    return list(groups.values())


def _between_schemes(recipes: Sequence[Recipe]) -> Iterator[tuple[Recipe, Recipe]]:
    for group in _alike(recipes, lambda recipe: replace(recipe, scheme="")):
        yield from combinations(sorted(group, key=lambda r: {"balanced": 1, "natural": 2}.get(r.scheme, 0)), 2)


def _between_domains(
    budgeted: Sequence[Recipe], ablations: Sequence[Ablation], recipes: Sequence[Recipe]
) -> Iterator[Comparison]:
    for group in _alike(budgeted, lambda recipe: replace(recipe, scheme="")):
        arms = {recipe.scheme: Arm((recipe,)) for recipe in group}
        for full, reduced, left_out in ablations:
            if full in arms and reduced in arms:
                yield Comparison(
                    "domains", arms[full], arms[reduced], zero_shot_base(group[0], recipes), left_out=left_out
                )


def _between_models(recipes: Sequence[Recipe]) -> Iterator[tuple[Recipe, Recipe]]:
    """Yield each pair that differs only in its model. The model that the grid names later comes first."""
    for group in _alike(
        [r for r in recipes if r.scheme not in ("external", "frozen")], lambda recipe: replace(recipe, model="")
    ):
        yield from ((later, earlier) for earlier, later in combinations(group, 2))


def _between_budgets(recipes: Sequence[Recipe]) -> Iterator[tuple[Recipe, Recipe]]:
    """Yield each pair of neighbouring budgets, with the higher budget first.

    A seed that was run at only some budgets adds the steps between those budgets, such as the paper's 2M to 8M.
    """
    for group in _alike(recipes, lambda recipe: replace(recipe, budget_tokens=None)):
        ladder = sorted(group, key=lambda recipe: recipe.budget_tokens or 0)
        runs = dict.fromkeys(run for recipe in ladder for run in recipe.systems)
        ladders = [ladder, *([recipe for recipe in ladder if run in recipe.systems] for run in runs)]
        yield from dict.fromkeys((higher, lower) for steps in ladders for lower, higher in pairwise(steps))


def _between_conditions(recipes: Sequence[Recipe]) -> Iterator[tuple[Recipe, Recipe]]:
    for group in _alike(recipes, lambda recipe: replace(recipe, condition=None)):
        by_condition = {recipe.condition: recipe for recipe in group}
        if by_condition.keys() >= {"pruned", "unpruned"}:
            yield by_condition["pruned"], by_condition["unpruned"]


def _between_units(recipes: Sequence[Recipe], mixture_tokens: Mapping[str, int]) -> Iterator[tuple[Recipe, Recipe]]:
    for group in _alike(recipes, lambda recipe: replace(recipe, scheme="", budget_tokens=None)):
        balanced = {r.budget_tokens: r for r in group if r.scheme == "balanced" and r.budget_tokens}
        for example in (recipe for recipe in group if balanced and recipe.scheme == "example"):
            # Minutes made elsewhere that state no budget are compared with the smallest balanced budget.
            known = [mixture_tokens[system] for system in example.systems.values() if system in mixture_tokens]
            tokens = example.budget_tokens or fmean(known or [0])
            yield example, balanced[min((abs(budget - tokens), budget) for budget in balanced)[1]]


def _gap_per_model(gaps: Sequence[tuple[Recipe, Recipe]]) -> Iterator[tuple[Arm, Arm]]:
    """Yield each model's balanced and natural arms over the budgets that all share, as in the paper's Table 5."""
    natural_of = dict(gaps)
    for alike in _alike(list(natural_of), lambda recipe: recipe.condition):
        models = _alike(alike, lambda recipe: (recipe.model, recipe.is_external))
        shared = {recipe.budget_tokens for recipe in alike}
        sharing: list[list[Recipe]] = []
        for model_recipes in sorted(models, key=len, reverse=True):  # Skips a model that shares no budget.
            if common := shared & {recipe.budget_tokens for recipe in model_recipes}:
                shared, sharing = common, [*sharing, model_recipes]
        for model_recipes in sharing if len(sharing) > 1 else ():
            ladder = sorted((r for r in model_recipes if r.budget_tokens in shared), key=lambda r: r.budget_tokens or 0)
            yield Arm(tuple(ladder)), Arm(tuple(natural_of[recipe] for recipe in ladder))
