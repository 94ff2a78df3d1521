"""What a step declares of a partition's size, for the forecast. Minutes are taken to be as long as their references."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Output, Partition
from meetmix_assets.study import Mixture
from meetmix_assets.study.searches import PilotSeries


class Sizes(Protocol):
    """The token counts of a study's meetings and mixtures. What is not built yet is estimated."""

    workspace: Workspace

    def current(self, partition: Partition) -> Output | None: ...

    def meetings(self, domain: str, *splits: str) -> pl.DataFrame:
        """Return a row for each meeting, with its `tokens`, its `summary_tokens` and whether it is `unlabelled`."""

    def examples(self, domain: str, split: str, condition: str) -> Mapping[str, dict[str, Any] | None]: ...

    def mixture_domains(self, key: str) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Workload:
    """The tokens that a model reads and writes for one partition or, if it is trained, in one epoch."""

    read: float
    written: float = 0
    context: float = 0
    """The length of the sequence that the average token is in."""
    dev: "Workload | None" = None
    """For a training, the pass over the dev meetings."""

    @property
    def total(self) -> float:
        return self.read + self.written


@dataclass(frozen=True)
class FixedCost:
    """The workload of a partition that uses no model under [models]."""

    model: str = ""
    """A name for the model that it loads by itself, if any."""
    gpu_seconds: tuple[float, float] = (0, 0)
    """The best case and the worst, without the start of its worker."""
    download_gb: float = 0
    """The disk that all the step's partitions share."""
    disk_gb: float = 0
    location: str = ""
    """Where its model is, if that is an encoder. With `embeds`, this gives its time on a CPU."""
    embeds: Workload | None = None


def reading(lengths: pl.Series) -> Workload:
    total = float(lengths.sum())
    return Workload(total, 0, float((lengths * lengths).sum()) / max(1, total))


def minutes_tokens(sizes: Sizes, meetings: pl.DataFrame) -> pl.Series:
    return meetings["summary_tokens"].clip(upper_bound=sizes.workspace.study.generation.max_new_tokens)


def writing_minutes(sizes: Sizes, meetings: pl.DataFrame, window: int, merges: bool) -> Workload:
    lengths, written = meetings["tokens"], minutes_tokens(sizes, meetings)
    seen = lengths.clip(upper_bound=window)
    parts = (lengths / seen).ceil() * (lengths > seen) * merges  # Each part's minutes are written and then read.
    of_parts, read = float((parts.fill_nan(0) * written).sum()), float((lengths if merges else seen).sum())
    return Workload(read + of_parts, float(written.sum()) + of_parts, reading(seen).context)


def scored_meetings(sizes: Sizes, domains: Iterable[str] = (), most: int | None = None) -> pl.DataFrame:
    """Return up to `most` test meetings of each of `domains`, which by default are all the study's."""
    by_domain = (sizes.meetings(domain, "test") for domain in domains or sizes.workspace.study.domains)
    return pl.concat(rows.sample(most, seed=0) if most and most < len(rows) else rows for rows in by_domain)


def training_epoch(
    sizes: Sizes, drawn: Mixture | PilotSeries, tokens: float, shares: Mapping[str, float] | None = None
) -> Workload:
    """By default, the domains have equal shares of the tokens."""

    def examples(domains: Iterable[str], split: str) -> Workload:
        found = (example for domain in domains for example in sizes.examples(domain, split, drawn.condition).values())
        return reading(pl.Series([example["tokens"] for example in found if example], dtype=pl.Int64))

    domains = sizes.workspace.study.training_domains_of(drawn.scheme)
    shares = shares or dict.fromkeys(domains, 1 / len(domains))
    context = sum(share * examples([domain], "train").context for domain, share in shares.items())
    return Workload(tokens, 0, context, examples(domains, "dev"))
