"""What a user's deployment asks of a summariser: a weight and a floor for each domain."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from meetmix_assets.analysis.scoreboard import METRIC_TITLES
from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.study.metrics import BUILT_IN_METRICS, LIKELIHOOD, Metric, plain_spelling

# A comma between digits with no `=` after them is a decimal comma. The entry is not split there, so that the error
# message can quote it whole.
_BETWEEN_ENTRIES = re.compile(r"[,;\s]+(?=[^\s,;=:]+\s*[=:])")

# The lowest and highest allowed values, and the description of that range for an error message.
_Range = tuple[float, float, str]
_NOT_NEGATIVE = (0, math.inf, "a number of 0 or more, as in ami=0.4")
_LOGARITHM = (-math.inf, 0, "a number of 0 or less, as in ami=-2.5, since likelihood is a logarithm")
_ANY_NUMBER = (-math.inf, math.inf, "a number, as in ami=120")


@dataclass(frozen=True)
class Deployment:
    weights: dict[str, float]
    """The weight of every domain. The weights add up to 1."""
    floors: dict[str, float]

    @classmethod
    def parse(
        cls, weights: Sequence[str], floors: Sequence[str], sizes: Mapping[str, int], metric: str = "rougeLsum"
    ) -> Self:
        """Parse the values of `--weights` and `--floor`.

        `sizes` is the number of test meetings in each domain. A domain that `weights` leaves out gets a weight of 0.
        """
        keyword = "".join(weights).strip().lower() or "macro"
        stated: Mapping[str, float]
        if keyword in ("macro", "micro"):
            stated = sizes if keyword == "micro" else dict.fromkeys(sizes, 1)
        else:
            stated = _by_domain("--weights", weights, sizes, _NOT_NEGATIVE)
        if not 0 < (total := sum(stated.values())) < math.inf:
            raise MeetMixError("--weights: at least one domain needs a weight above zero.")
        allowed = _LOGARITHM if metric == LIKELIHOOD else _NOT_NEGATIVE if metric in METRIC_TITLES else _ANY_NUMBER
        least = _by_domain("--floor", floors, sizes, allowed)
        if metric in METRIC_TITLES and (high := [domain for domain, floor in least.items() if floor > 1]):
            raise MeetMixError(f"--floor: scores run from 0 to 1, so write {high[0]}={least[high[0]] / 100:g}.")
        return cls({domain: stated.get(domain, 0) / total for domain in sizes}, least)


def metric_named(written: str, scored: Iterable[str], metrics: Mapping[str, Metric] = BUILT_IN_METRICS) -> str:
    """Find the metric that a user means, by its name or its title in any letter case."""
    spellings = {plain_spelling(text): name for name, metric in metrics.items() for text in (name, metric.title)}
    if (metric := (spellings | {"bertscore": "bertscore_f1"}).get(plain_spelling(written))) is None:
        raise MeetMixError(f"--metric: '{written}' is unknown. {suggest(written, metrics)}")
    if metric not in (known := list(scored)):
        how = " It needs `likelihood = true` under [metrics], and a run." if metric == LIKELIHOOD else ""
        raise MeetMixError(f"--metric: no system has a current {metric} score.{how} Choose from: {', '.join(known)}.")
    return metric


def _by_domain(option: str, written: Sequence[str], domains: Iterable[str], allowed: _Range) -> dict[str, float]:
    least, most, wanted = allowed
    values: dict[str, float] = {}
    for entry in (entry for text in written for entry in _BETWEEN_ENTRIES.split(text.strip(" ,;")) if entry):
        domain, _, number = (part.strip() for part in entry.lower().replace(":", "=").partition("="))
        try:
            value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and least <= value <= most):
            raise MeetMixError(f"{option}: '{entry}' must be a domain and {wanted}.")
        if domain not in domains:
            raise MeetMixError(f"{option}: no test meetings of '{domain}' are scored. {suggest(domain, domains)}")
        if domain in values:
            raise MeetMixError(f"{option}: '{domain}' is there twice. Keep one.")
        values[domain] = value
    return values
