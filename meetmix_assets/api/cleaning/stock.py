"""What a study's folder holds, and which of its text has left the study's meetings or a vendor's minutes."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from meetmix_assets.assets.data.redaction import is_redacted
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.splits import MeetingKey
from meetmix_assets.assets.training.learnt_texts import meetings_gone, texts_in_corpus, texts_learnt
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.training.trained_on import mixture_behind
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.engine.plan import Planner, State
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.erasures import read_erasures
from meetmix_assets.store.outputs import Fingerprint, Output, Partition
from meetmix_assets.store.tables import TABLES

SOURCE_TEXTS = (("meetings", "transcript"), ("reference_minutes", "text"))


class Stock:
    def __init__(self, studies: Sequence[Workspace], superseded: set[Path]) -> None:
        """The studies share one folder, and the first is being cleaned."""
        self.studies, self.workspace, self._superseded = studies, studies[0], superseded
        outputs = self.workspace.outputs
        self.stored = {partition: outputs.versions(partition) for partition in outputs.stored_partitions()}
        self.states = [
            {partition: planner.state(partition) for partition in all_partitions(study)}
            for study, planner in zip(studies, map(Planner, studies), strict=True)
        ]
        states = (state for of_study in self.states for state in of_study.values())
        self._current = {state.output.folder for state in states if state.status == "current" and state.output}
        self.earlier = read_erasures(self.workspace.folder)

    def kept(self, *assets: str) -> list[Output]:
        return [output for output in self._of(*assets) if self.is_kept(output)]

    def superseded(self, *assets: str) -> list[Output]:
        return [output for output in self._of(*assets) if not self.is_kept(output)]

    def is_kept(self, output: Output) -> bool:
        return output.folder not in self._superseded

    def is_current(self, output: Output) -> bool:
        return output.folder in self._current

    @cached_property
    def needed_mixtures(self) -> set[Path]:
        """`export` and the next `clean` need these to know which meetings an adapter was trained on."""
        mixtures = (mixture_behind(self.workspace.outputs, adapter) for adapter in self.kept("adapters"))
        return {mixture.folder for mixture in mixtures if mixture}

    @cached_property
    def awaiting_redaction(self) -> list[Partition]:
        """The corpora that have not been read again since redaction was turned on."""
        return [
            partition
            for partition, state in self.states[0].items()
            if partition.asset == "corpora" and state.status != "current"
            if any(map(self._predates_redaction, self.stored.get(partition, ())))
        ]

    @cached_property
    def present(self) -> set[MeetingKey]:
        return {meeting for corpus in self.kept("corpora") for meeting in meetings_in(corpus, "meetings")}

    @cached_property
    def present_texts(self) -> set[str]:
        return {text for corpus in self.kept("corpora") for text in texts_in_corpus(corpus)}

    @cached_property
    def lost_text(self) -> set[MeetingKey]:
        """The meetings with a transcript or reference that only superseded corpora have: removed, or edited."""
        return meetings_with_text_only_in(self.superseded("corpora"), self.kept("corpora"))

    @cached_property
    def learnt(self) -> dict[Path, dict[str, str]]:
        """The texts that each adapter learnt, by its folder. One that is current learnt none that has left."""
        outdated = (adapter for adapter in self._of(*ADAPTER_ASSETS) if not self.is_current(adapter))
        return {adapter.folder: texts_learnt(self.workspace, adapter) for adapter in outdated}

    @cached_property
    def learnt_and_gone(self) -> dict[Path, list[str]]:
        """For each adapter that learnt text which has left the study, by its folder: the meetings of that text."""
        gone = {folder: meetings_gone(texts, self.present_texts) for folder, texts in self.learnt.items()}
        return {folder: meetings for folder, meetings in gone.items() if meetings}

    @cached_property
    def lost_minutes(self) -> set[tuple[str, MeetingKey]]:
        """The system and meeting of the minutes that were removed from a vendor's file, or edited there."""
        vendors = [output for output in self._of("predictions") if vendor_file(output.manifest.fingerprint)]
        kept = list(filter(self.is_kept, vendors))
        files = {vendor_file(output.manifest.fingerprint) for output in kept}
        old = [output for output in vendors if vendor_file(output.manifest.fingerprint) not in files]
        texts = {text for output in kept for text in output.read("predictions", "text")["text"]} if old else set()
        rows = (row for o in old for row in o.read("predictions", "system", "domain", "meeting_id", "text").rows())
        return {(system, (domain, name)) for system, domain, name, text in rows if text not in texts}

    def may_be_erased_text(self, system: str | None, meeting: MeetingKey) -> bool:
        """Whether an outdated text about the meeting may repeat what has left. An adapter can repeat it anywhere."""
        return (
            meeting not in self.present
            or meeting in self.lost_text
            or (system, meeting) in self.lost_minutes
            or system in self._systems_that_learnt_it
        )

    def quotes_erased_text(self, output: Output) -> bool:
        if self.is_current(output) or output in self.kept("corpora"):
            return False
        for table in quoting_tables(output):
            system = ["system"] if "system" in TABLES[table].columns else []
            for row in output.read(table, *system, "domain", "meeting_id").unique().iter_rows(named=True):
                if self.may_be_erased_text(row.get("system"), (row["domain"], row["meeting_id"])):
                    return True
        return False

    def may_hold_real_ids(self, output: Output) -> bool:
        """Redaction replaces an id that names someone. Outdated scores and mixtures still have the old one."""
        asset = output.folder.parent.parent.name
        if not self.workspace.study.privacy.redact or asset == "corpora" or STEPS[asset].training:
            return False
        if self.is_current(output) or output.folder in self.needed_mixtures:
            return False
        return any(meetings_in(output, table) - self.present for table in _tables_of_meetings(output))

    @cached_property
    def holds_erased_text(self) -> bool:
        outputs = self.workspace.outputs
        read_from_files = [p for p in self.stored if p.asset == "corpora" or p in self.vendor_partitions]
        return (
            bool(self.lost_text or self.lost_minutes)
            or not self.vendor_files.keys() >= set(self.earlier.vendor_files)
            or self._has_lost_attributes()
            or any(map(self._predates_redaction, self.superseded("corpora")))  # A name may be only in a file's name.
            or any(map(self.may_hold_real_ids, self.kept(*STEPS)))
            # A damaged output cannot be read to find out.
            or any(outputs.broken_folders(partition) and self.stored[partition] for partition in read_from_files)
            or any(self.quotes_erased_text(o) for versions in self.stored.values() for o in versions if self.is_kept(o))
            or not self._superseded.isdisjoint(self.learnt_and_gone)
        )

    @cached_property
    def vendor_partitions(self) -> list[Partition]:
        return [p for p, versions in self.stored.items() if any(vendor_file(o.manifest.fingerprint) for o in versions)]

    @cached_property
    def vendor_files(self) -> dict[str, State]:
        """The state of each system of minutes made elsewhere, by the digest of its file as that is now."""
        states = (state for of_study in self.states for state in of_study.values())
        return {file: state for state in states if (file := vendor_file(state.fingerprint))}

    @cached_property
    def _systems_that_learnt_it(self) -> set[str]:
        return {folder.parent.name for folder in self.learnt_and_gone}

    def _predates_redaction(self, corpus: Output) -> bool:
        return bool(self.workspace.study.privacy.redact) and not is_redacted(corpus)

    def _has_lost_attributes(self) -> bool:
        old = self.superseded("corpora")
        return bool(old and _attributes_of(old) - _attributes_of(self.kept("corpora")))

    def _of(self, *assets: str) -> list[Output]:
        return [
            output for partition, versions in self.stored.items() if partition.asset in assets for output in versions
        ]


