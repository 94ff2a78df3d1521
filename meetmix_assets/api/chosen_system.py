"""Finding the system that a user names in `meetmix export` or `meetmix summarize`."""

from meetmix_assets.assets.lengths import window_fields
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
    system = workspace.systems[keys[0]]
    if system.external:
        raise MeetMixError(f"{written} is minutes made elsewhere, and has no model here.")
    if not system.mixture:
        return planner.job(Partition("predictions", system.key)), None

    states = {key: planner.state(Partition("adapters", key)) for key in keys}
    losses = {key: state.output.manifest.metadata["dev loss"] for key, state in states.items() if state.output}
    if not losses:
        if damaged := next((key for key in keys if states[key].damage), None):
            raise MeetMixError(
                f"The adapter {damaged} is {states[damaged].reason}. Restore it from a copy, or train it again with "
                "`meetmix run --rebuild`."
            )
        raise MeetMixError(f"{written} is not trained yet. Train it with `meetmix run --only {keys[0]}`.")
    key = min(losses, key=lambda key: (states[key].status != "current", losses[key]))
    if len(keys) > 1:
        log.info(f"Of that recipe's trained seeds, {key} has the lowest dev loss.")
    job, state = planner.job(Partition("predictions", key)), states[key]
    if state.output and state.status != "current":
        _require_same_use(job, state.output, state.reason)
    return job, state.output


def _require_same_use(job: Job, adapter: Output, reason: str) -> None:
    """Raise an error if an outdated adapter was trained with a different base model, prompt or window.

    Any other change only gets a warning. For example, new meetings make an adapter outdated, but it still works.
    """
    wanted = {"model": job.model(job.system.model).identity, **window_fields(job)}
    if changed := [field for field, value in wanted.items() if adapter.manifest.fingerprint[field] != value]:
        raise MeetMixError(
            f"{job.key} was trained with another {' and '.join(changed)} than the study now has. Undo that change, or "
            "train it again with `meetmix run --rebuild`."
        )
    log.warning(f"{job.key} is outdated ({reason}). The adapter is used as it was trained.")
