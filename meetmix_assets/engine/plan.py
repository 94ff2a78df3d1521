"""Whether each partition is current, missing or outdated, and why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from meetmix_assets.assets.pins import Pinning, Pins
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import NOT_REPORTED, UNKNOWN, Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.engine.reasons import NotCurrentError, Reason, change_of, is_a_digest
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.store.last_check import LastCheck
from meetmix_assets.store.outputs import EDITED_FILES, Damage, Fingerprint, Output, Outputs, Partition

Status = Literal["current", "missing", "outdated"]
_MOST_REASONS_SHOWN = 5


@dataclass(frozen=True)
class State:
    status: Status
    reasons: Sequence[Reason]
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
    inherited: Output | None = None
    """The matching output of a study that this one extends. It is copied, and nothing is built."""

    @property
    def reason(self) -> str:
        return some_of([reason.text for reason in self.reasons], _MOST_REASONS_SHOWN, "; ")

    @property
    def is_settled(self) -> bool:
        """True if there is nothing to build and nothing new to record in Dagster's history."""
        return self.status == "current" and not self.restored and not self.failed_calls


class Planner:
    """A view of the study at one moment. Make a new one after anything is built."""

    def __init__(self, workspace: Workspace, pinning: Pinning = "never") -> None:
        self._workspace = workspace
        self._pins = Pins(workspace.folder, pinning, workspace.parent_folders)
        self._parents = workspace.parent_folders
        self._prompts: dict[str, Prompt] = {}
        self._states: dict[Partition, State] = {}
        self._retraining: dict[Partition, Partition | None] = {}
        self._digests: dict[Partition, dict[str, str] | None] = {}

    def job(self, partition: Partition) -> Job:
        return Job(self._workspace, partition.asset, partition.key, self._pins, self, self._prompts)

    def fingerprint(self, partition: Partition) -> Fingerprint:
        """Return the fingerprint that the study asks for, or that of a stored output that is known to be equivalent."""
        step, outputs = STEPS[partition.asset], self._workspace.outputs
        wanted = {"step version": step.version, **step.fingerprint(self.job(partition))}
        if not step.accepts or outputs.find(partition, wanted):
            return wanted
        stored = filter(None, [outputs.last_used(partition), *outputs.versions(partition)])
        return next((output.manifest.fingerprint for output in stored if step.accepts(output, wanted)), wanted)

    def state(self, partition: Partition) -> State:
        if partition not in self._states:
            state = self._judge(partition)
            if state.status != "current" and (from_a_parent := self._as_inherited(partition, state)):
                state = from_a_parent
            elif state.status != "current" and (why := self.held_back(partition)):
                state = replace(state, reasons=[*state.reasons, Reason("held back", why)])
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
                self.training_to_redo(partition),
            )
        return state.output

    def current(self, partition: Partition) -> Output | None:
        state = self.state(partition)
        return state.output if state.status == "current" else None

    def training_to_redo(self, partition: Partition) -> Partition | None:
        """Return a stored training that may have to be done again in order to build the partition."""
        if partition not in self._retraining:
            state, step = self.state(partition), STEPS[partition.asset]
            found = None
            if state.status != "current" and step.training and (state.output or state.damage):
                found = partition
            elif state.status != "current":
                found = next(filter(None, map(self.training_to_redo, inputs_of(self._workspace, partition))), None)
            self._retraining[partition] = found
        return self._retraining[partition]

    def first_change(self, partition: Partition) -> str:
        """Return the change that an outdated partition goes back to. An error is not quoted, as it can hold text."""
        state = self.state(partition)
        if state.fingerprint is None:
            return f"{partition} cannot be checked, and `meetmix plan` says why"
        if own := [reason.text for reason in state.reasons if reason.kind not in ("waiting", "held back")]:
            return "; ".join(own)
        awaited = (upstream for reason in state.reasons for upstream in reason.upstream)
        return next((self.first_change(p) for p in awaited if self.state(p).status != "missing"), "")

    def digest(self, partition: Partition, part: str) -> str:
        digests = self._expected_digests(partition)
        return UNKNOWN if digests is None else digests.get(part, NOT_REPORTED)

    def _judge(self, partition: Partition) -> State:
        outputs, last_check = self._workspace.outputs, self._workspace.last_check
        # The contrasts and the report are built only from other outputs, so they can be checked without the study file.
        if last_check and not STEPS[partition.asset].draws_on:
            return self._as_last_checked(partition, last_check)
        last_used = outputs.last_used(partition)
        try:
            wanted = self.fingerprint(partition)
        except MeetMixError as error:
            return State("outdated" if last_used else "missing", [Reason("unreadable", str(error))], last_used)
        if match := outputs.find(partition, wanted):
            rejects = STEPS[partition.asset].rejects
            if rejects and (why := rejects(self.job(partition), match)):
                return State("outdated", [Reason("known to be wrong", why)], match, wanted)
            restored = last_used is not None and match.folder != last_used.folder
            reason = "up to date with what is built" if STEPS[partition.asset].draws_on else "up to date"
            if failed := self._failed_calls(partition, match):
                reason += f", but the next run asks again for {failed:,} results whose calls failed"
            reason = "an earlier output matches again" if restored else reason
            return State("current", [Reason("up to date", reason)], match, wanted, restored, failed_calls=failed)
        if damage := outputs.find_damaged(partition, wanted):
            return State(
                "missing", [Reason("damaged", f"damaged: {damage.problem}")], fingerprint=wanted, damage=damage
            )
        if last_used is None:
            return State("missing", [self._why_missing(partition)], fingerprint=wanted)
        return State(
            "outdated", self._why_outdated(partition, last_used.manifest.fingerprint, wanted), last_used, wanted
        )

    def _as_inherited(self, partition: Partition, state: State) -> State | None:
        step, wanted = STEPS[partition.asset], state.fingerprint
        if not (self._parents and wanted and step.is_partitioned):
            return None
        for parent in self._parents:
            found = Outputs(parent).find(partition, wanted)
            with suppress(NotCurrentError):  # An old output is checked against its upstream, once that is copied.
                if found and not (step.rejects and step.rejects(self.job(partition), found)):
                    if self._failed_calls(partition, found):  # Without the parent's cache, every call is made again.
                        continue
                    reason = Reason("inherited", f"to be copied from the study '{parent.root.name}'")
                    return State("missing", [reason], fingerprint=wanted, inherited=found)
        return None

    def _as_last_checked(self, partition: Partition, last_check: LastCheck) -> State:
        """Return the recorded state, or missing if the output's files were lost or damaged, as in a partial copy."""
        recorded = last_check.partitions.get(str(partition))
        if recorded is None or recorded.status == "missing":
            return State("missing", [Reason("recorded", recorded.reason) if recorded else self._why_missing(partition)])
        for output in self._workspace.outputs.versions(partition):
            if output.contents_digest == recorded.contents:
                return State(recorded.status, [Reason("recorded", recorded.reason)], output)
        return State("missing", [Reason("damaged", "its files are missing from this folder, or damaged")])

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
            if state.inherited:
                digests = state.inherited.manifest.digests
            elif state.status == "outdated" and preview and not self._workspace.last_check:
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

    def _why_missing(self, partition: Partition) -> Reason:
        recipe = self._workspace.systems.get(partition.key) or self._workspace.mixtures.get(partition.key)
        seed = f" for seed {recipe.seed}" if recipe and recipe.seed is not None else ""
        return Reason("not built", f"not built yet{seed}")

    def _why_outdated(self, partition: Partition, stored: Fingerprint, wanted: Fingerprint) -> list[Reason]:
        changes = list(dict.fromkeys(self._changes(stored, wanted)))
        if changes and not STEPS[partition.asset].is_partitioned:
            return changes
        upstream = STEPS[partition.asset].upstream(self._workspace, partition.key)
        read = (p for p in upstream if not STEPS[p.asset].is_built_on_demand)
        if undecided := tuple(p for p in read if self._expected_digests(p) is None):
            unless = "" if changes else ", and is reused if what it reads there stays the same"
            changes.append(Reason("waiting", f"waits for {some_of(list(map(str, undecided)), 3)}{unless}", undecided))
        return changes

    def _changes(self, stored: Fingerprint, wanted: Fingerprint) -> Iterator[Reason]:
        """A field that is named after a partition holds that whole input. Such a change is followed to its cause."""
        differing = [f for f in wanted | stored if wanted.get(f, ...) not in (UNKNOWN, stored.get(f, ...))]
        inputs = {field: Partition(*field.split("/", 1)) for field in differing if _names_a_partition(field)}
        own = [field for field in differing if field not in inputs]
        if EDITED_FILES not in wanted and len(own) > 1:  # An earlier edit is no cause of this change.
            own = [field for field in own if field != EDITED_FILES]
        digests = [field for field in own if inputs and is_a_digest(field, stored, wanted)]  # They say the least.
        yield from (change_of(field, stored, wanted) for field in own if field not in digests)
        for field, partition in inputs.items():
            if partition.key not in STEPS[partition.asset].keys(self._workspace):
                yield Reason("changed", f"{field} has left the study")
            elif field not in stored:
                yield Reason("changed", f"{field} is newly current")
            else:
                yield from self._causes(partition, stored[field]) or [Reason("changed", f"{field} changed")]
        yield from (change_of(field, stored, wanted) for field in digests)

    def _causes(self, partition: Partition, contents_read: str) -> list[Reason]:
        """Return why an input is no longer the output that had these contents."""
        state = self.state(partition)
        if state.status != "current" or state.output is None:
            cause = self.first_change(partition) if state.status == "outdated" else f"{partition} is missing"
            is_own = state.status == "outdated" and not STEPS[partition.asset].is_partitioned and state.fingerprint
            return list(state.reasons) if is_own else [Reason("changed", cause or f"{partition} is outdated")]
        for read in self._workspace.outputs.versions(partition):
            if read.contents_digest == contents_read:
                return list(self._changes(read.manifest.fingerprint, state.output.manifest.fingerprint))
        return []


def inputs_of(workspace: Workspace, partition: Partition) -> list[Partition]:
    """Return the partition's upstreams and its optional inputs."""
    step = STEPS[partition.asset]
    return [*step.upstream(workspace, partition.key), *(step.draws_on(workspace) if step.draws_on else ())]


def _names_a_partition(field: str) -> bool:
    return "/" in field and field.partition("/")[0] in STEPS
