"""The pilots, laws and searches that a study's schemes of the kind "search" need, and their partition keys."""

from collections.abc import Iterator
from dataclasses import dataclass

from meetmix_assets.study.budget import ALL, format_budget
from meetmix_assets.study.grid import Mixture, systems_of
from meetmix_assets.study.settings import Study
from meetmix_assets.study.stopping import AUTO_SEEDS
from meetmix_assets.study.training import Training

DEFAULT_MAX_REPEATS = 4.0
"""Up to about four epochs, repeated data is nearly as good as new data (Muennighoff et al., 2023)."""

WEIGHTED = "(weighted)"
"""What the tables of a search call the weighted mean over the domains. No domain can have this name."""

SEARCH_CAUTION = (
    "A search has never beaten the obvious shares on real meetings, and in its own simulator a tenth more training "
    "tokens gain more than it does. Try a larger budget first."
)
"""What `plan` and the report say of every search. The measurements are in docs/performance.md."""

_DEFAULT_PILOTS = 12
_DEFAULT_TIMES_SMALLER = 4
_FAR_SMALLER = 10
_FEWEST_PILOT_STEPS = 24

CALIBRATIONS, CONFIRMATIONS = FULL_RUN_ASSETS = ("calibrations", "confirmations")
OBVIOUS, PROPOSED, CORRECTED = "obvious", "proposed", "corrected"


@dataclass(frozen=True)
class PilotSeries:
    """The pilots that one law is fitted to."""

    scheme: str
    model: str
    budget_tokens: int
    condition: str
    count: int
    max_repeats: float
    scale: float
    """The pilots' share of the largest budget that they stand for."""

    @property
    def key(self) -> str:
        return _key(self.scheme, self.budget_tokens, self.condition)

    @property
    def pilots(self) -> list["Pilot"]:
        return [Pilot(self, number) for number in range(1, self.count + 1)]


@dataclass(frozen=True)
class Pilot:
    series: PilotSeries
    number: int

    @property
    def key(self) -> str:
        return f"{self.series.key}_p{self.number}"

    @property
    def mixture(self) -> Mixture:
        """Each pilot has a seed of its own, so that the law's errors include the luck of a run."""
        return Mixture(self.series.scheme, self.series.budget_tokens, self.series.condition, seed=self.number)


@dataclass(frozen=True)
class FullRun:
    """A training at the full budget, on the obvious, the proposed or the corrected shares."""

    search: "Search"
    role: str
    seed: int

    @property
    def asset(self) -> str:
        return CONFIRMATIONS if self.role == CORRECTED else CALIBRATIONS

    @property
    def key(self) -> str:
        return f"{self.search.key}_{self.role}_s{self.seed}"

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.search.series.scheme, self.search.budget_tokens, self.search.series.condition, self.seed)


@dataclass(frozen=True)
class Search:
    """The choice of shares for one scheme, budget and condition. All its seeds train on these shares."""

    series: PilotSeries
    budget_tokens: int

    @property
    def key(self) -> str:
        return _key(self.series.scheme, self.budget_tokens, self.series.condition)

    @property
    def full_runs(self) -> list[FullRun]:
        """They have the usual first seeds, so that an adapter with the same shares is a copy and costs nothing."""
        first, second = AUTO_SEEDS[:2]
        runs = ((OBVIOUS, first), (OBVIOUS, second), (PROPOSED, first), (CORRECTED, first), (CORRECTED, second))
        return [FullRun(self, role, seed) for role, seed in runs]

    @property
    def size_warning(self) -> str | None:
        if self.series.budget_tokens * _FAR_SMALLER >= self.budget_tokens:
            return None
        return (
            f"The pilots of {self.key} train on {self.series.budget_tokens:,} tokens, which is under a tenth of its "
            "budget. Very small pilots mislead: the paper's macro gap between two mixtures is 0.002 at 2M tokens and "
            "0.086 at 8M. Remove pilot_budget."
        )


