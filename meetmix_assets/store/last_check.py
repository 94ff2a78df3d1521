"""`last_check.json`: a study's settings and statuses, which let its folder be opened without the study file."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.files import write_text
from meetmix_assets.store.folder import StudyFolder


class CheckedPartition(BaseModel):
    status: Literal["current", "missing", "outdated"]
    reason: str
    contents: str | None
    """The `contents_digest` of the output that had this status."""


class LastCheck(BaseModel):
    recorded_at: datetime
    """When the settings or a status were last found to have changed."""
    settings: dict[str, Any]
    prompts: dict[str, str]
    partitions: dict[str, CheckedPartition]
    """Each partition's recorded status, keyed by `asset/key`."""


def read_last_check(folder: StudyFolder) -> LastCheck:
    remedy = "On a machine that has the study file, run `meetmix report --study FILE` once, and copy the folder again."
    try:
        return LastCheck.model_validate_json(folder.last_check.read_bytes())
    except FileNotFoundError:
        raise MeetMixError(
            f"{folder.root} cannot be opened without its study file, because it has no {folder.last_check.name}. "
            f"{remedy}"
        ) from None
    except (OSError, ValidationError) as error:
        raise MeetMixError(f"{folder.last_check} is damaged or cannot be read. {remedy}") from error


def write_last_check(
    folder: StudyFolder, settings: dict[str, Any], prompts: dict[str, str], partitions: dict[str, CheckedPartition]
) -> None:
    """Write `last_check.json`, unless it already has the same settings, prompts and statuses."""
    with suppress(MeetMixError):
        stored = read_last_check(folder)
        if (stored.settings, stored.prompts, stored.partitions) == (settings, prompts, partitions):
            return
    check = LastCheck(recorded_at=datetime.now(UTC), settings=settings, prompts=prompts, partitions=partitions)
    with suppress(OSError):  # A study on a read-only disk can still be queried.
        write_text(folder.last_check, check.model_dump_json(indent=1))
