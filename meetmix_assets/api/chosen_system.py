"""Finding the system that a user names in `meetmix export` or `meetmix summarize`."""

from meetmix_assets.assets.evaluation.seed_choice import TrainedSeed, choose_seed, trained_seed
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.decision.recipes import recipe_named, recipes_of
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Output, Partition


def chosen_system(workspace: Workspace, written: str) -> tuple[Job, Output | None]:
    """Return the named system's `predictions` job, and its adapter if it has one.

    `written` is a system's key, or a recipe's name from `meetmix advise`.
    """
    workspace.require_study_file("export or use a model")
    planner = Planner(workspace, "ask")
    keys = list(recipe_named(written, recipes_of(workspace.systems.values())).systems.values())
    job = planner.job(Partition("predictions", keys[0]))
    if job.system.external:
        raise MeetMixError(f"{written} is minutes made elsewhere, so MeetMix has no model for it. Name an adapter.")
    if not job.system.mixture:
        return job, None

    states = {key: planner.state(Partition("adapters", key)) for key in keys}
    seed = choose_seed(job, [key for key in keys if not states[key].damage])
    if seed is None:
        if damaged := next((key for key in keys if states[key].damage), None):
            raise MeetMixError(
                f"The adapter {damaged} is {states[damaged].reason}. Restore it from a copy, or train it again with "
                "`meetmix run --rebuild`."
            )
        raise MeetMixError(f"{written} is not trained yet. Train it with `meetmix run --only {keys[0]}`.")
    if seed.changed_settings:
        raise MeetMixError(
            f"{seed.key} was trained with another {' and '.join(seed.changed_settings)} than the study now has. Undo "
            "that change, or train it again with `meetmix run --rebuild`."
        )
    if len(keys) > 1:
        _explain_choice(job, keys, seed)
    if not seed.is_current:
        log.warning(f"{seed.key} is outdated ({states[seed.key].reason}). The adapter is used as it was trained.")
    for check, message in seed.failed_checks.items():
        log.warning(f"{seed.key} failed the check {check}. {message}")
    return planner.job(Partition("predictions", seed.key)), seed.adapter


def _explain_choice(job: Job, keys: list[str], chosen: TrainedSeed) -> None:
    for other in filter(None, (trained_seed(job, key) for key in keys)):
        if other.failed_checks and not chosen.failed_checks:
            log.info(f"{other.key} is passed over, because it failed {' and '.join(other.failed_checks)}.")
    log.info(f"Of that recipe's seeds, {chosen.key} is chosen, for its checks and its dev loss. No test score counted.")
