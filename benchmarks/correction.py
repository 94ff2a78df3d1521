"""How often the interval of a corrected judge score covers the true score. The aim is 95%.

    python -m benchmarks.correction

The labels are simulated. A lenient judge accepts a share of the false facts, and rejects 3% of the true ones.
"""

import json

import numpy as np
import polars as pl

from meetmix_assets.decision.correction import corrected_rows
from meetmix_assets.evaluation.validation.sampling import sample_judge

TRUE_SCORES = {"small": 0.7, "middle": 0.5, "large": 0.35}
SIZES = {"small": 6, "middle": 20, "large": 242}


def coverage(leniency: float, varies: bool, trials: int) -> dict[str, dict[str, float]]:
    """Simulate labels and return the interval's coverage. With `varies`, the leniency differs between meetings."""
    random, truths = np.random.RandomState(0), TRUE_SCORES | {"macro": float(np.mean(list(TRUE_SCORES.values())))}
    found = []
    for trial in range(trials):
        facts = pl.concat(_facts(domain, leniency, varies, random) for domain in SIZES)
        scores = {
            (d, m): score for d, m, score in facts.group_by("domain", "meeting_id").agg(pl.mean("verdict")).rows()
        }
        sample = sample_judge("system", facts, dict.fromkeys((("completeness", *key) for key in scores), ""), "", trial)
        items = sample.by_id
        labels = {item_id: item.text == "true" for item_id, item in items.items()}
        rows = corrected_rows(items, {"simulated": labels}, scores, trial)
        found += [row | {"truth": truths[row["domain"]]} for row in rows if row["domain"] in truths]
    summary = (
        pl.DataFrame(found)
        .group_by("domain", maintain_order=True)
        .agg(
            covered=pl.col("truth").is_between("ci_low", "ci_high").mean(),
            judge_bias=(pl.col("judged") - pl.col("truth")).mean(),
            corrected_bias=(pl.col("corrected") - pl.col("truth")).mean(),
        )
    )
    return {row.pop("domain"): {name: round(value, 3) for name, value in row.items()} for row in summary.to_dicts()}


def _facts(domain: str, leniency: float, varies: bool, random: np.random.RandomState) -> pl.DataFrame:
    size, mean = SIZES[domain], TRUE_SCORES[domain]
    meeting = np.repeat(np.arange(size), random.randint(10, 40, size))
    is_true = random.random(len(meeting)) < random.beta(12 * mean, 12 * (1 - mean), size)[meeting]
    lenient = random.beta(8 * leniency, 8 * (1 - leniency), size) if varies else np.full(size, leniency)
    return pl.DataFrame(
        {
            "domain": domain,
            "dimension": "completeness",
            "meeting_id": meeting.astype(str),
            "fact_id": np.arange(len(meeting)),
            "fact": np.where(is_true, "true", "false"),
            "verdict": random.random(len(meeting)) < np.where(is_true, 0.97, lenient[meeting]),
        }
    )


def main() -> None:
    for leniency, varies in ((0.1, False), (0.3, True)):
        print(json.dumps({"leniency": leniency, "varies": varies, **coverage(leniency, varies, 500)}))


if __name__ == "__main__":
    main()
