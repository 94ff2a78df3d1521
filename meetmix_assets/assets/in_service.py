"""Finding the version that a study has in service, also on a machine that lacks the folder under [service]."""

from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.files import read_derived_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.history import last_change, read_history
from meetmix_assets.store.service import ServiceFolder
from meetmix_assets.study import Study, load_study
from meetmix_assets.study.service import Version


def with_its_service(origin: str, study: Study, folder: StudyFolder) -> tuple[Study, str | None]:
    """Return the study with the current version as its baseline and, if that version cannot be read, why not."""
    if not study.service:
        return study, None
    try:
        version = ServiceFolder(study.service.path).in_service(folder)
        return load_study(origin, Version(study.service.path / version)) if version else study, None
    except MeetMixError as error:
        history = read_history(folder)
        if not (last := last_change(history)):
            raise
        if not (version := last.left_in_service):
            return study, str(error)
        model = next((entry.answer.model for entry in history if entry.promoted == version), last.answer.model)
        return load_study(origin, Version(_where_it_was_scored(folder, study.service.path / version), model)), str(
            error
        )


def _where_it_was_scored(folder: StudyFolder, version: Path) -> Path:
    """A folder that is absent keeps its pinned digest, but only under the path that it had on the other machine."""
    pinned = map(Path, reversed(read_derived_json(folder.pins) or {}))
    return next((path for path in pinned if path.is_absolute() and path.parts[-2:] == version.parts[-2:]), version)
