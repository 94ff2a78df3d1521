"""Why a partition has its status."""

from dataclasses import dataclass
from typing import Literal

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import DIGEST_PREFIX
from meetmix_assets.store.outputs import EDITED_FILES, Fingerprint, Partition

ReasonKind = Literal[
    "up to date",
    "not built",
    "inherited",
    "unreadable",
    "damaged",
    "known to be wrong",
    "changed",
    "waiting",
    "held back",
    "recorded",
]


@dataclass(frozen=True)
class Reason:
    kind: ReasonKind
    text: str
    """For people to read. Code goes by the kind."""
    upstream: tuple[Partition, ...] = ()
    """The partitions that a waiting one waits for."""


class NotCurrentError(MeetMixError):
    """A partition is not current. The problem is kept apart from the advice, which differs in the Dagster UI."""

    def __init__(self, problem: str, advice: str = "", retrain: Partition | None = None) -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.problem, self.retrain = problem, retrain


def is_a_digest(field: str, stored: Fingerprint, wanted: Fingerprint) -> bool:
    return str(wanted.get(field, stored.get(field))).startswith(DIGEST_PREFIX)


def change_of(field: str, stored: Fingerprint, wanted: Fingerprint) -> Reason:
    """Describe a field that differs. A fingerprint leaves out a setting that has its default value."""
    if field == EDITED_FILES:
        names = edit["names"] if isinstance(edit := wanted.get(field), dict) else []
        return Reason(
            "changed", f"{some_of(names, 3)}, which the function reads, changed" if names else f"{field} changed"
        )
    is_opaque = is_a_digest(field, stored, wanted)
    if field not in stored:
        change = "is now used" if is_opaque else f"is now {wanted[field]}"
    elif field not in wanted:
        change = "is no longer used" if is_opaque else f"is no longer {stored[field]}"
    else:
        change = "changed" if is_opaque else f"changed from {stored[field]} to {wanted[field]}"
    return Reason("changed", f"{field} {change}")
