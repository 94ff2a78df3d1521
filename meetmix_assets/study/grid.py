"""Expands a study's grids into mixtures and systems, and gives each its partition key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product

from meetmix_assets.study.budget import ALL, format_budget
from meetmix_assets.study.frozen import model_name_of
from meetmix_assets.study.settings import UNBUDGETED_SCHEMES, Grid, Study
from meetmix_assets.study.stopping import AUTO, AUTO_SEEDS, FIRST_SEEDS

WHOLE_STUDY = "study"
"""The one key of an asset that has no partitions."""


def budget_name(scheme: str, tokens: int | None) -> str:
    """Return a mixture's budget as its key spells it. It is empty for a scheme that has none."""
    return format_budget(tokens) if tokens else "" if scheme in UNBUDGETED_SCHEMES else ALL


@dataclass(frozen=True)
class Mixture:
    scheme: str
    budget_tokens: int | None
    """None for a scheme without a budget, and for the budget `all`."""
    condition: str
    seed: int

    @property
    def key(self) -> str:
        budget = budget_name(self.scheme, self.budget_tokens)
        return "_".join(filter(None, [self.scheme, budget, self.condition, f"s{self.seed}"]))


@dataclass(frozen=True)
class System:
    """An adapter (with a mixture), a zero-shot model, a frozen model, or minutes made elsewhere."""

    key: str
    model: str
    scheme: str
    budget_tokens: int | None = None
    condition: str | None = None
    seed: int | None = None
    mixture: Mixture | None = None
    external: str | None = None
    frozen: str | None = None

    @property
    def kind(self) -> str:
        if self.external:
            return "external"
        if self.frozen:
            return "frozen"
        return "adapter" if self.mixture else "zero-shot"


def systems_of(study: Study) -> dict[str, System]:
    """Return the systems by key. They are ordered by seed first, so that each seed is one range in the Dagster UI."""
    always = (None, *AUTO_SEEDS[:FIRST_SEEDS])
    systems = [
        system
        for grid in study.grid
        for system in possible_systems(study, grid)
        if grid.seeds != AUTO or system.seed in always or system.key in study.recorded.added_systems
    ]
    if study.service:  # The gate compares with these until something is promoted.
        systems += [_zero_shot(system.model) for system in systems if system.mixture]
    systems += [
        System(
            key=f"external_{name}",
            model=stated.model or name,
            scheme=stated.scheme or "external",
            budget_tokens=stated.budget,
            condition=stated.condition,
            seed=stated.seed,
            external=name,
        )
        for name, stated in study.external.items()
    ]
    systems += [System(f"frozen_{name}", model_name_of(name), "frozen", frozen=name) for name in study.frozen]
    seeds = list(dict.fromkeys(system.seed for system in systems if system.mixture))
    systems.sort(key=lambda system: seeds.index(system.seed) if system.mixture else -1)
    return {system.key: system for system in systems}


def _zero_shot(model: str) -> System:
    return System(f"{model}_zero-shot", model, "zero-shot")


def likelihood_systems_of(study: Study) -> list[str]:
    """Return the keys of the systems that get likelihood scores.

    Likelihood needs a model's weights, so minutes made elsewhere and models behind an API are left out.
    """
    systems = systems_of(study).values() if study.metrics.likelihood else ()
    return [s.key for s in systems if not s.external and study.models[s.model].engine != "openai"]


def judged_systems_of(study: Study) -> list[str]:
    """With a service, an adapter's other seeds and the baseline are judged too, as the gate may compare any with it."""
    systems, globs = systems_of(study), study.judge.systems
    judged = {key for key in systems if any(fnmatchcase(key, glob) for glob in globs)}
    if study.service and (models := {systems[key].model for key in judged if systems[key].mixture}):
        baselines = [study.baseline.lower()] if study.baseline else [_zero_shot(model).key for model in models]
        recipes = {_without_seed(systems[key]) for key in judged}
        judged |= {key for key, its in systems.items() if key.lower() in baselines or _without_seed(its) in recipes}
    return [key for key in systems if key in judged]


def _without_seed(system: System) -> str:
    return system.key.removesuffix(f"_s{system.seed}") if system.mixture else system.key


def mixtures_of(study: Study) -> dict[str, Mixture]:
    return {system.mixture.key: system.mixture for system in systems_of(study).values() if system.mixture}


def automatic_systems(study: Study) -> list[str]:
    """Return the key of every adapter that automatic seeds may call for."""
    grids = (grid for grid in study.grid if grid.seeds == AUTO)
    return [system.key for grid in grids for system in possible_systems(study, grid) if system.mixture]


def with_every_seed(study: Study) -> Study:
    return study.with_recorded(added_systems=automatic_systems(study))


def possible_seeds(study: Study, grid: Grid) -> Sequence[int]:
    return grid.seeds if isinstance(grid.seeds, list) else AUTO_SEEDS[: study.stopping.max_seeds]


def possible_systems(study: Study, grid: Grid) -> Iterator[System]:
    for model, scheme in product(grid.models, grid.schemes):
        if scheme == "zero-shot":
            yield _zero_shot(model)
            continue
        budgets = [None] if scheme in UNBUDGETED_SCHEMES else [None if b == ALL else b for b in grid.budgets]
        seeds = possible_seeds(study, grid)
        past = AUTO_SEEDS[len(seeds) :] if grid.seeds == AUTO and study.recorded.past_max_seeds else ()
        for budget, condition, seed in product(budgets, grid.conditions, [*seeds, *past]):
            mixture = Mixture(scheme, budget, condition, seed)
            if (key := f"{model}_{mixture.key}") in study.recorded.past_max_seeds or seed in seeds:
                yield System(key, model, scheme, budget, condition, seed, mixture)
