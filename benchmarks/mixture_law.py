"""Rank real training mixtures by their loss, with `fit_mixture_law` and with LightGBM, the regressor of RegMix.

    python -m benchmarks.mixture_law --runs /path/to/regmix/data

The folder holds four files of RegMix (Liu et al., 2024; sail-sg/regmix): train_mixture_1m.csv, train_pile_loss_1m.csv
and the same two for test. Both sides are fitted to the same random draws of the training runs. The score is the
Spearman correlation between the predicted and the true mean loss of the 256 test mixtures.
The baseline needs no runs: it takes the most balanced mixture, by its entropy, for the best. Each method's regret is
how much higher the true loss of its first choice is than the best test mixture's.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import entropy, spearmanr

from benchmarks.measuring import options_parser, show
from meetmix_assets import fit_mixture_law

# The law's form was chosen on the seeds 0 to 11, and on held-out training runs. The test runs played no part.
FIRST_SEED = 1000


def read_runs(folder: Path, split: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the shares and the losses, with each column named after its domain."""
    shares, losses = (
        pl.read_csv(folder / f"{split}_{name}_1m.csv", infer_schema_length=None).sort("index").drop("index")
        for name in ("mixture", "pile_loss")
    )
    return (
        shares.rename(lambda name: name.removeprefix("train_the_pile_")),
        losses.rename(lambda name: name.removeprefix("metric/the_pile_").removesuffix("_val_loss")),
    )


def ours(shares: pl.DataFrame, losses: pl.DataFrame, unseen: pl.DataFrame) -> pl.DataFrame:
    return fit_mixture_law(shares, losses).predict(unseen)


def lightgbm(shares: pl.DataFrame, losses: pl.DataFrame, unseen: pl.DataFrame) -> pl.DataFrame:
    """Fit a model for each domain. With its default of 20 rows in a leaf, LightGBM would predict a constant."""
    import lightgbm as lgb

    settings = {"learning_rate": 0.05, "min_data_in_leaf": 2, "min_data_in_bin": 1, "num_threads": 1, "verbosity": -1}
    models = {loss.name: lgb.train(settings, lgb.Dataset(shares.to_numpy(), loss.to_numpy()), 200) for loss in losses}
    return pl.DataFrame({domain: model.predict(unseen.to_numpy()) for domain, model in models.items()})


def most_balanced(_shares: pl.DataFrame, _losses: pl.DataFrame, unseen: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({"loss": -entropy(unseen.to_numpy(), axis=1)})


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--runs", type=Path, required=True, help="the folder of RegMix's files")
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 16, 32, 64])
    parser.add_argument("--draws", type=int, default=30)
    options = parser.parse_args()
    (shares, losses), (unseen, truth) = read_runs(options.runs, "train"), read_runs(options.runs, "test")
    results = {}
    for size in options.sizes:
        seeds = range(FIRST_SEED, FIRST_SEED + options.draws)
        draws = [np.random.RandomState(seed).permutation(len(shares))[:size] for seed in seeds]
        for method in (ours, lightgbm, most_balanced):
            predictions = [method(shares[rows], losses[rows], unseen).mean_horizontal() for rows in draws]
            true = truth.mean_horizontal().to_numpy()
            regret = np.mean([true[found.to_numpy().argmin()] - true.min() for found in predictions])
            scores = np.array([spearmanr(found, true).statistic for found in predictions])
            error = scores.std(ddof=1) / np.sqrt(len(scores))
            results[f"{method.__name__}, {size} runs"] = {
                "mean": round(scores.mean(), 3),
                "error": round(error, 3),
                "regret": round(regret, 3),
            }
    show(results, options)


if __name__ == "__main__":
    main()
