"""Putting an adapter that passes the gate into service, and taking it out again."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from meetmix_assets.api.export import export_system
from meetmix_assets.assets.answers.gate import GATE
from meetmix_assets.assets.training.learnt_texts import texts_in_study
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.gating import GateResult, gate_answer
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.storage import (
    archive_version_in_service,
    copy_the_undo,
    fetch_news,
    fetch_version_in_service,
    remote_of,
    writing,
)
from meetmix_assets.store.history import Answer, read_history, store_entry
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.service import ServiceFolder
from meetmix_assets.study.frozen import export_record


def promote_adapter(workspace: Workspace, system: str | None = None) -> GateResult:
    workspace.require_study_file("promote an adapter")
    workspace.require_its_service("promote an adapter")
    service = service_of(workspace)
    # In an outage, this machine may not know of the last promotion or undo.
    with writing(workspace, warns=False, despite_an_outage=False) as session, ExitStack() as changing:
        fetch_version_in_service(workspace)  # It may have been undone elsewhere during the training.
        changing.enter_context(service.changing())
        workspace = with_the_version_in_service(workspace)  # Another promotion may have held the lock.
        answer, version = gate_answer(workspace, system), None
        if answer.gate.verdict == "promote" and (entry := answer.entry):
            replaced, version = service.in_service(workspace.folder), service.start_version(workspace.folder)
            export_system(workspace, entry.answer.system, version)
            _require_still_current(workspace, entry.answer)
            change = {"promoted": version.name, "replaced": replaced, "promoted_at": datetime.now(UTC)}
            service.finish_version(entry.model_copy(update=change))
        _record(workspace, service)
    if session.left_behind:
        raise MeetMixError(f"{f'{version} is in service here. ' if version else ''}{session.left_behind}")
    return GateResult.of(workspace, answer, version)


def undo_promotion(workspace: Workspace, allow_removed_meetings: bool = False) -> Path | None:
    """Return the folder that is in service afterwards. This works even if the current version is damaged."""
    workspace.require_study_file("undo a promotion")
    service = service_of(workspace)
    service.in_service(workspace.folder)  # This refuses a machine that lacks the folder, before the lock creates it.
    with service.changing():
        version = service.in_service(workspace.folder)
        entry = next((e for e in service.history(workspace.folder) if version and e.promoted == version), None)
        if entry is None:
            state = f"{service.current} was not set by a promotion" if version else "no version is in service"
            raise MeetMixError(f"There is nothing to undo: {state}.")
        previous = service.root / entry.replaced if entry.replaced else None
        if entry.replaced and not service.restore(workspace.folder, entry.replaced):
            raise MeetMixError(f"{version} stays in service, because {previous}, which it replaced, is gone.")
        if previous and not allow_removed_meetings:
            _refuse_if_trained_on_removed_meetings(workspace, previous)
        service.go_back(undone := entry.model_copy(update={"undone_at": datetime.now(UTC)}))
        _record(workspace, service)
    copy_the_undo(workspace, undone)
    return previous


def fetch_current_version(workspace: Workspace) -> Path | None:
    """Bring the service's folder up to date with storage, and return the version in service. An outage is an error."""
    workspace.require_study_file("fetch the version in service")
    service = service_of(workspace)
    if not (remote := remote_of(workspace)):
        raise MeetMixError("There is nowhere to fetch from, because the study has no section [storage].")
    fetch_news(remote)
    fetch_version_in_service(workspace)
    workspace = workspace.reopened()
    workspace.require_its_service("serve it")
    return service.root / workspace.in_service if workspace.in_service else None


def with_the_version_in_service(workspace: Workspace) -> Workspace:
    """Open the study again, but keep what its queries gave, as the warehouse may have grown since it was built."""
    return replace(workspace.reopened(), fetched=workspace.fetched)


def _refuse_if_trained_on_removed_meetings(workspace: Workspace, version: Path) -> None:
    record, job = export_record(version), replace(Planner(workspace).job(GATE), key=version.name)
    if record.study == workspace.study.name and not texts_in_study(job).issuperset(record.texts_learnt or ()):
        raise MeetMixError(
            f"Nothing was undone, because {version.name} was trained on meetings that have since been removed or "
            "edited, and could repeat their old text. To serve it all the same, pass --allow-removed-meetings."
        )


def _require_still_current(workspace: Workspace, answer: Answer) -> None:
    """An edit and a run during the export could have put other weights under the same key."""
    adapter = Planner(workspace).current(Partition("adapters", answer.system))
    if not adapter or adapter.manifest.digests["weights"] != answer.weights[answer.system]:
        raise MeetMixError(
            "The study changed during the promotion, so nothing was promoted. Run `meetmix run`, and promote again."
        )


def service_of(workspace: Workspace) -> ServiceFolder:
    if service := workspace.study.service:
        return ServiceFolder(service.path)
    raise MeetMixError('The study has nowhere to promote to. Add a section [service] with, say, path = "served".')


def _record(workspace: Workspace, service: ServiceFolder) -> None:
    """Bring the study's folder up to date with the service's. This also makes up for a promotion that was killed."""
    if not workspace.folder.exists:
        return
    archive_version_in_service(workspace)
    stored = read_history(workspace.folder)
    for entry in (entry for entry in service.history(workspace.folder) if entry not in stored):
        store_entry(workspace.folder, entry)
    refresh_database(with_the_version_in_service(workspace))
