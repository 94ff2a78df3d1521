"""Building each model's steps on a few meetings, through the study's executor. Only the measured speeds are kept."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.before_running import problems_before_running
from meetmix_assets.engine.building import order_for
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.executors.registry import execute
from meetmix_assets.engine.forecast.estimate import tokens_in_a_pass, working_seconds
from meetmix_assets.engine.forecast.rehearsal.measurement import measurement_of
from meetmix_assets.engine.forecast.rehearsal.small_study import SmallStudies
from meetmix_assets.engine.forecast.rehearsal.speeds import RehearsedSpeed, keep_speed
from meetmix_assets.engine.forecast.sizes import OfflineSizes, Sizes
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import all_partitions, select_partitions, with_upstreams
from meetmix_assets.engine.vllm_sharing import followers_of
from meetmix_assets.store.files import locked
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.outputs import Output, Partition

Trial = tuple[str, str]
"""A model's name under [models], or "" for a step that loads its own, and an asset."""

_CURE = (
    "If a context was exceeded, give its server a longer context, or lower the window. Otherwise choose a stronger "
    "model, or a server that enforces JSON schemas; for a reasoning model, raise reasoning_tokens."
)


@dataclass(frozen=True)
class TrialResult:
    model: str
    task: str
    problem: str | None = None
    """What failed, and its cure. It is None if the trial passed."""
    tried: str | None = None
    device: str | None = None
    peak_gb: float | None = None
    tokens_per_second: float | None = None
    seconds: float | None = None


def rehearse_study(workspace: Workspace, only: Sequence[str] = ()) -> list[TrialResult]:
    """Return a result for each model and asset, and for each other problem that would keep `run` from starting."""
    workspace.require_study_file("rehearse it")
    partitions, folder = select_partitions(workspace, only=only), workspace.folder
    if not any(_trial_of(workspace, partition) for partition in partitions):
        raise MeetMixError("There is nothing to rehearse, because the study uses no model.")
    problems, studies = problems_before_running(workspace, partitions), SmallStudies(workspace, partitions)
    folder.create()
    # A small study has a lock of its own on the CPU, so the one that all studies share is taken here.
    with locked(folder.compute_lock, "another rehearsal, or a step that has a model loaded"):
        shutil.rmtree(folder.rehearsal, ignore_errors=True)
        try:
            results = list(_Rehearsal(workspace, partitions, studies).results())
        finally:
            shutil.rmtree(folder.rehearsal, ignore_errors=True)
    found_in_trials = {result.problem for result in results}
    return results + [TrialResult("", "checks", problem) for problem in problems if problem not in found_in_trials]


