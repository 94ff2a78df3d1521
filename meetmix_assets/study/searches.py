"""The pilots, laws and searches that a study's schemes of the kind "search" need, and their partition keys."""

from collections.abc import Iterator
from dataclasses import dataclass

from meetmix_assets.study.budget import format_budget
from meetmix_assets.study.grid import Mixture, systems_of
from meetmix_assets.study.settings import Study

DEFAULT_MAX_REPEATS = 4.0
"""Up to about four epochs, repeated data is nearly as good as new data (Muennighoff et al., 2023)."""

WEIGHTED = "(weighted)"
"""What the tables of a search call the weighted mean over the domains. No domain can have this name."""

_DEFAULT_PILOTS = 12
_DEFAULT_TIMES_SMALLER = 4
_FAR_SMALLER = 10


@dataclass(frozen=True)
class PilotSeries:
    """The pilots that one law is fitted to."""

    scheme: str
    model: str
    budget_tokens: int
    condition: str
    count: int
    max_repeats: float

    @property
    def key(self) -> str:
        return f"{self.scheme}_{format_budget(self.budget_tokens)}_{self.condition}"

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
class Search:
    """The choice of shares for one scheme, budget and condition. All its seeds train on these shares."""

    series: PilotSeries
    budget_tokens: int

    @property
    def key(self) -> str:
        return f"{self.series.scheme}_{format_budget(self.budget_tokens)}_{self.series.condition}"

    @property
    def size_warning(self) -> str | None:
        if self.series.budget_tokens * _FAR_SMALLER >= self.budget_tokens:
            return None
        return (
            f"The pilots of {self.key} train on {self.series.budget_tokens:,} tokens, which is under a tenth of its "
            "budget. Very small pilots mislead: the paper's macro gap between two mixtures is 0.002 at 2M tokens and "
            "0.086 at 8M. Remove pilot_budget to use a quarter."
        )


def fewest_pilots(domains: int) -> int:
    """A domain's curve has a term for each domain and two more, and one further pilot measures the noise."""
    return domains + 3


def models_trained_on(study: Study, scheme: str) -> list[str]:
    return list(dict.fromkeys(model for grid in study.grid if scheme in grid.schemes for model in grid.models))


def search_for(study: Study, mixture: Mixture) -> Search | None:
    """Return the search that chooses the mixture's shares, or None if its scheme fixes them."""
    scheme = study.schemes.get(mixture.scheme)
    if scheme is None or scheme.kind != "search" or mixture.budget_tokens is None:
        return None
    series = PilotSeries(
        scheme=mixture.scheme,
        model=scheme.model or models_trained_on(study, mixture.scheme)[0],
        budget_tokens=scheme.pilot_budget or max(1, mixture.budget_tokens // _DEFAULT_TIMES_SMALLER),
        condition=mixture.condition,
        count=scheme.pilots or max(_DEFAULT_PILOTS, 2 * len(study.training_domains)),
        max_repeats=scheme.max_repeats or DEFAULT_MAX_REPEATS,
    )
    return Search(series, mixture.budget_tokens)


def searches_of(study: Study) -> dict[str, Search]:
    if not any(scheme.kind == "search" for scheme in study.schemes.values()):
        return {}
    found = (search_for(study, system.mixture) for system in systems_of(study).values() if system.mixture)
    return {search.key: search for search in found if search}


def search_conflicts(study: Study) -> Iterator[str]:
    domains = len(study.training_domains)
    for name, scheme in study.schemes.items():
        if scheme.kind != "search":
            continue
        if domains < 2:
            yield f"schemes.{name}: a search needs two or more training domains to mix, and the study has {domains}."
        elif scheme.pilots and scheme.pilots < (fewest := fewest_pilots(domains)):
            yield f"schemes.{name}.pilots: the law needs at least {fewest} for {domains} domains, not {scheme.pilots}."
        if scheme.model is None and len(models := models_trained_on(study, name)) > 1:
            yield f'schemes.{name}: say which model the pilots train, as in model = "{models[0]}".'
        if scheme.model in study.models and study.models[scheme.model].engine == "openai":
            yield f"schemes.{name}.model: '{scheme.model}' is behind an API, so pilots cannot be trained from it."
