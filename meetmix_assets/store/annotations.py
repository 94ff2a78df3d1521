"""Samples for annotators, and their labels. Build steps and `meetmix clean` never write or remove these files."""

from pathlib import Path, PurePath
from typing import Any

from meetmix_assets.core.hashing import bytes_digest, short
from meetmix_assets.store.files import read_json, write_bytes, write_json
from meetmix_assets.store.folder import StudyFolder

StoredLabels = dict[str, dict[str, dict[str, Any]]]
"""Each label (null for a blank) and its reason, keyed by annotator and then by item id."""


class Annotations:
    def __init__(self, folder: StudyFolder) -> None:
        self._root = folder.annotations
        self.lock = folder.lock("annotations")

    def samples(self, kind: str = "*") -> list[str]:
        return sorted(file.parent.name for file in self._root.glob(f"{kind}-*/key.json"))

    def key_file(self, sample: str) -> Path:
        return self._root / sample / "key.json"

    def labels_file(self, sample: str) -> Path:
        return self._root / sample / "labels.json"

    def key(self, sample: str) -> dict[str, Any]:
        key: dict[str, Any] = read_json(self.key_file(sample))
        return key

    def labels(self, sample: str) -> StoredLabels:
        return read_json(self.labels_file(sample)) if self.labels_file(sample).exists() else {}

    def add_sample(self, sample: str, key: dict[str, Any]) -> None:
        """Store a sample's answer key unless it exists. A sample is named after its contents, so that one is equal."""
        if not self.key_file(sample).exists():
            self.key_file(sample).parent.mkdir(parents=True, exist_ok=True)
            write_json(self.key_file(sample), key)

    def keep_sheet(self, name: str, data: bytes) -> None:
        """Keep an unchanged copy of an imported sheet, so that even a label that was replaced can be recovered."""
        copy = self._root / "imported" / f"{short(bytes_digest(data))}{PurePath(name).suffix.lower()}"
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            write_bytes(copy, data)

    def set_labels(self, sample: str, labels: StoredLabels) -> None:
        """Replace the sample's stored labels. The caller must already hold `self.lock`."""
        write_json(self.labels_file(sample), {name: dict(sorted(labels[name].items())) for name in sorted(labels)})
