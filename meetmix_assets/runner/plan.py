"""Whether each partition is current, missing or outdated, and why."""

from dataclasses import dataclass
from typing import Literal

from meetmix_assets.assets.pins import Pinning, Pins
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import DIGEST_PREFIX
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.store.last_check import LastCheck
from meetmix_assets.store.outputs import Damage, Fingerprint, Output, Partition

Status = Literal["current", "missing", "outdated"]

_UNKNOWN = "(not known until it is built)"
# An output of an earlier release lacks the digests added since. A change to that part rebuilds it, and so brings one.
_OLDER = "(as first stored)"


@dataclass(frozen=True)
class State:
    status: Status
    reason: str
    output: Output | None = None
    """The output that matches the study or, for an outdated partition, the one last used."""
    fingerprint: Fingerprint | None = None
    """What the study now asks for; None where an unreadable file keeps that from being known."""
    restored: bool = False
    """The matching output is not the one last used: an edit was undone."""
    damage: Damage | None = None
    """The matching output is stored, but its files are not whole. It then counts as missing."""
    failed_calls: int = 0
    """The results of a current output for which a server gave no usable answer. The next run asks again."""

    @property
    def is_settled(self) -> bool:
        """Nothing to build, and nothing new for Dagster's history."""
        return self.status == "current" and not self.restored and not self.failed_calls


