"""Whether each partition is current, missing or outdated, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from meetmix_assets.assets.pins import Pinning, Pins
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import UNKNOWN, Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import DIGEST_PREFIX
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.store.last_check import LastCheck
from meetmix_assets.store.migrations import DIGEST_NOT_STORED, had_other_fields, upgraded_fingerprint
from meetmix_assets.store.outputs import Damage, Fingerprint, Output, Partition

Status = Literal["current", "missing", "outdated"]
_WAITS_FOR = "waits for"


class NotCurrentError(MeetMixError):
    """A partition is not current. The problem is kept apart from the advice, which differs in the Dagster UI."""

    def __init__(self, problem: str, advice: str = "", needs_retraining: bool = False) -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.problem, self.needs_retraining = problem, needs_retraining


@dataclass(frozen=True)
class State:
    status: Status
    reason: str
    output: Output | None = None
    """The output that matches the study or, for an outdated partition, the one last used."""
    fingerprint: Fingerprint | None = None
    """The fingerprint that the study now asks for. None if it cannot be computed because a file is unreadable."""
    restored: bool = False
    """True if the matching output is not the one last used, which means that an edit was undone."""
    damage: Damage | None = None
    """Set if the matching output is stored but its files are damaged. The partition then counts as missing."""
    failed_calls: int = 0
    """How many of a current output's results got no usable answer from a server. The next run retries them."""

    @property
    def is_settled(self) -> bool:
        """True if there is nothing to build and nothing new to record in Dagster's history."""
        return self.status == "current" and not self.restored and not self.failed_calls


