"""`erasures.json`: what `meetmix clean` must still know once the old text is gone. It holds no text."""

from dataclasses import asdict, dataclass, field

from meetmix_assets.store.files import read_json, write_json
from meetmix_assets.store.folder import StudyFolder


@dataclass(frozen=True)
class Erasures:
    learnt: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each outdated adapter, by the digest of its weights: the meeting of each text that it learnt, by digest."""
    leftovers: list[str] = field(default_factory=list)
    """What an erasure had to leave although it may hold erased text, such as a checkpoint or an annotators' sample."""
    vendor_files: list[str] = field(default_factory=list)
    """The digest of each file of minutes made elsewhere whose stored copy was erased, and whose cached facts stay."""


def read_erasures(folder: StudyFolder) -> Erasures:
    return Erasures(**read_json(folder.erasures)) if folder.erasures.exists() else Erasures()


def write_erasures(folder: StudyFolder, erasures: Erasures) -> None:
    if erasures != read_erasures(folder):
        write_json(folder.erasures, asdict(erasures))
