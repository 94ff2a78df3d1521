"""What `clean` leaves although it may hold text that has left the study, because it cannot be made again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.api.cleaning.stock import Stock, meetings_with_text_only_in, quoting_tables, vendor_file
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.training.frozen import transcript_digest
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.validation.samples import stored_samples
from meetmix_assets.core.errors import some_of
from meetmix_assets.core.hashing import digest
from meetmix_assets.evaluation.validation.sampling import Item, Sample
from meetmix_assets.store.outputs import version_name
from meetmix_assets.store.snapshots import kept_snapshots
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.frozen import export_record


@dataclass(frozen=True)
class Leftover:
    advice: str
    """What it is, and how to remove it."""
    name: str | None = None
    """What `erasures.json` remembers it by, if a later `clean` could not tell without the old text."""


def what_stays(stock: Stock) -> Iterator[Leftover]:
    yield from map(Leftover, (*_corpora(stock), *_vendors_minutes(stock), *_adapters(stock)))
    yield from _frozen_systems(stock)
    yield from _promoted_versions(stock)
    yield from _samples(stock)
    folder = stock.workspace.folder
    unfinished = "is an unfinished training, which may have read the old text. Delete it."
    yield from _suspect_folders(stock, _unfinished_trainings(stock), unfinished)
    damaged = "is a damaged adapter, which may have been trained on the old text. Delete it."
    yield from _suspect_folders(stock, sorted(folder.damaged.glob("adapters.*/")), damaged)
    if (report := folder.root / "report").is_dir() and not report.is_symlink():
        yield from _suspect_folders(stock, [report], "is a copy of an earlier report. Delete it.")


def snapshots_that_stay(stock: Stock) -> Iterator[Leftover]:
    """The newest snapshot joins these when the database is rebuilt, if the user has made tables in it."""
    advice = "has tables of yours, and the study as it then was. Copy your tables out, and delete it."
    return _suspect_folders(stock, kept_snapshots(stock.workspace.folder), advice)


def _suspect_folders(stock: Stock, folders: Iterable[Path], advice: str) -> Iterator[Leftover]:
    """Yield those of the folders that were there when text was erased, now or earlier."""
    for folder in folders:
        name = folder.relative_to(stock.workspace.folder.root).as_posix()
        if stock.holds_erased_text or name in stock.earlier.leftovers:
            yield Leftover(f"{folder} {advice}", name)


def _corpora(stock: Stock) -> Iterator[str]:
    for partition in (partition for partition in stock.stored if partition.asset == "corpora"):
        kept, state = list(filter(stock.is_kept, stock.stored[partition])), stock.states[0].get(partition)
        if not kept:
            continue
        if state is None:
            if not any(partition in states for states in stock.states):
                yield f"The study no longer has the corpus {partition.key}. `meetmix clean --unplanned` erases it."
        elif state.status != "current" or state.output is None:
            yield (
                f"{partition} is {state.status}, so any meeting that you removed from it is still stored. Run "
                "`meetmix run --until corpora`, and clean again."
            )
        elif meetings_with_text_only_in([corpus for corpus in kept if corpus != state.output], [state.output]):
            yield (
                f"Text that you removed from {partition} is kept for {_others(stock)}. Remove it from that study too, "
                "run that study, and clean again."
            )


def _vendors_minutes(stock: Stock) -> Iterator[str]:
    for partition in stock.vendor_partitions:
        kept = (o for o in stock.stored[partition] if stock.is_kept(o) and not stock.quotes_erased_text(o))
        files, state = {vendor_file(output.manifest.fingerprint) for output in kept}, stock.states[0].get(partition)
        if state is None:
            if files and not any(partition in states for states in stock.states):
                yield f"The study no longer has {partition.key}. `meetmix clean --unplanned` erases its minutes."
        elif files - {vendor_file(state.fingerprint)}:
            if state.status == "current":
                yield (
                    f"Earlier minutes of {partition.key} are kept for {_others(stock)}. Run that study too, and clean "
                    "again."
                )
            else:
                yield (
                    f"{partition} is outdated, so any text that you removed from its file is still stored. Run "
                    "`meetmix run --until predictions`, and clean again."
                )


def _adapters(stock: Stock) -> Iterator[str]:
    for folder in (adapter.folder for adapter in stock.kept(*ADAPTER_ASSETS)):
        if gone := stock.learnt_and_gone.get(folder):
            yield (
                f"The adapter {folder.parent.name} was trained on {some_of(gone, 3)}. Train it again with "
                f"`meetmix run --rebuild` and clean again, or delete {folder}."
            )


def _frozen_systems(stock: Stock) -> Iterator[Leftover]:
    """One that another study trained may know meetings that this study never had, so only a removal counts for it."""
    frozen = {f"frozen_{name}": its.path for study in stock.studies for name, its in study.study.frozen.items()}
    own, lost = stock.workspace.study.name, _transcripts_of_lost_meetings(stock) if frozen else set()
    for system, folder in frozen.items():
        record = export_record(folder)
        name = f"frozen {digest([system, record.learnt_from])}"
        advice = (
            "trained on a meeting that has been removed or edited, and its minutes could repeat the old text. "
            f"Replace {folder} with a new export, run, and clean again."
        )
        if record.learnt_from is None:
            if lost:
                yield Leftover(
                    f"The frozen system {system} has no record of its training meetings. It may have been {advice}"
                )
        elif record.texts_learnt and stock.present_texts.issuperset(record.texts_learnt):
            continue
        elif name in stock.earlier.leftovers or record.study == own or not lost.isdisjoint(record.learnt_from):
            yield Leftover(f"The frozen system {system} was {advice}", name)


def _promoted_versions(stock: Stock) -> Iterator[Leftover]:
    """An archive does not say what its version learnt, so without the version's folder it is a suspect."""
    workspace = stock.workspace
    served = workspace.study.service.path.glob("[!.]*/") if workspace.study.service else ()
    versions = {folder.name: folder for folder in sorted(served) if not folder.is_symlink()}
    archives = {folder.name: folder for folder in sorted(workspace.folder.promoted.glob("[!.]*/"))}
    advice = "is a promoted version, which may have been trained on the old text. Delete it once it is out of service."
    yield from _suspect_folders(stock, (folder for name, folder in archives.items() if name not in versions), advice)
    for name, folder in versions.items():
        record, archive = export_record(folder), archives.get(name)
        if record.study == workspace.study.name and not stock.present_texts.issuperset(record.texts_learnt or ()):
            learnt = f"The version {name} was trained on a meeting that has been removed or edited."
            when = " once it is out of service" if name == workspace.in_service else ""
            if archive:
                remembered = archive.relative_to(workspace.folder.root).as_posix()
                yield Leftover(f"{learnt} Delete {folder} and {archive}{when}.", remembered)
            elif not when:  # The version in service is named as a frozen system.
                yield Leftover(f"{learnt} Delete {folder}.")


