"""What a user's deployment asks of a summariser: a weight and a floor for each domain."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from meetmix_assets.analysis.scoreboard import LIKELIHOOD, METRIC_TITLES
from meetmix_assets.errors import MeetMixError, suggest

# A comma between digits with no `=` after them is a decimal comma, which is refused by name, not split at.
_BETWEEN_ENTRIES = re.compile(r"[,;\s]+(?=[^\s,;=:]+\s*[=:])")


@dataclass(frozen=True)
class Deployment:
    weights: dict[str, float]
    """Of every domain; they add up to 1."""
    floors: dict[str, float]

    @classmethod
    def parse(
        cls, weights: Sequence[str], floors: Sequence[str], sizes: Mapping[str, int], metric: str = "rougeLsum"
    ) -> Self:
        """`sizes` is each domain's test meetings. A domain that `weights` leaves out weighs nothing."""
        keyword = "".join(weights).strip().lower() or "macro"
        stated: Mapping[str, float]
        if keyword in ("macro", "micro"):
            stated = sizes if keyword == "micro" else dict.fromkeys(sizes, 1)
        else:
            stated = _by_domain("--weights", weights, sizes)
        if not 0 < (total := sum(stated.values())) < math.inf:
            raise MeetMixError("--weights: at least one domain needs a weight above zero.")
        least = _by_domain("--floor", floors, sizes, is_negative=metric == LIKELIHOOD)
        if high := [domain for domain, floor in least.items() if floor > 1]:
            raise MeetMixError(f"--floor: scores run from 0 to 1, so write {high[0]}={least[high[0]] / 100:g}.")
        return cls({domain: stated.get(domain, 0) / total for domain in sizes}, least)


def metric_named(written: str, scored: Iterable[str]) -> str:
    spellings = {_plain(spelling): name for name, title in METRIC_TITLES.items() for spelling in (name, title)}
    if (metric := (spellings | {"bertscore": "bertscore_f1"}).get(_plain(written))) is None:
        raise MeetMixError(f"--metric: '{written}' is unknown. {suggest(written, METRIC_TITLES)}")
    if metric not in (known := list(scored)):
        how = " It needs `likelihood = true` under [metrics], and a run." if metric == LIKELIHOOD else ""
        raise MeetMixError(f"--metric: no system has a current {metric} score.{how} Choose from: {', '.join(known)}.")
    return metric


def _plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


def _by_domain(
    option: str, written: Sequence[str], domains: Iterable[str], is_negative: bool = False
) -> dict[str, float]:
    wanted = "0 or less, as in ami=-2.5, since likelihood is a logarithm" if is_negative else "0 or more, as in ami=0.4"
    values: dict[str, float] = {}
    for entry in (entry for text in written for entry in _BETWEEN_ENTRIES.split(text.strip(" ,;")) if entry):
        domain, _, number = (part.strip() for part in entry.lower().replace(":", "=").partition("="))
        try:
            value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if not 0 <= (-value if is_negative else value) < math.inf:
            raise MeetMixError(f"{option}: '{entry}' must be a domain and a number of {wanted}.")
        if domain not in domains:
            raise MeetMixError(f"{option}: no test meetings of '{domain}' are scored. {suggest(domain, domains)}")
        if domain in values:
            raise MeetMixError(f"{option}: '{domain}' is there twice. Keep one.")
        values[domain] = value
    return values
