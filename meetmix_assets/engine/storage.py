"""How commands and jobs use `[storage]`: every one fetches first, and one that writes holds the claim and copies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS, same_trainings
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.building import Order
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.history import HistoryEntry
from meetmix_assets.store.outputs import Partition, version_name
from meetmix_assets.store.placeholders import LostObjectError, fetch_weights
from meetmix_assets.store.remote.claim import Claim
from meetmix_assets.store.remote.copier import Copier
from meetmix_assets.store.remote.erased import is_a_source, require_nothing_erased
from meetmix_assets.store.remote.fetching import fetch
from meetmix_assets.store.remote.remote import Remote
from meetmix_assets.store.service import ServiceFolder


def remote_of(workspace: Workspace) -> Remote | None:
    """A folder that was opened without its study file has none, as its settings may be someone else's."""
    url = workspace.study.storage.url
    return Remote(workspace.folder, url) if url and not workspace.last_check else None


def fetched(workspace: Workspace, needs_service: bool = False) -> Workspace:
    """Return the study with what other machines have stored. This takes no claim.

    It fetches no weights, except those of the version in service for a command that `needs_service`.
    """
    try:
        if not (remote := remote_of(workspace)):
            return workspace
        fetch_news(remote)
        if needs_service:
            fetch_version_in_service(workspace)
        require_nothing_erased(remote)
    except (MeetMixError, OSError) as error:
        log.warning(f"This machine's results may differ from those in storage. {error}")
    return workspace.reopened()


def fetch_news(remote: Remote) -> None:
    with remote.locked():
        if not remote.has_writers():
            fetch(remote, remote.bucket.read_index().index)


def fetch_version_in_service(workspace: Workspace) -> None:
    if (service := _stored_service(workspace)) and workspace.reopened().service_problem:
        service.catch_up(workspace.folder)


def archive_version_in_service(workspace: Workspace) -> None:
    if service := _stored_service(workspace):
        service.archive(workspace.folder)


def _stored_service(workspace: Workspace) -> ServiceFolder | None:
    study = workspace.study
    return ServiceFolder(study.service.path) if study.service and study.storage.url else None


@dataclass
class Writing:
    copier: Copier | None = None
    left_behind: str | None = None
    """Once the writing has ended, what is not copied and why."""

    def require_leave_to_build(self, partition: Partition) -> None:
        """Refuse work that could never be copied. `clean` needs current corpora, so those are always built."""
        if self.copier and not is_a_source(partition):
            if self.copier.claim.lost:
                raise self.copier.claim.lost
            require_nothing_erased(self.copier.claim.remote)


@contextmanager
def writing(workspace: Workspace, warns: bool = True, despite_an_outage: bool = True) -> Iterator[Writing]:
    """Hold the study's claim, and copy what is written. Without `warns`, the caller reports what is left behind."""
    if not (remote := remote_of(workspace)):
        yield Writing()
        return
    claim, has_failed = Claim(remote), True
    session = Writing(copier := Copier(claim))
    with claim.held(despite_an_outage):
        archive_version_in_service(workspace)  # It may have been promoted before the study had storage.
        try:
            with copier.running():
                yield session
                has_failed = False
        finally:
            session.left_behind = copier.left_behind()
            if session.left_behind and (warns or has_failed):
                log.warning(session.left_behind)


def copy_the_history(workspace: Workspace) -> None:
    """For a command that must not be refused, although a machine that is training holds the claim for hours."""
    try:
        with writing(workspace):
            pass
    except (MeetMixError, OSError) as error:
        log.warning(f"The history in storage does not have this entry yet. {error}")


def copy_the_undo(workspace: Workspace, undone: HistoryEntry) -> None:
    try:
        if remote := remote_of(workspace):
            remote.bucket.write_undo(undone)
    except MeetMixError as error:
        log.warning(f"The undo is done here, but other machines will not know until `meetmix gate` runs here. {error}")


def fetch_weights_for(order: Order) -> None:
    """Fetch what the order's worker will load. It is done here, because a cluster's nodes need not have the keys."""
    workspace, partition, planner = order.workspace, order.partition, Planner(order.workspace)
    if STEPS[partition.asset].training:
        try:
            fetch_weights(workspace.folder.unfinished.joinpath(*partition, version_name(order.fingerprint)))
        except LostObjectError as error:
            log.warning(f"{error} This training starts again from the beginning.")
        if partition.asset == "adapters":
            for _, same in list(same_trainings(planner.job(partition), ADAPTER_ASSETS, order.fingerprint))[:1]:
                fetch_weights(same.folder)
        return
    for built in (partition, *order.followers):
        for upstream in STEPS[built.asset].upstream(workspace, built.key):
            if upstream.asset in ADAPTER_ASSETS and (adapter := planner.current(upstream)):
                fetch_weights(adapter.folder)
