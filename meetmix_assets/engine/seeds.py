"""Building a study's automatic seeds round by round."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from meetmix_assets.assets.answers.comparing import comparisons, metrics_of, score_partitions, scoreboard
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import some_of
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.progress import log
from meetmix_assets.decision.stopping import Allowance, InterimAnalysis, SeedChoice, choose_seeds, deciding_metric
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.forecast.cap import Hours
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import with_upstreams
from meetmix_assets.report.stopping import stopping_lines
from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.seeds import added_systems, record_added_systems
from meetmix_assets.study import systems_of
from meetmix_assets.study.grid import WHOLE_STUDY, automatic_systems
from meetmix_assets.study.metrics import metric_named

Build = Callable[[Workspace, Sequence[Partition]], None]

_STOPPING = "stopping.json"


def settle_seeds(workspace: Workspace, build: Build) -> tuple[Workspace, SeedChoice]:
    """Train and score seeds until no question is open. Return the study with the seeds that it needed."""
    folder, first = workspace.folder, systems_of(workspace.with_added(()).study).keys()
    folder.create()

    def look_after_building(systems: frozenset[str]) -> InterimAnalysis:
        so_far = workspace.with_added(systems)
        if new := sorted(systems - first - set(added_systems(folder))):
            log.info(f"adding seeds: {some_of(new)}")
        # An earlier run's seeds stay in the study until this one is sure that it does not need them.
        record_added_systems(folder, [*added_systems(folder), *new])
        build(so_far, with_upstreams(so_far, [Partition("audit", WHOLE_STUDY), *_deciding_scores(so_far)]))
        return look_at(so_far, Hours(so_far, card_for(so_far)).allowance())

    choice = choose_seeds(workspace.study, look_after_building)
    if all(status.state != "unscored" for status in choice.questions):
        of_other_study_files = set(added_systems(folder)) - set(automatic_systems(workspace.study))
        record_added_systems(folder, of_other_study_files | (choice.systems - first))
    return workspace.with_added(choice.systems), choice


def look_at(workspace: Workspace, allowance: Allowance | None = None) -> InterimAnalysis:
    job = Planner(workspace.with_every_seed).job(Partition("contrasts", WHOLE_STUDY))
    return InterimAnalysis(scoreboard(job), comparisons(job), allowance or Allowance())


def explain_stopping(workspace: Workspace, choice: SeedChoice) -> list[str]:
    """Say what is settled and what is open. It is kept for the UI, with a digest of what it was said about."""
    hours = Hours(workspace, card_for(workspace))
    lines = list(stopping_lines(choice, workspace.study.stopping, hours.spent, hours.again))
    with suppress(OSError):  # The disk may be read-only.
        write_checked_json(workspace.folder.cache / _STOPPING, {_grounds(workspace): lines})
    return lines


def why_seeds_stopped(workspace: Workspace) -> list[str]:
    kept = read_checked_json(workspace.folder.cache / _STOPPING) if automatic_systems(workspace.study) else None
    return list(kept.get(_grounds(workspace), [])) if kept else []


def _grounds(workspace: Workspace) -> str:
    scores = filter(None, map(Planner(workspace).current, _deciding_scores(workspace)))
    settings = workspace.study.model_dump(mode="json", include={"stopping", "decision", "baseline"})
    return digest([settings, [output.contents_digest for output in scores]])


def _deciding_scores(workspace: Workspace) -> list[Partition]:
    """The other scores wait for the last round, so that a judge which decides nothing is loaded only then."""
    study = workspace.study
    metric = metric_named(deciding_metric(study), metrics_of(study))
    return [partition for partition in score_partitions(workspace) if metric in STEPS[partition.asset].metrics(study)]
