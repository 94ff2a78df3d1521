"""Estimating the tokens and hours that a study has left, from its measured speeds or else from assumed ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import polars as pl

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.runner.selection import all_partitions
from meetmix_assets.runner.sizes import Sizes
from meetmix_assets.store.outputs import Output, Partition

# Tokens read plus written per second: a 7B model on a data-centre GPU, and a 135M model on two CPU cores.
_ASSUMED_ON_GPU = {"training": 3500, "answering": 5000}
_ASSUMED_ON_CPU = {"training": 100, "answering": 150}
_TRAINING = ("adapters", "pilots")
_FORWARD_SHARE = 1 / 3  # The cost of a dev token relative to a training token.


@dataclass(frozen=True)
class StageCost:
    asset: str
    model: str
    partitions: int
    tokens: int
    tokens_per_second: float
    basis: str

    @property
    def hours(self) -> float:
        return self.tokens / self.tokens_per_second / 3600


def remaining_costs(
    workspace: Workspace, sizes: Sizes, partitions: Sequence[Partition], on_gpu: bool
) -> list[StageCost]:
    """Return the estimated cost of each asset and model that has work left.

    Steps that neither train nor call a model take only minutes, and are left out.
    """
    stages: dict[tuple[str, str], list[Partition]] = defaultdict(list)
    for partition in all_partitions(workspace):
        model = STEPS[partition.asset].needs(workspace, partition.key).model
        if model and not STEPS[partition.asset].makes_few_calls:
            stages[partition.asset, model].append(partition)
    costs = []
    for (asset, model), stage_partitions in stages.items():
        if not (left := [p for p in stage_partitions if p in partitions and not sizes.current(p)]):
            continue
        built = {p: output for p in stage_partitions if (output := sizes.current(p)) and _is_timed_whole(output)}
        epochs = {p: _epochs_of(p, output) for p, output in built.items()}
        if built:
            tokens_done = sum(_tokens_per_pass(workspace, sizes, p) * epochs[p] for p in built)
            rate = tokens_done / sum(o.manifest.metadata.get("seconds", o.manifest.seconds) for o in built.values())
            passes, basis = fmean(epochs.values()), f"measured on {len(built)}"
        else:
            rate = (_ASSUMED_ON_GPU if on_gpu else _ASSUMED_ON_CPU)["training" if asset in _TRAINING else "answering"]
            passes = workspace.study.training_of(model).num_train_epochs if asset in _TRAINING else 1
            basis = "assumed, as of a 7B model on a GPU" if on_gpu else "assumed, as of a 135M model on 2 cores"
        basis += f"; {passes:.3g} epochs" if asset in _TRAINING else ""
        tokens = round(passes * sum(_tokens_per_pass(workspace, sizes, p) for p in left))
        costs.append(StageCost(asset, model, len(left), tokens, rate, basis))
    return costs


def _is_timed_whole(output: Output) -> bool:
    """Return whether the output's build time measures the model's speed. It does not if answers came from the cache."""
    if not output.file_of("model_usage").exists():
        return True
    usage = output.read("model_usage")
    return bool(len(usage)) and not usage["cached_calls"].sum()


def _epochs_of(partition: Partition, output: Output) -> int:
    if partition.asset == "pilots":
        return int(output.manifest.metadata["epochs"])
    return len(output.read("training_epochs")) if partition.asset == "adapters" else 1


def _dev_pass(workspace: Workspace, sizes: Sizes, condition: str) -> float:
    dev = (sizes.examples(domain, "dev", condition).values() for domain in workspace.study.training_domains)
    return _FORWARD_SHARE * float(sum(example["tokens"] for examples in dev for example in examples if example))


def _tokens_per_pass(workspace: Workspace, sizes: Sizes, partition: Partition) -> float:
    """Estimate the tokens that one pass over the partition reads and writes.

    This assumes that minutes are as long as their references, and that a list of facts is as long as its minutes.
    """
    study, key = workspace.study, partition.key
    if partition.asset == "adapters" and (mixture := workspace.systems[key].mixture):
        return float(sizes.mixture(mixture.key).domains["tokens"].sum()) + _dev_pass(
            workspace, sizes, mixture.condition
        )
    if partition.asset == "pilots":
        series, drawn = workspace.pilots[key].series, sizes.current(Partition("pilot_mixtures", key))
        tokens = drawn.manifest.metadata["tokens"] if drawn else series.budget_tokens
        return float(tokens) + _dev_pass(workspace, sizes, series.condition)
    if partition.asset == "pruned_transcripts":
        return float(sizes.meetings(key, "train", "dev")["tokens"].sum())
    if partition.asset == "reference_facts":
        return 2 * float(sizes.meetings(key, "test")["summary_tokens"].sum())
    test = pl.concat(sizes.meetings(domain, "test") for domain in study.domains)
    model = None if workspace.systems[key].external else workspace.systems[key].model
    read, written = test["tokens"], test["summary_tokens"].clip(upper_bound=study.generation.max_new_tokens)
    if model and (partition.asset == "likelihood_scores" or not study.merges_long_meetings(model)):
        read = read.clip(upper_bound=study.generation_window(model))
    elif model and partition.asset == "predictions":  # Each part's minutes are written once and read once.
        parts = (read / study.generation_window(model)).ceil()
        read = read + 2 * parts * written * (parts > 1)
    transcripts, minutes = read.sum(), written.sum()
    # The judge handles 7 texts as long as the minutes: it reads the minutes and writes their facts, and then its three
    # calls contain five more.
    return float(transcripts) + float(minutes) * (7 if partition.asset == "judge_scores" else 1)
