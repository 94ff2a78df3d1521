"""Which of a recipe's seeds ships. No test score takes part, so the chosen adapter's scores are not biased upwards."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from meetmix_assets.assets.evaluation.predictions import predictions
from meetmix_assets.assets.lengths import window_fields
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.adapters import adapters
from meetmix_assets.store.outputs import Output, Partition


@dataclass(frozen=True)
class TrainedSeed:
    key: str
    adapter: Output
    is_current: bool
    changed_settings: list[str]
    """Which of the base model, prompt and window differ from training's. With any, the adapter cannot be used."""
    failed_checks: dict[str, str]
    """The message of each error check that its training or its minutes failed, by the check's name."""
    has_minutes: bool
    """Whether it has summarised the test meetings. Until then, the checks of its minutes have not run."""


def choose_seed(job: Job, keys: Iterable[str]) -> TrainedSeed | None:
    """Return the adapter to ship among the systems `keys`, or None if none is trained. `job` is any of the study's.

    The lowest dev loss decides only among those that are equally usable, sound, current and checked.
    """
    seeds = filter(None, (trained_seed(job, key) for key in keys))
    return min(
        seeds,
        key=lambda seed: (
            bool(seed.changed_settings),
            bool(seed.failed_checks),
            not seed.is_current,
            not seed.has_minutes,
            seed.adapter.manifest.metadata["dev loss"],
        ),
        default=None,
    )


def trained_seed(job: Job, key: str) -> TrainedSeed | None:
    partition = Partition("adapters", key)
    current = job.inputs.current(partition)
    adapter = current or job.workspace.outputs.last_used(partition)
    if adapter is None:
        return None
    return TrainedSeed(
        key,
        adapter,
        is_current=current is not None,
        changed_settings=[] if current else _changed_settings(replace(job, key=key), adapter),
        failed_checks=failed_checks(job, key, adapter),
        has_minutes=_minutes_of(job, key, adapter) is not None,
    )


def failed_checks(job: Job, key: str, adapter: Output) -> dict[str, str]:
    """A judge's failed checks are no fault of the adapter's, so only those of its training and its minutes count."""
    return {
        name: found.message
        for step, output in ((adapters, adapter), (predictions, _minutes_of(job, key, adapter)))
        for name, found in (output.manifest.findings.items() if output else ())
        if not found.passed and step.severity_of(name) == "error"
    }


def _minutes_of(job: Job, key: str, adapter: Output) -> Output | None:
    """Return the latest minutes that these weights wrote. New test meetings outdate them, but undo no failure."""
    partition = Partition("predictions", key)
    field, weights = f"weights of {Partition('adapters', key)}", adapter.manifest.digests["weights"]
    stored = filter(None, [job.inputs.current(partition), *reversed(job.workspace.outputs.versions(partition))])
    return next((minutes for minutes in stored if minutes.manifest.fingerprint.get(field) == weights), None)


def _changed_settings(job: Job, adapter: Output) -> list[str]:
    wanted = {"model": job.model(job.system.model).identity, **window_fields(job)}
    return [field for field, value in wanted.items() if adapter.manifest.fingerprint[field] != value]
