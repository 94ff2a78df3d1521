"""Judge scores corrected for the error that annotators measured.

A domain's facts fall into two strata, by the judge's verdict. The corrected score adds up each stratum's true size
times the share of it that annotators accept. The sheets sample both strata equally, so without this weighting the
smaller stratum would count too much.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from meetmix_assets.core.hashing import seed_from
from meetmix_assets.decision.statistics.noise import Draws, Noise
from meetmix_assets.decision.statistics.panel import (
    AVERAGES,
    Floats,
    MeetingKey,
    Panel,
    Quantity,
    weighted,
    with_averages,
)
from meetmix_assets.decision.statistics.significance import ALPHA, Mean
from meetmix_assets.evaluation.validation.agreement import RESAMPLES, Labels
from meetmix_assets.evaluation.validation.sampling import Item


class _Checked(NamedTuple):
    meeting_id: str
    weight: float
    accepted: float
    """The share of annotators who accepted the fact. Dropping facts that they disagree on would keep only easy ones."""


def corrected_rows(
    items: Mapping[str, Item],
    people: Mapping[str, Labels],
    scores: Mapping[MeetingKey, float | None],
    seed: int,
    series: Mapping[MeetingKey, str] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield one dimension's corrected score for each domain, then for macro and micro.

    `items` are the dimension's sampled facts, and `scores` are the judge's scores on every test meeting.
    """
    strata: dict[tuple[str, bool], list[_Checked]] = defaultdict(list)
    for item_id, item in items.items():
        if given := [labels[item_id] for labels in people.values() if item_id in labels]:
            strata[item.domain, item.model_label].append(_Checked(item.meeting_id, item.weight, fmean(given)))
    if not strata:
        return
    panel = Panel.of(scores, series)
    noise = Noise(panel, Quantity((panel.vector(scores)[None],), bounds=(0, 1)))
    sizes = noise.meetings
    judged = np.array([_judged(noise, panel, domain, seed) for domain in panel.names])
    corrected = np.array(
        [_corrected(domain, means, strata, seed) for domain, means in zip(panel.names, judged, strict=True)]
    )
    labelled = np.array([len(strata[domain, True]) + len(strata[domain, False]) for domain in panel.names])

    weights = with_averages(panel.sizes()[0])
    rows = zip(
        [*panel.names, *AVERAGES],
        weights > 0,
        weighted(weights, judged),
        weighted(weights, corrected),
        strict=True,
    )
    for domain, counts, before, after in rows:
        is_known = not np.isnan(after[0])
        has_interval = is_known and noise.series[counts].min() > 1
        low, high = np.percentile(after[1:], [2.5, 97.5]).tolist() if has_interval else (None, None)
        yield {
            "domain": domain,
            "n": int(sizes[counts].sum()),
            "labelled": int(labelled[counts].sum()),
            "judged": None if np.isnan(before[0]) else float(before[0]),
            "corrected": float(after[0]) if is_known else None,
            "ci_low": low,
            "ci_high": high,
        }


def _judged(noise: Noise, panel: Panel, domain: str, seed: int) -> Floats:
    """Return the judge's mean score in a domain: first as observed, then as it may be on other meetings."""
    draws = Draws(seed=seed_from("judged", seed, domain))
    mean = Mean.of(noise, panel.only(domain), draws)
    if mean is None:
        return np.full(1 + RESAMPLES, np.nan)
    return np.asarray(np.clip(mean.value + np.append(0, mean.errors[:RESAMPLES]), 0, 1))


def _corrected(domain: str, judged: Floats, strata: Mapping[tuple[str, bool], list[_Checked]], seed: int) -> Floats:
    """Return the domain's corrected score: first on the observed data, then in each resample."""
    if not (strata[domain, True] or strata[domain, False]):
        return np.full(len(judged), np.nan)
    random, total = np.random.RandomState(seed_from("correction", seed, domain)), np.zeros(len(judged))
    for verdict, size in ((True, judged), (False, 1 - judged)):
        stratum = strata[domain, verdict]
        # A stratum with no labelled facts takes the other domains' rate or, failing that, the judge's verdict. Its
        # count is 0, so it adds no certainty.
        elsewhere = [fact for (_, label), facts in strata.items() if label == verdict for fact in facts]
        rate = _accepted(stratum or elsewhere) if elsewhere else float(verdict)
        count = _effective_count(stratum) if stratum else 0
        # Jeffreys' prior, since resampling 30 labels that all agree would claim certainty.
        total += size * np.concatenate([[rate], random.beta(count * rate + 0.5, count * (1 - rate) + 0.5, RESAMPLES)])
    return total


def _accepted(facts: Sequence[_Checked]) -> float:
    return min(1.0, fmean([fact.accepted for fact in facts], [fact.weight for fact in facts]))


def _effective_count(facts: Sequence[_Checked]) -> float:
    """Return the effective sample size, which is lower if weights are unequal or the judge's errors vary by meeting."""
    from scipy.special import ndtri, stdtrit

    rate, total = _accepted(facts), sum(fact.weight for fact in facts)
    count = total**2 / sum(fact.weight**2 for fact in facts)
    residuals: dict[str, float] = defaultdict(float)
    for fact in facts:
        residuals[fact.meeting_id] += fact.weight * (fact.accepted - rate) / total
    variance = sum(residual**2 for residual in residuals.values()) * len(residuals) / max(1, len(residuals) - 1)
    if variance > 1e-12:
        count = min(count, rate * (1 - rate) / variance)
    # Korn and Graubard's allowance for a variance that is known from few meetings.
    level = 1 - ALPHA / 2
    return count * float(ndtri(level) / stdtrit(max(1, len(residuals) - 1), level)) ** 2