def vendor_file(fingerprint: Fingerprint | None) -> str | None:
    """For minutes made elsewhere, return a digest of their file and of how it is read, whatever is tested."""
    if not fingerprint or "minutes file" not in fingerprint:
        return None
    return digest({field: value for field, value in fingerprint.items() if not field.startswith("test ids of ")})


def meetings_in(output: Output, table: str) -> set[MeetingKey]:
    return set(output.read(table, "domain", "meeting_id").unique().rows())


def quoting_tables(output: Output) -> list[str]:
    return [name for name in _tables_of_meetings(output) if TABLES[name].quotes]


def _tables_of_meetings(output: Output) -> list[str]:
    tables = (file.stem for file in output.table_files() if file.stem in TABLES)
    return [name for name in tables if "meeting_id" in TABLES[name].columns]


def meetings_with_text_only_in(corpora: Sequence[Output], others: Sequence[Output]) -> set[MeetingKey]:
    elsewhere = {text for corpus in others for _, text in _texts_of(corpus)} if corpora else set()
    return {meeting for corpus in corpora for meeting, text in _texts_of(corpus) if text not in elsewhere}


def _texts_of(corpus: Output) -> Iterator[tuple[MeetingKey, str]]:
    for table, column in SOURCE_TEXTS:
        for domain, name, text in corpus.read(table, "domain", "meeting_id", column).iter_rows():
            yield (domain, name), digest(text)


def _attributes_of(corpora: Sequence[Output]) -> set[str]:
    """Return each value of the user's other columns. A column that is only added loses nothing."""
    rows = (row for corpus in corpora for row in corpus.read("meetings")["attributes"].drop_nulls().unique())
    return {str(value) for row in rows for value in json.loads(row).values()}
