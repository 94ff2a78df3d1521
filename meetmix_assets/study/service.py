"""The section [service]: where promoted adapters go. The one in service is a frozen system, and the baseline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meetmix_assets.study.values import FilePath, Section

LIVE = "live"
LIVE_SYSTEM = f"frozen_{LIVE}"


class Service(Section):
    path: FilePath
    """The folder in which `meetmix promote` puts each version. The link `current` there names the version in service,
    which is scored as the system frozen_live and is the baseline. Before the first promotion, the gate compares with
    `baseline`, or else with the untrained model."""


@dataclass(frozen=True)
class Version:
    folder: Path
    stand_in: str | None = None
    """Set where the folder cannot be read: the model that it was trained from, whose settings stand in for its own."""


def with_version_in_service(settings: dict[str, Any], version: Version | None) -> dict[str, Any]:
    """Return a study file's settings as they stand while this version is in service, or none is."""
    frozen = settings.get("frozen", {})
    if "service" not in settings or not isinstance(frozen, dict):
        return settings
    if LIVE in frozen:
        raise ValueError(
            f"frozen.{LIVE}: [service] needs that name. Rename this system. To compare with it until the first "
            "promotion, also name it as the `baseline`."
        )
    if version:
        return settings | {"frozen": frozen | {LIVE: {"path": version.folder}}, "baseline": LIVE_SYSTEM}
    is_to_come = str(settings.get("baseline")).strip().lower() == LIVE_SYSTEM
    return settings | {"baseline": None} if is_to_come else settings
