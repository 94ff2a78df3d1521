"""The pairs of schemes that differ only in their domains. Their gap shows what the domains left out are worth."""

from collections.abc import Iterable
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
    """Pair each scheme that leaves domains out with the same scheme on more domains, wherever a grid has one.

    A counterpart is passed over if another has all of its domains too. Those that add different domains all count.
    """
    used = {name for grid in study.grid for name in grid.schemes}
    schemes = {name: scheme for name, scheme in (_BUILT_IN | study.schemes).items() if name in used}
    domains = {name: frozenset(study.training_domains_of(name)) for name in schemes}
    ablations = []
    for reduced, kept in domains.items():
        wider: dict[frozenset[str], str] = {}
        for name, scheme in schemes.items():
            if domains[name] > kept and _rule(scheme, kept) == _rule(schemes[reduced], kept):
                wider.setdefault(domains[name], name)
        ablations += [
            Ablation(full, reduced, tuple(sorted(its - kept)))
            for its, full in wider.items()
            if not any(other > its for other in wider)
        ]
    return ablations


def _rule(scheme: CustomScheme, domains: Iterable[str]) -> dict[str, object]:
    """Return the settings that decide what the scheme would draw from these domains."""
    weights = [Fraction(str(scheme.weights[domain])) for domain in sorted(domains)] if scheme.weights else []
    shares = [weight / (sum(weights) or 1) for weight in weights]
    return scheme.model_dump(exclude={"domains", "files", "time_limit"}) | {"weights": shares}