def _key(scheme: str, budget: int, condition: str) -> str:
    return f"{scheme}_{format_budget(budget)}_{condition}"


def fewest_pilots(domains: int) -> int:
    """A domain's curve has a term for each domain and two more, and one further pilot measures the noise."""
    return domains + 3


def models_trained_on(study: Study, scheme: str) -> list[str]:
    return list(dict.fromkeys(model for grid in study.grid if scheme in grid.schemes for model in grid.models))


def pilot_training(study: Study, model: str, scale: float) -> Training:
    """A pilot's steps hold fewer examples, so that it takes about as many steps as the full run."""
    training = study.training_of(model)
    accumulated = max(1, round(training.gradient_accumulation_steps * scale))
    return training.model_copy(update={"gradient_accumulation_steps": accumulated})


def _tokens_for_enough_steps(study: Study, model: str) -> int:
    training = pilot_training(study, model, 1 / _DEFAULT_TIMES_SMALLER)
    examples = _FEWEST_PILOT_STEPS * training.per_device_train_batch_size * training.gradient_accumulation_steps
    return round(examples * study.tokens.window, -3)


def search_for(study: Study, mixture: Mixture) -> Search | None:
    """Return the search that chooses the mixture's shares, or None if its scheme fixes them."""
    scheme = study.schemes.get(mixture.scheme)
    if scheme is None or scheme.kind != "search" or mixture.budget_tokens is None:
        return None
    model = scheme.model or models_trained_on(study, mixture.scheme)[0]

    def pilot_budget(budget: int) -> int:
        quarter = max(1, budget // _DEFAULT_TIMES_SMALLER)
        enough = min(budget // 2, _tokens_for_enough_steps(study, model))
        recorded = study.recorded.pilot_budgets.get(_key(mixture.scheme, budget, mixture.condition))
        return scheme.pilot_budget or recorded or max(quarter, enough)

    tokens = pilot_budget(mixture.budget_tokens)
    grids = (grid for grid in study.grid if mixture.scheme in grid.schemes and mixture.condition in grid.conditions)
    largest = max(
        budget for grid in grids for budget in grid.budgets if budget != ALL and pilot_budget(budget) == tokens
    )
    series = PilotSeries(
        scheme=mixture.scheme,
        model=model,
        budget_tokens=tokens,
        condition=mixture.condition,
        count=scheme.pilots or max(_DEFAULT_PILOTS, 2 * len(study.training_domains_of(mixture.scheme))),
        max_repeats=scheme.max_repeats or DEFAULT_MAX_REPEATS,
        scale=min(1.0, tokens / largest),
    )
    return Search(series, mixture.budget_tokens)


def searches_of(study: Study) -> dict[str, Search]:
    if not any(scheme.kind == "search" for scheme in study.schemes.values()):
        return {}
    found = (search_for(study, system.mixture) for system in systems_of(study).values() if system.mixture)
    return {search.key: search for search in found if search}


def search_conflicts(study: Study) -> Iterator[str]:
    for name, scheme in study.schemes.items():
        if scheme.kind != "search":
            continue
        domains = len(study.training_domains_of(name))
        if any(name in grid.schemes and ALL in grid.budgets for grid in study.grid):
            yield f'schemes.{name}: a search chooses shares for a number of tokens, so its budget cannot be "{ALL}".'
        if domains < 2:
            yield f"schemes.{name}: a search needs two or more training domains to mix, and it has {domains}."
        elif scheme.pilots and scheme.pilots < (fewest := fewest_pilots(domains)):
            yield (
                f"schemes.{name}.pilots: a search needs at least {fewest} pilot runs for {domains} domains, not "
                f"{scheme.pilots}."
            )
        if scheme.model is None and len(models := models_trained_on(study, name)) > 1:
            yield f'schemes.{name}: say which model the pilots train, as in model = "{models[0]}".'
        if scheme.model in study.models and study.models[scheme.model].engine == "openai":
            yield f"schemes.{name}.model: '{scheme.model}' is behind an API, so pilots cannot be trained from it."
