"""The cap on a study's hours: what is spent, what is planned, and whether a training may start."""

from collections.abc import Collection, Iterable
from functools import cached_property

from meetmix_assets.assets.answers.comparing import system_of
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.wording import duration
from meetmix_assets.decision.stopping import Allowance
from meetmix_assets.engine.forecast.estimate import Estimator, Stage, working_seconds
from meetmix_assets.engine.forecast.hardware import GpuType
from meetmix_assets.engine.forecast.sizes import OfflineSizes, Sizes
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.hours import counted_gpus, counted_hours, name_in_hours
from meetmix_assets.store.outputs import Partition


def hours_spent(workspace: Workspace) -> float:
    """An output from before hours were counted has its time in its manifest, and is taken to have used one GPU."""
    counted, outputs = counted_hours(workspace.folder), workspace.outputs
    loading = (p for p in outputs.stored_partitions() if p.asset in STEPS and STEPS[p.asset].may_load_a_model)
    earlier = [
        working_seconds(output)
        for partition in loading
        for output in outputs.versions(partition)
        if name_in_hours(output) not in counted
        if output.manifest.fingerprint.get("engine") != "openai"
    ]
    return sum(counted.values()) + float(sum(earlier)) / 3600


class Hours:
    """The study's GPU hours at one moment. Make a new one after anything is built."""

    def __init__(self, workspace: Workspace, gpu: GpuType | None, sizes: Sizes | None = None) -> None:
        """`sizes` must be those of the study with every seed."""
        self._workspace, self._cap = workspace, workspace.study.stopping.gpu_hours
        whole = workspace.with_every_seed
        self._estimator = Estimator(whole, sizes or OfflineSizes(whole), gpu)
        self._of_system: dict[str, float] = {}

    @cached_property
    def spent(self) -> float:
        return hours_spent(self._workspace)

    def to_build(self, partitions: Iterable[Partition]) -> float:
        return self._hours_of(self._estimator.remaining(list(partitions)))

    def of_systems(self, systems: Collection[str]) -> float:
        for system in set(systems) - self._of_system.keys():
            self._of_system[system] = self.to_build(self._by_system.get(system, []))
        return sum(self._of_system[system] for system in systems)

    def again(self, systems: Collection[str]) -> float:
        return self._hours_of(self._estimator.stages([p for system in systems for p in self._by_system[system]]))

    def _hours_of(self, stages: Iterable[Stage]) -> float:
        whole = self._estimator.workspace
        return sum(s.hours * counted_gpus(STEPS[s.asset].needs(whole, s.partitions[0].key).gpus) for s in stages)

    def allowance(self) -> Allowance:
        if self._cap is None:
            return Allowance(hours_of=self.of_systems)
        return Allowance(self._cap - self.spent - self.to_build(all_partitions(self._workspace)), self.of_systems)

    def why_not(self, training: Partition, under_way: Collection[Partition]) -> str | None:
        """Say why a training must not start. There must be hours left to score it, and all that is trained so far."""
        if self._cap is None or not self.to_build([training]):
            return None
        planned, sizes = all_partitions(self._workspace), self._estimator.sizes
        not_started = {p.key for p in planned if STEPS[p.asset].training and not sizes.current(p)}
        not_started -= {partition.key for partition in (training, *under_way)}
        needed = self.to_build(partition for partition in planned if system_of(partition) not in not_started)
        if self.spent + needed <= self._cap:
            return None
        return (
            f"stopping.gpu_hours is {self._cap:g}. The study has spent {duration(self.spent)}, and needs about "
            f"{duration(needed)} more with this training. Raise the cap to go on."
        )

    @cached_property
    def _by_system(self) -> dict[str, list[Partition]]:
        found: dict[str, list[Partition]] = {}
        for partition in all_partitions(self._estimator.workspace):
            found.setdefault(system_of(partition), []).append(partition)
        return found
