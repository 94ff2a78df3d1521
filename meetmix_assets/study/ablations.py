"""The pairs of schemes that differ only in their domains. Their gap shows what the domains left out are worth."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from meetmix_assets.study.schemes import CustomScheme
from meetmix_assets.study.settings import Study

_BUILT_IN = {
    "balanced": CustomScheme(kind="temperature", alpha=0),
    "natural": CustomScheme(kind="temperature", alpha=1),
}


class Ablation(NamedTuple):
    full_scheme: str
    reduced_scheme: str
    left_out: tuple[str, ...]


def ablations_of(study: Study) -> list[Ablation]:
    """Pair each scheme that leaves domains out with the same scheme on the most domains, if a grid has one."""
    used = {name for grid in study.grid for name in grid.schemes}
    schemes = {name: scheme for name, scheme in (_BUILT_IN | study.schemes).items() if name in used}
    domains = {name: study.training_domains_of(name) for name in schemes}
    ablations = []
    for reduced, kept in domains.items():
        wider = [name for name in schemes if set(domains[name]) > set(kept)]
        if alike := [name for name in wider if _rule(schemes[name], kept) == _rule(schemes[reduced], kept)]:
            full = max(alike, key=lambda name: len(domains[name]))
            ablations.append(Ablation(full, reduced, tuple(d for d in domains[full] if d not in kept)))
    return ablations


def _rule(scheme: CustomScheme, domains: Sequence[str]) -> dict[str, object]:
    """Return the settings that decide what the scheme would draw from these domains."""
    weights = [Fraction(str(scheme.weights[domain])) for domain in domains] if scheme.weights else []
    shares = [weight / (sum(weights) or 1) for weight in weights]
    return scheme.model_dump(exclude={"domains", "files", "time_limit"}) | {"weights": shares}
