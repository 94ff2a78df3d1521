"""Brings Dagster's record of a study into line with the study's files, without building anything.

Dagster knows only what its runs have reported. It does not see an edited setting, an undone edit, a damaged file, or
results that were built before its history began. Each call compares the two afresh, so a race with a run is put right
by the next call.
"""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import dagster as dg

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import some_of
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.defs.checks import UP_TO_DATE, CheckResult, check_results
from meetmix_assets.defs.history import DATA_VERSION, History
from meetmix_assets.defs.instance import UNDER_WAY
from meetmix_assets.defs.metadata import metadata_of, narrow_text
from meetmix_assets.defs.partitions import partitions_of
from meetmix_assets.defs.ui_advice import advice_for
from meetmix_assets.engine.building import Outcome
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.plan import Planner, State
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.outputs import Finding, Output, Partition

# Dagster times a check to the second, and hides one that does not seem later than the asset's newest run.
_SECONDS_AFTER_A_RUN = 1.1


def mirror_study(
    instance: dg.DagsterInstance, workspace: Workspace, history: History, reported: Mapping[str, str]
) -> dict[str, str]:
    """Report what Dagster has wrong. Return a digest of each thing that was said, to pass as `reported` next time."""
    busy = dg.RunsFilter(statuses=[*UNDER_WAY, dg.DagsterRunStatus.QUEUED])
    mirror = _Mirror(instance, workspace, history, reported, Planner(workspace), not instance.get_run_records(busy, 1))
    for step in STEPS.values():
        if step.keys(workspace):
            mirror.update(step)
    mirror.update_database()
    return mirror.said


