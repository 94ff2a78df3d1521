"""`promoted/`: an archive of each promoted version. Storage copies these, so that another machine has the baseline."""

import tarfile
import uuid
from pathlib import Path

from meetmix_assets.core.paths import filling
from meetmix_assets.store.files import flush_to_disk
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.placeholders import fetch_weights, placeholder_of

ARCHIVE = "version.tar"


def is_archived(study: StudyFolder, version: str) -> bool:
    archive = study.promoted / version / ARCHIVE
    return archive.exists() or placeholder_of(archive).exists()


def archive_version(study: StudyFolder, version: Path) -> None:
    archive = study.promoted / version.name / ARCHIVE
    archive.parent.mkdir(parents=True, exist_ok=True)
    unfinished = archive.with_name(f".{uuid.uuid4().hex}")
    with tarfile.open(unfinished, "w", dereference=True) as packing:
        packing.add(version, ".")
    flush_to_disk(unfinished)
    unfinished.replace(archive)


def unpack_version(study: StudyFolder, version: Path) -> None:
    fetch_weights(study.promoted / version.name)
    with tarfile.open(study.promoted / version.name / ARCHIVE) as archive, filling(version) as unfinished:
        archive.extractall(unfinished, filter="data")