class Planner:
    """A view of the study at one moment. Make a new one after anything is built."""

    def __init__(self, workspace: Workspace, pinning: Pinning = "never") -> None:
        self._workspace = workspace
        self._pins = Pins(workspace.folder, pinning)
        self._prompts: dict[str, Prompt] = {}
        self._states: dict[Partition, State] = {}
        self._retraining: dict[Partition, bool] = {}
        self._digests: dict[Partition, dict[str, str] | None] = {}

    def job(self, partition: Partition) -> Job:
        return Job(self._workspace, partition.asset, partition.key, self._pins, self, self._prompts)

    def fingerprint(self, partition: Partition) -> Fingerprint:
        """Return the fingerprint that the study asks for, or that of a stored output that is known to be equivalent."""
        step, outputs = STEPS[partition.asset], self._workspace.outputs
        wanted = {"step version": step.version, **step.fingerprint(self.job(partition))}
        if not (step.accepts or had_other_fields(partition.asset)) or outputs.find(partition, wanted):
            return wanted
        for output in filter(None, [outputs.last_used(partition), *outputs.versions(partition)]):
            stored = output.manifest.fingerprint
            if upgraded_fingerprint(partition.asset, stored) == wanted or (
                step.accepts and step.accepts(output, wanted)
            ):
                return stored
        for stored in outputs.fingerprints_of_damaged(partition):
            if upgraded_fingerprint(partition.asset, stored) == wanted:
                return stored
        return wanted

    def state(self, partition: Partition) -> State:
        if partition not in self._states:
            state = self._judge(partition)
            if state.status != "current" and (why := self.held_back(partition)):
                state = replace(state, reason=f"{state.reason}; {why}")
            self._states[partition] = state
        return self._states[partition]

    def held_back(self, partition: Partition) -> str | None:
        held_back = STEPS[partition.asset].held_back
        return held_back(self.job(partition)) if held_back and not self._workspace.last_check else None

    def output(self, partition: Partition) -> Output:
        state = self.state(partition)
        if state.status != "current" or state.output is None:
            raise NotCurrentError(
                f"The upstream partition {partition} is {state.status} ({state.reason}).",
                "Materialize it first, or use `meetmix run`, which builds upstreams.",
                self.needs_retraining(partition),
            )
        return state.output

    def current(self, partition: Partition) -> Output | None:
        state = self.state(partition)
        return state.output if state.status == "current" else None

    def needs_retraining(self, partition: Partition) -> bool:
        """Whether building the partition may mean that a stored training is done again."""
        if partition not in self._retraining:
            state, step = self.state(partition), STEPS[partition.asset]
            drawn_on = step.draws_on(self._workspace) if step.draws_on else ()
            self._retraining[partition] = state.status != "current" and (
                bool(step.training and (state.output or state.damage))
                or any(map(self.needs_retraining, (*step.upstream(self._workspace, partition.key), *drawn_on)))
            )
        return self._retraining[partition]

    def first_change(self, partition: Partition) -> str:
        """Return the change that an outdated partition goes back to. An error is not quoted, as it can hold text."""
        state = self.state(partition)
        if state.fingerprint is None:
            return f"{partition} cannot be checked, and `meetmix plan` says why"
        if state.reason.startswith(_WAITS_FOR):
            upstream = STEPS[partition.asset].upstream(self._workspace, partition.key)
            return next((self.first_change(p) for p in upstream if self.state(p).status == "outdated"), "")
        return state.reason.partition(f"; {_WAITS_FOR}")[0]

    def digest(self, partition: Partition, part: str) -> str:
        digests = self._expected_digests(partition)
        return UNKNOWN if digests is None else digests.get(part, DIGEST_NOT_STORED)

    def _judge(self, partition: Partition) -> State:
        outputs, last_check = self._workspace.outputs, self._workspace.last_check
        # The contrasts and the report are built only from other outputs, so they can be checked without the study file.
        if last_check and not STEPS[partition.asset].draws_on:
            return self._as_last_checked(partition, last_check)
        last_used = outputs.last_used(partition)
        try:
            wanted = self.fingerprint(partition)
        except MeetMixError as error:
            return State("outdated" if last_used else "missing", str(error), last_used)
        if match := outputs.find(partition, wanted):
            rejects = STEPS[partition.asset].rejects
            if rejects and (why := rejects(self.job(partition), match)):
                return State("outdated", why, match, wanted)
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
        """Return the recorded state, or missing if the output's files were lost or damaged, as in a partial copy."""
        recorded = last_check.partitions.get(str(partition))
        if recorded is None or recorded.status == "missing":
            return State("missing", recorded.reason if recorded else self._why_missing(partition))
        for output in self._workspace.outputs.versions(partition):
            if output.contents_digest == recorded.contents:
                return State(recorded.status, recorded.reason, output)
        return State("missing", "its files are missing from this folder, or damaged")

    def _failed_calls(self, partition: Partition, output: Output) -> int:
        """Count the output's failed calls to a server. Local failures do not count: a retry gives the same answer."""
        step = STEPS[partition.asset]
        if step.failed_calls is None or output.manifest.fingerprint.get("engine") != "openai":
            return 0
        return step.failed_calls(self.job(partition), output)

    def _expected_digests(self, partition: Partition) -> dict[str, str] | None:
        """Return the digests that the partition will have once it is current, or None if only building it can tell."""
        if partition not in self._digests:
            state, preview = self.state(partition), STEPS[partition.asset].preview
            digests = state.output.manifest.digests if state.output else None
            if state.status == "outdated" and preview and not self._workspace.last_check:
                try:
                    digests = preview(self.job(partition))
                except MeetMixError:
                    # If the files changed and cannot be read, their digests are unknown. If the files are absent, as
                    # in a study that was copied without them, the stored digests still apply.
                    digests = None if state.fingerprint else digests
            # Outputs built from this one before it was damaged are still valid.
            elif state.damage and state.damage.manifest:
                digests = state.damage.manifest.digests
            elif state.status != "current":
                digests = None
            self._digests[partition] = digests
        return self._digests[partition]

    def _is_planned(self, name: str) -> bool:
        asset, _, key = name.partition("/")
        return key in STEPS[asset].keys(self._workspace)

    def _why_missing(self, partition: Partition) -> str:
        recipe = self._workspace.systems.get(partition.key) or self._workspace.mixtures.get(partition.key)
        return "not built yet" + (f" for seed {recipe.seed}" if recipe and recipe.seed is not None else "")

    def _why_outdated(self, partition: Partition, stored: Fingerprint, wanted: Fingerprint) -> str:
        stored = upgraded_fingerprint(partition.asset, stored)
        changes = [
            _describe(field, stored, wanted, self._is_planned)
            for field in wanted | stored
            if wanted.get(field) != UNKNOWN and wanted.get(field, ...) != stored.get(field, ...)
        ]
        if changes and not STEPS[partition.asset].is_partitioned:
            return some_of(changes, most=3, separator="; ")
        upstream = STEPS[partition.asset].upstream(self._workspace, partition.key)
        read = (p for p in upstream if not STEPS[p.asset].is_built_on_demand)
        if undecided := [str(p) for p in read if self._expected_digests(p) is None]:
            unless = "" if changes else ", and is reused if what it reads there stays the same"
            changes.append(f"{_WAITS_FOR} {some_of(undecided, most=3)}{unless}")
        return "; ".join(changes)


def _describe(field: str, stored: Fingerprint, wanted: Fingerprint, is_planned: Callable[[str], bool]) -> str:
    """A fingerprint leaves out a setting at its default, and an optional input that is not current."""
    is_a_partition = field.partition("/")[0] in STEPS
    is_a_digest = str(wanted.get(field, stored.get(field))).startswith(DIGEST_PREFIX)
    if field not in stored:
        if is_a_partition:
            return f"{field} is newly current"
        return f"{field} is now used" if is_a_digest else f"{field} is now {wanted[field]}"
    if field not in wanted:
        if is_a_partition:
            return f"{field} is no longer current" if is_planned(field) else f"{field} has left the study"
        return f"{field} is no longer used" if is_a_digest else f"{field} is no longer {stored[field]}"
    if is_a_digest:
        return f"{field} changed"
    return f"{field} changed from {stored[field]} to {wanted[field]}"