@dataclass(frozen=True)
class _Mirror:
    instance: dg.DagsterInstance
    workspace: Workspace
    history: History
    reported: Mapping[str, str]
    planner: Planner
    is_idle: bool
    said: dict[str, str] = field(default_factory=dict)

    def update(self, step: Step) -> None:
        self.history.catch_up(self.instance, step.asset)
        statuses = self._statuses(step, self._last_run(step))
        results: dict[str, dict[str, CheckResult]] = defaultdict(dict)
        for key in step.keys(self.workspace):
            if statuses.get(key) != "IN_PROGRESS":
                for result in self._update_partition(step, Partition(step.asset, key), statuses.get(key)):
                    results[result.name][key] = result
        self.history.catch_up(self.instance, step.asset)
        if "IN_PROGRESS" not in statuses.values():
            if not results and f"{step.asset} {UP_TO_DATE}" in self.reported:  # What was outdated has left the study.
                results[UP_TO_DATE][""] = CheckResult(UP_TO_DATE, Finding(True, "Nothing is outdated."), "error")
            last_run = self._last_run(step)  # Reporting an output changes it.
            for by_key in results.values():
                self._sum_up(step, by_key, last_run)

    def update_database(self) -> None:
        """An edit changes the statuses without any run, and a SQL client reads the file without asking MeetMix."""
        if not self.is_idle:  # A run updates it.
            return
        states = map(self.planner.state, all_partitions(self.workspace))
        seen = [(state.status, state.reason, state.output and state.output.folder.name) for state in states]
        if self._is_news("database", seen) and self.workspace.folder.database.exists():
            refresh_database(self.workspace)

    def _update_partition(self, step: Step, partition: Partition, status: str | None) -> list[CheckResult]:
        """Show the partition's current output, or why it has none. Return the results of its checks."""
        state, shown = self.planner.state(partition), self.history.shown.get(partition)
        if state.status == "current" and state.output:
            is_shown = shown and shown.version == state.output.folder.name and status != "FAILED"
            if not is_shown or str(partition) in self.reported or self._is_behind(step, partition):
                self._report_output(step, partition, state.output)
            return check_results(step, state.output)
        if not (state.output or state.damage or shown):
            return []
        result = _not_current(state, self.planner.needs_retraining(partition))
        if self._is_news(str(partition), result.finding.message):  # Its page shows an observation, but not a check.
            note = {state.status.upper(): narrow_text(result.finding.message)}
            key = partition.key if step.is_partitioned else None
            self.instance.report_runless_asset_event(dg.AssetObservation(step.asset, partition=key, metadata=note))
        return [result]

    def _is_behind(self, step: Step, partition: Partition) -> bool:
        """Whether Dagster may call the partition unsynced, because it has a newer event for one of its upstreams.

        A backfill reports its upstreams again and again, so those downstream are left until it has ended.
        """
        drawn_on = step.draws_on(self.workspace) if step.draws_on else ()
        upstream = (*step.upstream(self.workspace, partition.key), *drawn_on)
        return self.is_idle and max(map(self.history.event_of, upstream), default=0) > self.history.event_of(partition)

    def _report_output(self, step: Step, partition: Partition, output: Output) -> None:
        # If it becomes outdated later, the reason must describe this output and not the one that was last built.
        self.workspace.outputs.mark_used(output)
        if step.is_linked:
            self.workspace.outputs.link(step.asset, output)
        self.instance.report_runless_asset_event(
            dg.AssetMaterialization(
                step.asset,
                description="This stored output matches the study. Nothing was computed.",
                metadata=metadata_of(self.workspace, step, partition.key, Outcome(output, reused=True)),
                partition=partition.key if step.is_partitioned else None,
                tags={DATA_VERSION: output.folder.name},
            )
        )

    def _sum_up(self, step: Step, by_key: Mapping[str, CheckResult], last_run: str | None) -> None:
        """Report one result of a check for the whole asset, which fails if any partition fails.

        Dagster's overview and lineage show only a check's newest result, whichever partition it is for.
        """
        failed = [key for key, result in by_key.items() if not result.finding.passed]
        key = next(iter(failed or by_key))
        result, description = by_key[key], by_key[key].finding.message
        if step.is_partitioned and failed:
            description = f"{key}: {description}"
            description += f" It fails for {some_of(failed[1:])} too." if failed[1:] else ""
        elif step.is_partitioned:
            description = "It passes for every partition that is built."
        events = [shown for partition, shown in self.history.shown.items() if partition.asset == step.asset]
        newest = max(events, key=lambda shown: shown.event, default=None)
        if not self._is_news(f"{step.asset} {result.name}", [description, last_run, newest and newest.event]):
            return
        if newest and last_run:
            time.sleep(max(0, newest.timestamp + _SECONDS_AFTER_A_RUN - time.time()))
        self.instance.report_runless_asset_event(
            dg.AssetCheckEvaluation(
                dg.AssetKey(step.asset),
                result.name,
                result.finding.passed,
                metadata=result.metadata,
                severity=result.dagster_severity,
                description=description,
            )
        )

    def _is_news(self, subject: str, content: object) -> bool:
        self.said[subject] = short(digest(content))
        return self.reported.get(subject) != self.said[subject]

    def _last_run(self, step: Step) -> str | None:
        records = self.instance.get_asset_records([dg.AssetKey(step.asset)])
        return records[0].asset_entry.last_run_id if records else None

    def _statuses(self, step: Step, last_run: str | None) -> dict[str, str]:
        keys, partitions = step.keys(self.workspace), partitions_of(self.workspace, step)
        if partitions is None:
            run = self.instance.get_run_by_id(last_run) if last_run else None
            return {keys[0]: "IN_PROGRESS"} if run and not run.is_finished else {}
        found = self.instance.get_status_by_partition(dg.AssetKey(step.asset), keys, partitions) or {}
        return {key: status.value for key, status in found.items() if status}


def _not_current(state: State, needs_retraining: bool) -> CheckResult:
    message = f"It is {state.status}: {state.reason.rstrip('.')}. {advice_for(needs_retraining)}"
    return CheckResult(UP_TO_DATE, Finding(False, message), "error")