class _Rehearsal:
    def __init__(self, workspace: Workspace, partitions: Sequence[Partition], studies: SmallStudies) -> None:
        self._workspace = workspace
        self._hardest, self._typical = studies.hardest(), studies.typical(on_gpu=card_for(workspace) is not None)
        self._choices = _choices(workspace, partitions, self._hardest)
        self._built: dict[tuple[StudyFolder, Partition], Output | MeetMixError] = {}

    def results(self) -> Iterator[TrialResult]:
        for number, ((model, asset), choices) in enumerate(self._choices.items(), 1):
            log.info(f"[{number}/{len(self._choices)}] {model} {asset}")
            try:
                yield self._try(model, choices)
            except MeetMixError as error:
                yield TrialResult(model, asset, str(error))

    def _try(self, model: str, choices: list[Partition]) -> TrialResult:
        small, step = self._hardest, STEPS[choices[0].asset]
        # If an adapter cannot be trained, the zero-shot model writes the minutes.
        partition = next((p for p in choices if not self._failed_upstream(small, p)), choices[0])
        output = self._output(small, partition)
        failed = {name: found.message for name, found in output.manifest.findings.items() if not found.passed}
        is_unusable = not step.training and "error" in map(step.severity_of, failed)  # One step may not lower the loss.
        if is_unusable or (step.failed_calls and step.failed_calls(Planner(small).job(partition), output)):
            raise MeetMixError(" ".join([*failed.values(), _CURE]))
        hard, seconds = measurement_of(small, partition), output.manifest.seconds
        result = TrialResult(model, step.asset, None, partition.key, hard.device, hard.peak_gb, None, seconds)
        if hard.peak_gb is None or not (step.training or step.is_timed_in_rehearsal):
            return result
        output = self._output(self._typical, partition)
        usual = measurement_of(self._typical, partition)
        seconds = min(working_seconds(output), output.manifest.seconds - usual.load_seconds)
        rate = tokens_in_a_pass(Sizes(self._typical), partition) / seconds
        speed = RehearsedSpeed(usual.device, rate, output.manifest.seconds - seconds)
        keep_speed(self._workspace, model, step.asset, speed)
        return replace(result, peak_gb=max(hard.peak_gb, usual.peak_gb or 0), tokens_per_second=rate)

    def _output(self, small: Workspace, partition: Partition) -> Output:
        if failure := self._failed_upstream(small, partition):
            raise MeetMixError(f"It was not tried, because {failure}")
        if isinstance(outcome := self._build(small, partition), MeetMixError):
            raise outcome
        return outcome

    def _failed_upstream(self, small: Workspace, partition: Partition) -> str:
        """Build the upstreams, unless one is known to fail, and say which failed."""
        upstreams = [upstream for upstream in with_upstreams(small, [partition]) if upstream != partition]

        def failures() -> str:
            outcomes = ((p.asset, self._built.get((small.folder, p))) for p in upstreams)
            return " ".join(f"{asset} failed. {error}" for asset, error in outcomes if isinstance(error, MeetMixError))

        for upstream in upstreams:
            if not failures():
                self._build(small, upstream)
        return failures()

    def _build(self, small: Workspace, partition: Partition) -> Output | MeetMixError:
        """An error is kept, so that nothing fails twice and one rehearsal shows every fault."""
        if (place := (small.folder, partition)) not in self._built:
            try:
                self._built[place] = self._execute(small, partition)
            except MeetMixError as error:
                self._built[place] = MeetMixError(str(error))  # Its traceback would keep the model in memory.
            except Exception as error:
                log.exception(f"{partition} failed")
                last_line = f"{type(error).__name__}: {error}".strip().splitlines()[-1]
                self._built[place] = MeetMixError(f"An unexpected error, whose traceback is above: {last_line}")
        return self._built[place]

    def _execute(self, small: Workspace, partition: Partition) -> Output:
        order, planner = order_for(small, partition, rebuild=False), Planner(small)
        if not order.output():
            ahead = [choices[0] for choices in self._choices.values() if small is self._hardest]
            left = [p for p in with_upstreams(small, ahead) if not planner.current(p)]
            execute(replace(order, followers=followers_of(small, partition, left, left)))
        if (output := order.output()) is None:
            raise MeetMixError(f"{partition} was built, but is not in {small.folder.root}. Is it a shared folder?")
        return output


def _trial_of(workspace: Workspace, partition: Partition) -> Trial | None:
    step = STEPS[partition.asset]
    needs = step.needs(workspace, partition.key)
    uses_a_model = needs.model or needs.gpus is not None
    return (needs.model or "", step.asset) if uses_a_model and not step.makes_few_calls else None


def _choices(workspace: Workspace, partitions: Sequence[Partition], small: Workspace) -> dict[Trial, list[Partition]]:
    """Return the small study's partitions that can stand for each trial. The hardest comes first."""
    wanted = {trial for partition in partitions if (trial := _trial_of(workspace, partition))}
    trained = {model for model, asset in wanted if STEPS[asset].training}  # An adapter stands for pilots too.
    left_out, sizes = set(all_partitions(workspace)).difference(partitions), OfflineSizes(small)

    def is_chosen(partition: Partition) -> bool:
        if (trial := _trial_of(small, partition)) is None:
            return True
        return partition not in left_out and (trial[0] in trained if STEPS[trial[1]].training else trial in wanted)

    def hardness(partition: Partition) -> tuple[float, int]:
        has_tokens = STEPS[partition.asset].needs(small, partition.key).model and not STEPS[partition.asset].training
        return tokens_in_a_pass(sizes, partition) if has_tokens else 0, len(with_upstreams(small, [partition]))

    choices = defaultdict(list)
    for partition in all_partitions(small):
        if (trial := _trial_of(small, partition)) and all(map(is_chosen, with_upstreams(small, [partition]))):
            choices[trial].append(partition)
    for model, asset in sorted(wanted - choices.keys()):
        if not STEPS[asset].training:
            log.warning(f"{asset} with {model} is not tried, because a small study has no such partition.")
    return {trial: sorted(found, key=hardness, reverse=True) for trial, found in choices.items()}
