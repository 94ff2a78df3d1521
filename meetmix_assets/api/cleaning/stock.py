"""What a study's folder holds, and which meetings will be left in it once the superseded outputs are gone."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from meetmix_assets.assets.splits import MeetingKey
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.training.trained_on import meetings_behind
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.outputs import Output
from meetmix_assets.store.tables import TABLES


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

    def kept(self, *assets: str) -> list[Output]:
        return [output for output in self._of(*assets) if output.folder not in self._superseded]

    def is_current(self, output: Output) -> bool:
        return output.folder in self._current

    @cached_property
    def present(self) -> set[MeetingKey]:
        return {meeting for corpus in self.kept("corpora") for meeting in meetings_in(corpus, "meetings")}

    @cached_property
    def lost_text(self) -> set[MeetingKey]:
        """The meetings with a transcript or reference that only superseded corpora have: removed, or edited."""
        old = [corpus for corpus in self._of("corpora") if corpus.folder in self._superseded]
        kept = {text for corpus in self.kept("corpora") for _, text in _texts_of(corpus)} if old else set()
        return {meeting for corpus in old for meeting, text in _texts_of(corpus) if text not in kept}

    def gone_among(self, meetings: set[MeetingKey]) -> set[MeetingKey]:
        return (meetings - self.present) | (meetings & self.lost_text)

    def quotes_a_removed_meeting(self, output: Output) -> bool:
        if self.is_current(output) or output in self.kept("corpora"):
            return False
        tables = (file.stem for file in output.table_files() if file.stem in TABLES)
        quoting = (name for name in tables if TABLES[name].quotes and "meeting_id" in TABLES[name].columns)
        return any(self.gone_among(meetings_in(output, table)) for table in quoting)

    @cached_property
    def holds_removed_meetings(self) -> bool:
        outputs = self.workspace.outputs
        corpora = [partition for partition in self.stored if partition.asset == "corpora"]
        others = (o for versions in self.stored.values() for o in versions if o.folder not in self._superseded)
        old_adapters = (adapter for adapter in self._of(*ADAPTER_ASSETS) if adapter.folder in self._superseded)
        return (
            bool(self.lost_text)
            # A damaged corpus cannot be read to find out.
            or any(outputs.broken_folders(corpus) and self.stored[corpus] for corpus in corpora)
            or any(map(self.quotes_a_removed_meeting, others))
            or any(meetings_behind(outputs, adapter) - self.present for adapter in old_adapters)
        )

    def _of(self, *assets: str) -> list[Output]:
        return [
            output for partition, versions in self.stored.items() if partition.asset in assets for output in versions
        ]


def meetings_in(output: Output, table: str) -> set[MeetingKey]:
    return set(output.read(table, "domain", "meeting_id").unique().rows())


def _texts_of(corpus: Output) -> Iterator[tuple[MeetingKey, str]]:
    for table, column in (("meetings", "transcript"), ("reference_minutes", "text")):
        for domain, name, text in corpus.read(table, "domain", "meeting_id", column).iter_rows():
            yield (domain, name), digest(text)
