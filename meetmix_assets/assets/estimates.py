"""Mean scores with their intervals. They are computed from `meeting_scores` whenever they are shown.

They are not stored, so that a new series or a better interval never repeats the scoring or a call to the judge.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from meetmix_assets.assets.splits import without_seen_series
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.decision.scoreboard import meaningful_scores, sampling_weights
from meetmix_assets.decision.statistics.intervals import estimate
from meetmix_assets.decision.statistics.noise import Draws
from meetmix_assets.decision.statistics.panel import MeetingKey, Panel, Quantity
from meetmix_assets.store.outputs import Fingerprint, Output, Partition, read_table
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.metrics import BUILT_IN_METRICS, Metric


@dataclass(frozen=True)
class Sampling:
    """What intervals and tests depend on, apart from the scores."""

    series: frozenset[tuple[MeetingKey, str]]
    """The series of each test meeting, where training does not have that series."""
    draws: Draws
    seen_series: tuple[tuple[str, int], ...] = ()
    """Each domain with test series that training has too, and the number of their test meetings."""
    unlabelled: frozenset[MeetingKey] = frozenset()
    """The test meetings that have no reference."""

    @classmethod
    def of(cls, workspace: Workspace, find: Callable[[Partition], Output | None]) -> Self:
        """`find` gives the output of `corpora` whose meetings are used."""
        series: list[tuple[MeetingKey, str]] = []
        seen, unlabelled = [], []
        for domain in workspace.study.domains:
            if corpus := find(Partition("corpora", domain)):
                tested = _test_meetings(domain, corpus.file_of("meetings"), corpus.contents_digest)
                unlabelled += [(domain, meeting) for meeting in tested.filter("is_unlabelled")["meeting_id"]]
                if domain in _domains_with_series(workspace):
                    series += [
                        ((domain, m), group) for m, group in tested["meeting_id", "group_id"].drop_nulls().rows()
                    ]
                    seen += [(domain, count)] if (count := int(tested["is_seen"].sum())) else []
        draws = Draws(workspace.study.metrics.resamples, workspace.study.metrics.seed)
        return cls(frozenset(series), draws, tuple(seen), frozenset(unlabelled))

    @classmethod
    def for_verdicts(cls, job: Job) -> Self:
        """As `of`, but raise an error if the stored series are not those that the corpora now have."""
        seen = dict(cls.of(job.workspace, partial(_newest, job)).seen_series)

        def with_todays_series(partition: Partition) -> Output | None:
            output = _newest(job, partition)
            parts = ["test groups", *(["train transcripts"] if partition.key in seen else [])]
            if partition.key not in _domains_with_series(job.workspace) or (
                output and all(output.manifest.digests.get(p) in (None, job.inputs.digest(partition, p)) for p in parts)
            ):
                return output
            raise MeetMixError(
                f"The statistics need to know which meetings of {partition.key} form a series, but its stored "
                "meetings are missing or outdated. Read them again with `meetmix run --until corpora`."
            )

        return cls.of(job.workspace, with_todays_series)


def sampling_fields(job: Job) -> Fingerprint:
    """Return the fingerprint fields of `Sampling`."""
    metrics, stored = job.study.metrics, Sampling.of(job.workspace, partial(_newest, job))
    return {
        "metrics.resamples": metrics.resamples,
        "metrics.resample_by": metrics.resample_by,
        "metrics.seed": metrics.seed,
        **job.reads("corpora", _domains_with_series(job.workspace), "test groups"),
        **(
            {"the series that training lacks": digest([sorted(stored.series), stored.seen_series])}
            if stored.seen_series
            else {}
        ),
    }


def _newest(job: Job, partition: Partition) -> Output | None:
    return job.inputs.current(partition) or job.workspace.outputs.last_used(partition)


@lru_cache(maxsize=256)
def _test_meetings(domain: str, file: Path, _contents: str) -> pl.DataFrame:
    meetings = read_table(file, "meeting_id", "group_id", "split", "summary_tokens", "used").filter("used")
    return without_seen_series(meetings, domain).with_columns(is_unlabelled=pl.col("summary_tokens") == 0)


def holds_scores(output: Output) -> bool:
    return output.file_of("meeting_scores").exists()


def score_estimates(asset: str, output: Output, sampling: Sampling) -> pl.DataFrame:
    """Return the rows of the table `score_estimates` for an output that holds scores."""
    scale = tuple(output.manifest.fingerprint.get("scale", Metric.bounds))  # A rubric's, as it was when it scored.
    return _of_file(asset, output.file_of("meeting_scores"), output.contents_digest, sampling, scale)


def estimates_of(
    asset: str, meeting_scores: pl.DataFrame, sampling: Sampling, scale: tuple[float, float] = Metric.bounds
) -> pl.DataFrame:
    """Return the rows of `score_estimates` for one system's rows of `meeting_scores`. `scale` is a rubric's."""
    scores = meaningful_scores(meeting_scores).sort("domain", "meeting_id")
    panel = Panel.of(scores["domain", "meeting_id"].unique().rows(), dict(sampling.series))
    rows = []
    for (system, metric), of_metric in scores.group_by("system", "metric", maintain_order=True):
        bounds = BUILT_IN_METRICS.get(metric, Metric(metric, metric, bounds=scale)).bounds
        quantity = Quantity((np.array([of_metric["score"].to_numpy()], dtype=float),), bounds)
        about = {"asset": asset, "system": system, "metric": metric}
        in_macro = panel.count(of_metric["applies"].to_numpy()) > 0
        means = estimate(
            panel, quantity, sampling.draws, in_macro, sampling_weights(panel, of_metric, sampling.unlabelled)
        )
        rows += [about | asdict(mean) for mean in means]
    return TABLES["score_estimates"].frame(rows)


@lru_cache(maxsize=16_384)
def _of_file(asset: str, file: Path, _contents: str, sampling: Sampling, scale: tuple[float, float]) -> pl.DataFrame:
    """A run updates the database after each partition, and most scores are the same as the time before."""
    return estimates_of(asset, read_table(file), sampling, scale)


def _domains_with_series(workspace: Workspace) -> list[str]:
    return workspace.study.domains if workspace.study.metrics.resample_by == "group" else []
