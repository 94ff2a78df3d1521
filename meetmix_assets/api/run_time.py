"""How long a run will take. `init` and `plan` both print this forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.wording import duration
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.forecast.cpu.speeds import measured_speeds
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.hardware import GpuType
from meetmix_assets.engine.forecast.seeds import EXPECTED_SEEDS, with_expected_seeds, with_most_seeds
from meetmix_assets.engine.forecast.sizes import OfflineSizes, Sizes
from meetmix_assets.engine.forecast.whole_run import hours_by_asset
from meetmix_assets.engine.seeds import look_at
from meetmix_assets.engine.selection import all_partitions, select_partitions
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import automatic_systems


@dataclass(frozen=True)
class RunTime:
    by_asset: dict[str, float]
    """The expected hours, if one partition is built at a time."""
    fewest_hours: float
    """If automatic seeds add none."""
    most_hours: float
    """If automatic seeds reach their cap."""
    basis: str
    """Where the speeds come from, as a sentence."""

    @property
    def hours(self) -> float:
        return sum(self.by_asset.values())

    def __str__(self) -> str:
        said = [f"The run will take about {duration(self.hours)}, one partition at a time and without downloads."]
        if self.most_hours > self.fewest_hours:
            said.append(
                f"Automatic seeds make that at least {duration(self.fewest_hours)} and at most "
                f"{duration(self.most_hours)}; the forecast assumes that {EXPECTED_SEEDS}."
            )
        return " ".join(filter(None, [*said, self.basis]))


def counted_or_estimated(workspace: Workspace) -> tuple[Sizes, str]:
    """Return the sizes of the study with every seed and, if the tokenizer cannot count them, a caveat."""
    try:
        return _with_meetings_read(Sizes(workspace.with_every_seed)), ""
    except MeetMixError as error:
        _with_meetings_read(estimated := OfflineSizes(workspace.with_every_seed))
        return estimated, f"{' '.join(estimated.assumptions)} They could not be counted: {error}".strip()


def _with_meetings_read(sizes: Sizes) -> Sizes:
    for domain in sizes.workspace.study.domains:
        sizes.examples(domain, "test", "unpruned")
    return sizes


def run_time(workspace: Workspace, sizes: Sizes, partitions: Sequence[Partition]) -> RunTime:
    """A run of only some partitions adds no seeds."""
    card = card_for(workspace)
    estimator = Estimator(workspace, sizes, card)
    planned = expected = most = hours_by_asset(estimator, partitions)
    if automatic_systems(workspace.study) and set(partitions) == set(all_partitions(workspace)):
        look = look_at(workspace)
        expected, most = (
            hours_by_asset(Estimator(study, sizes, card), select_partitions(study))
            for study in (with_expected_seeds(workspace, look), with_most_seeds(workspace, look))
        )
    is_assumed = any(stage.is_assumed for stage in estimator.remaining(partitions))
    basis = [_basis(workspace, card)] if is_assumed else []
    if cap := workspace.study.stopping.gpu_hours:
        basis.append(f"The run stops sooner if it reaches stopping.gpu_hours, which is {cap:g}.")
    return RunTime(expected, sum(planned.values()), sum(most.values()), " ".join(basis))


def _basis(workspace: Workspace, card: GpuType | None) -> str:
    if card:
        return (
            f"That is on one {card.name}, by speeds that are computed from its data sheet and may be off by a factor "
            "of two. `meetmix rehearse` measures them."
        )
    if measured_speeds(workspace.folder):
        return "The speeds were measured on this CPU."
    return "That is on two cores of a typical CPU. `meetmix rehearse` measures this one."
