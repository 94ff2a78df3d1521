"""How far annotators agree with each other and with the model (the paper's Table 18 and Figure 4)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meetmix_assets.core.hashing import seed_from
from meetmix_assets.evaluation.validation.sampling import Item

RESAMPLES = 4000
ALL_DOMAINS = "(all)"
MODEL_RATERS = PRUNER, BATCHED, SINGLE = "the pruner", "the judge, batched", "the judge, one fact at a time"

Labels = Mapping[str, bool]
"""One rater's labels by item id. Items that were left blank are not included."""
Row = dict[str, Any]


@dataclass(frozen=True)
class Kappa:
    kappa: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    raw_agreement: float | None = None
    reason: str | None = None


def cohens_kappa(pairs: Sequence[tuple[bool, bool]], seed: int = 0) -> Kappa:
    if not pairs:
        return Kappa(None, reason="no item has both labels")
    cells = np.bincount([2 * a + b for a, b in pairs], minlength=4) / len(pairs)
    raw = float(cells[0] + cells[3])
    kappa = float(_kappa_of(cells))
    if np.isnan(kappa):
        return Kappa(
            None, raw_agreement=raw, reason="both gave every item the same one label, so chance explains it all"
        )
    # Resampling the items is the same as drawing new counts for the four cells from a multinomial distribution.
    resampled = _kappa_of(np.random.RandomState(seed).multinomial(len(pairs), cells, RESAMPLES).T / len(pairs))
    low, high = np.nanpercentile(resampled, [2.5, 97.5]).tolist()
    return (
        Kappa(kappa, low, high, raw) if low < high else Kappa(kappa, None, None, raw, "every resample gives the same")
    )


def agreement_rows(
    items: Mapping[str, Item], people: Mapping[str, Labels], models: Mapping[str, Labels]
) -> Iterator[Row]:
    """Yield Cohen's kappa by task and domain for each pair of raters, except pairs of two models.

    An item that either rater left blank is left out of that pair, and is counted in `left_out`.
    """
    raters = {**people, **models}
    pairs = [*combinations(people, 2), *((model, person) for model in models for person in people)]
    for (task, domain), ids in _groups(items).items():
        for a, b in pairs:
            both = [(raters[a][i], raters[b][i]) for i in ids if i in raters[a] and i in raters[b]]
            about = {"task": task, "domain": domain, "rater_a": a, "rater_b": b, "n": len(both)}
            yield about | {
                "left_out": len(ids) - len(both),
                **vars(cohens_kappa(both, seed_from("kappa", task, domain))),
            }


def error_rows(items: Mapping[str, Item], people: Mapping[str, Labels], models: Mapping[str, Labels]) -> Iterator[Row]:
    """Yield the model's errors against the annotators' consensus, by task and domain.

    The consensus covers the items to which everyone who worked on the task gave the same label.
    """
    groups = _groups(items)
    for (task, domain), ids in groups.items():
        working = [labels for labels in people.values() if not labels.keys().isdisjoint(groups[task, ALL_DOMAINS])]
        given = {item_id: {labels.get(item_id) for labels in working} for item_id in ids}
        consensus = {item_id: True in votes for item_id, votes in given.items() if votes in ({True}, {False})}
        for rater, labels in models.items() if working else ():
            pairs = [(labels[item_id], agreed) for item_id, agreed in consensus.items() if item_id in labels]
            over_accepts, over_rejects = pairs.count((True, False)), pairs.count((False, True))
            positives = sum(label for label, _ in pairs)
            yield {
                "task": task,
                "domain": domain,
                "rater": rater,
                "annotators": len(working),
                "n": len(pairs),
                "left_out": len(ids) - len(pairs),
                "over_accepts": over_accepts,
                "over_rejects": over_rejects,
                "lenient_share": _share(over_accepts, over_accepts + over_rejects),
                "positives": positives,
                "positives_upheld": _share(positives - over_accepts, positives),
                "negatives": len(pairs) - positives,
                "negatives_upheld": _share(len(pairs) - positives - over_rejects, len(pairs) - positives),
            }


def _kappa_of(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    neither, only_b, only_a, both = cells
    by_chance = (both + only_a) * (neither + only_a) + (both + only_b) * (neither + only_b)
    with np.errstate(invalid="ignore"):
        return np.asarray(1 - (only_a + only_b) / by_chance)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _groups(items: Mapping[str, Item]) -> dict[tuple[str, str], list[str]]:
    groups = defaultdict(list)
    for item_id, item in items.items():
        for domain in (ALL_DOMAINS, item.domain):
            groups[item.task, domain].append(item_id)
    return groups


def overruled_deletions(errors: pl.DataFrame, samples: pl.DataFrame) -> list[str]:
    """Describe each domain in which annotators upheld under half of the pruner's deletions, with the share upheld.

    `errors` holds rows of `model_errors`, and `samples` holds rows of `annotation_samples`.
    """
    current = errors.join(samples.filter("source_is_current"), on="sample", how="semi")
    found = current.filter(pl.col("negatives_upheld") < 0.5, pl.col("domain") != ALL_DOMAINS, task="pruning")
    return [
        f"{d} ({share:.0%} of {n} upheld)" for d, share, n in found["domain", "negatives_upheld", "negatives"].rows()
    ]