def _transcripts_of_lost_meetings(stock: Stock) -> set[str]:
    old = (corpus.read("meetings", "domain", "meeting_id", "transcript") for corpus in stock.superseded("corpora"))
    rows = (row for meetings in old for row in meetings.iter_rows())
    return {transcript_digest(text) for domain, name, text in rows if (domain, name) in stock.lost_text}


def _samples(stock: Stock) -> Iterator[Leftover]:
    folder = stock.workspace.folder.annotations
    for name, sample in stored_samples(stock.workspace).items():
        suspects = [i for i in sample.items if stock.may_be_erased_text(sample.system, (i.domain, i.meeting_id))]
        if name in stock.earlier.leftovers:
            suspects = sample.items
        if gone := sorted({f"{i.domain}/{i.meeting_id}" for i in _items_not_found(stock, sample, suspects)}):
            yield Leftover(
                f"The annotators' sample {name} and its labels quote {some_of(gone, 3)}. Delete {folder / name} and "
                f"its sheets in {folder / 'imported'}, then run `meetmix clean --unplanned`.",
                name,
            )


def _items_not_found(stock: Stock, sample: Sample, items: list[Item]) -> Iterator[Item]:
    """Yield the items that quote what no current output has. A sample drawn after an edit has none."""
    texts: dict[tuple[str, str], list[str]] = {(item.domain, item.meeting_id): [] for item in items}
    for output in filter(stock.is_current, stock.kept("corpora", "predictions", "judge_scores") if items else ()):
        for table in quoting_tables(output):
            for domain, name, *quotes in output.read(table)["domain", "meeting_id", *TABLES[table].quotes].iter_rows():
                texts.get((domain, name), []).extend(filter(None, quotes))
    for item in items:
        whole = "\n".join(texts[item.domain, item.meeting_id])
        lines = f"{item.text}\n{sample.materials[item.material]}".splitlines()
        if any(line.removeprefix(">>> ").removesuffix(" [...]") not in whole for line in lines):
            yield item


def _unfinished_trainings(stock: Stock) -> Iterator[Path]:
    for partition in (partition for partition in stock.stored if STEPS[partition.asset].training):
        states = [states[partition] for states in stock.states if partition in states]
        if states and all(state.status == "current" for state in states):
            continue
        wanted = {version_name(state.fingerprint) for state in states if state.fingerprint}
        yield from (s for s in stock.workspace.outputs.scratch_folders(partition) if s.name not in wanted)


def _others(stock: Stock) -> str:
    return ", ".join(study.origin for study in stock.studies[1:])
