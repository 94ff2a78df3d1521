"""`seeds.json`: the automatic seeds that the last run chose. The next run works them out from the scores again."""

from collections.abc import Iterable

from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.folder import StudyFolder


def added_systems(folder: StudyFolder) -> list[str]:
    return list(read_checked_json(folder.seeds) or [])


def record_added_systems(folder: StudyFolder, systems: Iterable[str]) -> None:
    if (listed := sorted(set(systems))) != added_systems(folder):
        write_checked_json(folder.seeds, listed)