class Planner:
    """A view of the study at one moment. Make a new one after anything is built."""

    def __init__(self, workspace: Workspace, pinning: Pinning = "never") -> None:
        self._workspace = workspace
        self._pins = Pins(workspace.folder, pinning)
        self._prompts: dict[str, Prompt] = {}
        self._states: dict[Partition, State] = {}
        self._digests: dict[Partition, dict[str, str] | None] = {}

    def job(self, partition: Partition) -> Job:
        return Job(self._workspace, partition.asset, partition.key, self._pins, self, self._prompts)

    def fingerprint(self, partition: Partition) -> Fingerprint:
        """What the study asks for; or, where a stored output is known to be the same, the fingerprint of that."""
        step, outputs = STEPS[partition.asset], self._workspace.outputs
        wanted = {"step version": step.version, **step.fingerprint(self.job(partition))}
        if step.accepts and (stored := outputs.versions(partition)) and not outputs.find(partition, wanted):
            return next((own.manifest.fingerprint for own in stored if step.accepts(own, wanted)), wanted)
        return wanted

    def state(self, partition: Partition) -> State:
        if partition not in self._states:
            self._states[partition] = self._judge(partition)
        return self._states[partition]

    def output(self, partition: Partition) -> Output:
        state = self.state(partition)
        if state.status != "current" or state.output is None:
            raise MeetMixError(
                f"The upstream partition {partition} is {state.status} ({state.reason}). Materialize it first, "
                "or use `meetmix run`, which builds upstreams."
            )
        return state.output

    def current(self, partition: Partition) -> Output | None:
        state = self.state(partition)
        return state.output if state.status == "current" else None

    def digest(self, partition: Partition, part: str) -> str:
        digests = self._expected_digests(partition)
        return _UNKNOWN if digests is None else digests.get(part, _OLDER)

    def _judge(self, partition: Partition) -> State:
        outputs, last_check = self._workspace.outputs, self._workspace.last_check
        # The contrasts and the report are made from other outputs alone, so they can be checked anywhere.
        if last_check and not STEPS[partition.asset].draws_on:
            return self._as_last_checked(partition, last_check)
        last_used = outputs.last_used(partition)
        try:
            wanted = self.fingerprint(partition)
        except MeetMixError as error:
            return State("outdated" if last_used else "missing", str(error), last_used)
        if match := outputs.find(partition, wanted):
            restored = last_used is not None and match.folder != last_used.folder
            reason = "up to date with what is built" if STEPS[partition.asset].draws_on else "up to date"
            if failed := self._failed_calls(partition, match):
                reason += f", but the next run asks again for {failed:,} results whose calls failed"
            reason = "an earlier output matches again" if restored else reason
            return State("current", reason, match, wanted, restored, failed_calls=failed)
        if damage := outputs.find_damaged(partition, wanted):
            return State("missing", f"damaged: {damage.problem}", fingerprint=wanted, damage=damage)
        if last_used is None:
            return State("missing", self._why_missing(partition), fingerprint=wanted)
        return State(
            "outdated", self._why_outdated(partition, last_used.manifest.fingerprint, wanted), last_used, wanted
        )

    def _as_last_checked(self, partition: Partition, last_check: LastCheck) -> State:
        """The recorded status, unless the output's files were lost or damaged since, as in a partial copy."""
        recorded = last_check.partitions.get(str(partition))
        if recorded is None or recorded.status == "missing":
            return State("missing", recorded.reason if recorded else self._why_missing(partition))
        for output in self._workspace.outputs.versions(partition):
            if output.contents_digest == recorded.contents:
                return State(recorded.status, recorded.reason, output)
        return State("missing", "its files are missing from this folder, or damaged")

    def _failed_calls(self, partition: Partition, output: Output) -> int:
        """A model on this machine would give the same answer again, so only a server's failures count."""
        step = STEPS[partition.asset]
        if step.failed_calls is None or output.manifest.fingerprint.get("engine") != "openai":
            return 0
        return step.failed_calls(self.job(partition), output)

    def _expected_digests(self, partition: Partition) -> dict[str, str] | None:
        """What the partition will hand on once it is current, where that can be told without building it."""
        if partition not in self._digests:
            state, preview = self.state(partition), STEPS[partition.asset].preview
            digests = state.output.manifest.digests if state.output else None
            if state.status == "outdated" and preview and not self._workspace.last_check:
                try:
                    digests = preview(self.job(partition))
                except MeetMixError:
                    # Files that changed and cannot be read may hold any edit. Where the files are absent, as in a
                    # study that was copied without them, what is stored still stands.
                    digests = None if state.fingerprint else digests
            elif state.damage and state.damage.manifest:  # What was built from it before the damage is still right.
                digests = state.damage.manifest.digests
            elif state.status != "current":
                digests = None
            self._digests[partition] = digests
        return self._digests[partition]

    def _why_missing(self, partition: Partition) -> str:
        recipe = self._workspace.systems.get(partition.key) or self._workspace.mixtures.get(partition.key)
        return "not built yet" + (f" for seed {recipe.seed}" if recipe and recipe.seed is not None else "")

    def _why_outdated(self, partition: Partition, stored: Fingerprint, wanted: Fingerprint) -> str:
        changes = [
            _describe(field, stored, wanted)
            for field in wanted | stored
            if wanted.get(field) != _UNKNOWN and wanted.get(field, ...) != stored.get(field, ...)
        ]
        if not STEPS[partition.asset].is_partitioned:
            return some_of(changes, most=3, separator="; ")
        upstream = STEPS[partition.asset].upstream(self._workspace, partition.key)
        if undecided := [str(p) for p in upstream if self._expected_digests(p) is None]:
            unless = "" if changes else ", and is reused if what it reads there stays the same"
            changes.append(f"waits for {some_of(undecided, most=3)}{unless}")
        return "; ".join(changes)


def asking_job(workspace: Workspace, domain: str | None = None) -> Job:
    """A corpus's job that may ask the hub for a model's revision, and writes nothing down."""
    return Planner(workspace, "ask").job(Partition("corpora", domain or workspace.study.domains[0]))


def _describe(field: str, stored: Fingerprint, wanted: Fingerprint) -> str:
    if field not in stored:
        return f"{field} added"
    if field not in wanted:
        return f"{field} removed"
    if str(wanted[field]).startswith(DIGEST_PREFIX):
        return f"{field} changed"
    return f"{field} changed from {stored[field]} to {wanted[field]}"
