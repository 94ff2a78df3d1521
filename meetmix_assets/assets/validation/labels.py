"""Imports annotators' labels. Either every file is imported or none is."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.assets.validation.samples import stored_samples
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.text import read_bytes
from meetmix_assets.evaluation.validation.returned import MAX_SHEET_MB, Label, SheetReader
from meetmix_assets.store.annotations import StoredLabels
from meetmix_assets.store.files import locked


@dataclass(frozen=True)
class Imported:
    sample: str
    annotator: str
    items: int
    labelled: int
    new: int


def import_labels(
    workspace: Workspace, files: Sequence[Path], annotator: str | None = None, replace: bool = False
) -> list[Imported]:
    workspace.require_study_file("import labels")
    if not (samples := stored_samples(workspace)):
        raise MeetMixError(
            f"The study '{workspace.study.name}' has exported no sample. Do these sheets belong to another --study?"
        )
    reader, sheets, labels, problems = SheetReader(samples), {}, [], []
    for file in files:
        try:
            sheets[file] = read_bytes(file, MAX_SHEET_MB)
            labels += reader.read(str(file), sheets[file], annotator)
        except MeetMixError as error:
            problems.append(str(error))
    if problems := problems or _contradictions(labels):
        raise MeetMixError("Nothing was imported.\n" + some_of(problems, 20, "\n"))

    store = workspace.annotations
    with locked(store.lock):
        before = {name: store.labels(name) for name in dict.fromkeys(label.sample for label in labels)}
        after = _merged(before, labels, replace)
        for file in files:
            store.keep_sheet(file.name, sheets[file])
        for name in (name for name in after if after[name] != before[name]):
            store.set_labels(name, after[name])
    return [
        Imported(
            name,
            person,
            len(samples[name].items),
            sum(entry["label"] is not None for entry in after[name][person].values()),
            sum(
                entry["label"] != before[name].get(person, {}).get(i, {}).get("label")
                for i, entry in after[name][person].items()
            ),
        )
        for name, person in dict.fromkeys((label.sample, label.annotator) for label in labels)
    ]


def _contradictions(labels: Sequence[Label]) -> list[str]:
    first: dict[tuple[str, str], Label] = {}
    return [
        f"{label.origin} and {earlier.origin} give annotator '{label.annotator}' two labels for one item. If two "
        "people filled in copies of one sheet, import each with --annotator."
        for label in labels
        if label.label is not None
        if (earlier := first.setdefault((label.annotator, label.item_id), label)).label != label.label
    ]


def _merged(before: dict[str, StoredLabels], labels: Sequence[Label], replace: bool) -> dict[str, StoredLabels]:
    """Return the stored labels with the new ones merged in. A blank never overwrites a stored label."""
    after, changed = deepcopy(before), []
    for label in labels:
        annotator_labels = after[label.sample].setdefault(label.annotator, {})
        stored = annotator_labels.setdefault(label.item_id, {"label": None, "reason": ""})
        if label.label is not None and stored["label"] not in (None, label.label):
            changed.append(label.origin)
            stored["reason"] = ""
        stored["label"] = stored["label"] if label.label is None else label.label
        stored["reason"] = label.reason or stored["reason"]
    if changed and not replace:
        raise MeetMixError(
            f"Nothing was imported: {len(changed)} labels differ from those that the same annotator gave before "
            f"({some_of(changed, 3, '; ')}). Pass --replace if they are corrections, or --annotator if they are "
            "another person's."
        )
    return after
