"""What is copied. An item is a file or an output's folder, is named by its path, and arrives whole or not at all."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from meetmix_assets.core.hashing import path_digest
from meetmix_assets.store.outputs import IN_USE, MANIFEST
from meetmix_assets.store.placeholders import read_placeholder
from meetmix_assets.store.promoted import ARCHIVE

PINS = "models.json"
ANNOTATIONS = "annotations/*/*"
OUTPUTS = "partitions/*/*/*"
CHECKPOINTS = "unfinished/*/*/*/checkpoint.pt"
_VERSIONS = f"promoted/*/{ARCHIVE}"
_BESIDE_A_CHECKPOINT = "step_losses.jsonl"
_RECORDS = ("format.json", PINS, "seeds.json", "erasures.json", "hours/*")
# They are uploaded in this order, so an output never arrives before its pins, nor a promotion before its version.
_ITEMS = (*_RECORDS, _VERSIONS, "history/*", ANNOTATIONS, OUTPUTS, CHECKPOINTS)
_DELETABLE = (OUTPUTS, "promoted/*", "unfinished/*/*/*", "annotations/*", "annotations/imported/*")


def matches(name: str, pattern: str) -> bool:
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)


def is_plain(name: str) -> bool:
    """Whether the path stays inside its folder, and is not hidden as temporary files and placeholders are."""
    return name.isprintable() and all(part and not part.startswith(".") for part in name.split("/"))


def is_item(name: str) -> bool:
    return is_plain(name) and any(matches(name, pattern) for pattern in _ITEMS)


def can_be_deleted(name: str) -> bool:
    return any(matches(name, pattern) for pattern in _DELETABLE)


def is_output(name: str) -> bool:
    return matches(name, OUTPUTS) and not name.endswith(f"/{IN_USE}")


def is_weights(name: str) -> bool:
    """Whether the item is one file of weights in a folder of its own. There may only be its placeholder."""
    return matches(name, CHECKPOINTS) or matches(name, _VERSIONS)


def belongs_to(name: str, file: str) -> bool:
    if is_output(name):
        return is_plain(file) and file.startswith(f"{name}/")
    return file in (name, companion_of(name))


def companion_of(name: str) -> str | None:
    """Return the file that travels with a checkpoint. It changes at every step, so it is no item of its own."""
    return f"{name.rpartition('/')[0]}/{_BESIDE_A_CHECKPOINT}" if matches(name, CHECKPOINTS) else None


def output_of(checkpoint: str) -> str:
    return "/".join(["partitions", *checkpoint.split("/")[1:-1]])


def is_finished(root: Path, name: str) -> bool:
    """Whether the item is the checkpoint of a training that has ended in this folder."""
    return matches(name, CHECKPOINTS) and (root / output_of(name)).exists() and not (root / name).parent.exists()


def versioned_file(name: str) -> str:
    """Return the file whose digest is the item's version. A manifest has the digests of its output's other files."""
    return f"{name}/{MANIFEST}" if is_output(name) else name


def local_versions(root: Path, *patterns: str) -> dict[str, str]:
    """Return the version of each item in the study's folder, or only of those that match `patterns`."""
    versions = {}
    names = (path.relative_to(root).as_posix() for pattern in patterns or _ITEMS for path in _paths(root, pattern))
    for name in filter(is_item, names):
        file = root / versioned_file(name)
        with suppress(FileNotFoundError, NotADirectoryError):  # It was just removed, or is not written yet.
            stored = read_placeholder(file) if is_weights(name) else None
            versions[name] = stored.digest if stored else path_digest(file)
    return versions


def _paths(root: Path, pattern: str) -> list[Path]:
    if is_weights(pattern):
        return sorted(folder / Path(pattern).name for folder in root.glob(str(Path(pattern).parent)))
    return sorted(root.glob(pattern))
