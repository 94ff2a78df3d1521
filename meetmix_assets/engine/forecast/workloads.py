"""The tokens that a partition reads and writes. Minutes are taken to be as long as their references."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.forecast.speeds import TokenCounts
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.searches import FULL_RUN_ASSETS
from meetmix_assets.study.settings import Study

# A call to the pruner has about this many tokens, and its answer lists a few line numbers.
_PRUNING_CONTEXT, _PRUNING_ANSWER_SHARE = 2000, 0.02
_VERDICTS_SHARE = 1 / 6
"""The tokens of the verdicts on a list of facts, over those of the list."""


@dataclass(frozen=True)
class EpochSize:
    train: TokenCounts
    dev: TokenCounts
    steps: float


def longest_example(workspace: Workspace, sizes: Sizes) -> tuple[int, int]:
    """Return the tokens of the longest training example before pruning, and those of the longest minutes."""
    by_domain = [sizes.examples(domain, "train", "unpruned") for domain in workspace.study.training_domains]
    examples = [example for lengths in by_domain for example in lengths.values() if example]
    return max((e["tokens"] for e in examples), default=0), max((e["summary_tokens"] for e in examples), default=0)


def epoch_of(workspace: Workspace, sizes: Sizes, partition: Partition) -> EpochSize:
    study, key = workspace.study, partition.key
    if partition.asset == "pilots":
        series, drawn = workspace.pilots[key].series, sizes.current(Partition("pilot_mixtures", key))
        model, condition = series.model, series.condition
        shares = dict.fromkeys(study.training_domains, 1 / len(study.training_domains))
        tokens = float(drawn.manifest.metadata["tokens"] if drawn else series.budget_tokens)
    elif partition.asset in FULL_RUN_ASSETS:
        search = workspace.full_runs[key].search
        model, condition, tokens = search.series.model, search.series.condition, float(search.budget_tokens)
        shares = dict.fromkeys(study.training_domains, 1 / len(study.training_domains))
    else:
        system = workspace.systems[key]
        assert system.mixture
        model, condition, domains = system.model, system.mixture.condition, sizes.mixture(system.mixture.key).domains
        shares, tokens = dict(domains["domain", "token_share"].rows()), float(domains["tokens"].sum())
    train = {domain: _lengths(sizes, [domain], "train", condition) for domain in shares}
    context = sum(share * _read(train[domain]).context for domain, share in shares.items())
    examples = sum(tokens * share * len(train[d]) / max(1, int(train[d].sum())) for d, share in shares.items())
    training = study.training_of(model)
    steps = examples / (training.per_device_train_batch_size * training.gradient_accumulation_steps)
    dev = _read(_lengths(sizes, study.training_domains, "dev", condition))
    return EpochSize(TokenCounts(tokens, 0, context), dev, max(1, steps))


def calls_of(workspace: Workspace, sizes: Sizes, partition: Partition) -> TokenCounts:
    """Return the tokens of a partition that calls a model. A list of facts is taken to be as long as its minutes."""
    study, (asset, key) = workspace.study, partition
    if asset == "pruned_transcripts":
        read = float(sizes.meetings(key, "train", "dev")["tokens"].sum())
        return TokenCounts(read, read * _PRUNING_ANSWER_SHARE, _PRUNING_CONTEXT)
    if asset == "written_minutes":
        unlabelled = sizes.meetings(key, "train", "dev").filter("unlabelled")
        return _writing(study, unlabelled, study.generation_window(str(study.corpora[key].minutes_from)), True)
    if asset in ("reference_facts", "fact_kinds"):
        minutes = _read(_sampled(sizes.meetings(key, "test"), study.judge.max_meetings)["summary_tokens"])
        if asset == "fact_kinds":  # One call has the minutes and their facts, and the other only the facts.
            return TokenCounts(3 * minutes.read, _VERDICTS_SHARE * 2 * minutes.read, 2 * minutes.context)
        return TokenCounts(minutes.read, minutes.read, 2 * minutes.context)
    most = study.judge.max_meetings if asset in ("judge_scores", "fact_scores") else None
    test = pl.concat(_sampled(sizes.meetings(domain, "test"), most) for domain in study.domains)
    if asset == "fact_scores":  # One call has the minutes, and at worst all the reference's facts.
        minutes = _read(test["summary_tokens"])
        return TokenCounts(2 * minutes.read, _VERDICTS_SHARE * minutes.read, 2 * minutes.context)
    system = workspace.systems[key]
    window = None if system.external else study.generation_window(system.model)
    reads_all = window is None or (asset != "likelihood_scores" and study.merges_long_meetings(system.model))
    if asset == "predictions":
        return _writing(study, test, window, reads_all)
    seen, minutes_tokens = _read(test["tokens"].clip(upper_bound=window)), float(_written(study, test).sum())
    read = float(test["tokens"].sum()) if reads_all else seen.read
    if asset == "likelihood_scores":
        return TokenCounts(read + minutes_tokens, 0, seen.context)
    # The judge reads the minutes and writes their facts. Its three calls then hold five more texts of that length.
    return TokenCounts(read + 5.5 * minutes_tokens, 1.5 * minutes_tokens, seen.context)


def _written(study: Study, meetings: pl.DataFrame) -> pl.Series:
    return meetings["summary_tokens"].clip(upper_bound=study.generation.max_new_tokens)


def _writing(study: Study, meetings: pl.DataFrame, window: int | None, reads_all: bool) -> TokenCounts:
    lengths, written = meetings["tokens"], _written(study, meetings)
    seen = lengths.clip(upper_bound=window)
    parts = (lengths / seen).ceil() * (lengths > seen) * reads_all  # Each part's minutes are written and then read.
    of_parts, read = float((parts.fill_nan(0) * written).sum()), float((lengths if reads_all else seen).sum())
    return TokenCounts(read + of_parts, float(written.sum()) + of_parts, _read(seen).context)


def _sampled(meetings: pl.DataFrame, most: int | None) -> pl.DataFrame:
    return meetings.sample(most, seed=0) if most and most < len(meetings) else meetings


def _lengths(sizes: Sizes, domains: Iterable[str], split: str, condition: str) -> pl.Series:
    examples = (example for domain in domains for example in sizes.examples(domain, split, condition).values())
    return pl.Series([example["tokens"] for example in examples if example], dtype=pl.Int64)


def _read(lengths: pl.Series) -> TokenCounts:
    total = float(lengths.sum())
    return TokenCounts(total, 0, float((lengths * lengths).sum()) / max(1, total))
