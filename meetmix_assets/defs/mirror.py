"""Brings Dagster's record of a study into line with the study's files, without building anything.

Dagster knows only what its runs have reported. It does not see an edited setting, an undone edit, a damaged file, or
results that were built before its history began. Each call compares the two afresh, so a race with a run is put right
by the next call.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.defs.assets import partitions_of
from meetmix_assets.defs.checks import UP_TO_DATE, CheckResult, check_descriptions, check_results
from meetmix_assets.defs.history import DATA_VERSION, History, partition_key_of
from meetmix_assets.defs.liveness import live_runs
from meetmix_assets.defs.metadata import materialization_of, narrow_text
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.materializing import Outcome
from meetmix_assets.engine.plan import Planner, inputs_of
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.outputs import Finding, Output, Partition


def mirror_study(
    instance: dg.DagsterInstance, workspace: Workspace, history: History, reported: Mapping[str, str]
) -> dict[str, str]:
    """Report what Dagster has wrong. Return a digest of each thing that was said, to pass as `reported` next time."""
    mirror = _Mirror(instance, workspace, history, reported, Planner(workspace), not live_runs(workspace.folder))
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
        statuses = self._statuses(step)
        self.history.catch_up(self.instance, step.asset)
        results: dict[str, dict[Partition, CheckResult]] = {name: {} for name in check_descriptions(step)}
        for key in step.keys(self.workspace):
            if statuses.get(key) != "IN_PROGRESS":
                for result in self._update_partition(partition := Partition(step.asset, key), statuses.get(key)):
                    results[result.name][partition] = result
        self.history.catch_up(self.instance, step.asset)
        for name in filter(results.get, results):
            self._update_check(dg.AssetCheckKey(self.history.names.key(step.asset), name), results[name])

    def update_database(self) -> None:
        """An edit changes the statuses without any run, and a SQL client reads the file without asking MeetMix."""
        if not self.is_idle:  # A run updates it.
            return
        states = map(self.planner.state, all_partitions(self.workspace))
        seen = [(state.status, state.reason, state.output and state.output.folder.name) for state in states]
        if self._is_news("database", seen) and self.workspace.folder.database.exists():
            refresh_database(self.workspace)

    def _update_partition(self, partition: Partition, status: str | None) -> list[CheckResult]:
        """Show the partition's current output, or why it has none. Return the results of its checks."""
        state, names = self.planner.state(partition), self.history.names
        if state.status == "current" and state.output:
            is_shown = self.history.version_of(partition) == state.output.folder.name and status != "FAILED"
            if not is_shown or self._has_a_note(partition) or self._is_behind(partition):
                self._report_output(partition, state.output)
            return check_results(STEPS[partition.asset], state.output)
        if not (state.output or state.damage or partition in self.history.newest):
            return []
        advice = names.advice(self.planner.training_to_redo(partition))
        message = f"It is {state.status}: {state.reason.rstrip('.')}. {advice}"
        if not self.is_idle and self._has_a_note(partition):  # A build changes the reasons at every step.
            self.said[str(partition)] = self.reported[str(partition)]
        elif self._is_news(str(partition), message) or not self._has_a_note(partition):
            self._note(partition, {state.status.upper(): narrow_text(message)})
        self.said[f"{partition} noted after"] = str(self.history.position_of(partition))
        return [CheckResult(UP_TO_DATE, Finding(False, message), "error")]

    def _note(self, partition: Partition, metadata: dict[str, Any]) -> None:
        """A partition's page shows an observation. The page of an asset without partitions shows only its newest
        materialization, with the old answer, so that is repeated with the note in place of the answer. Among the
        user's assets it is not, because a materialization would start what is downstream.
        """
        asset, key = self.history.names.key(partition.asset), partition_key_of(partition)
        if key is None and self.history.names.is_alone and (version := self.history.version_of(partition)):
            event = dg.AssetMaterialization(asset, "Nothing was computed.", metadata, tags={DATA_VERSION: version})
            self.instance.report_runless_asset_event(event)
            self.history.catch_up(self.instance, partition.asset)
        else:
            self.instance.report_runless_asset_event(dg.AssetObservation(asset, partition=key, metadata=metadata))

    def _has_a_note(self, partition: Partition) -> bool:
        return self.reported.get(f"{partition} noted after") == str(self.history.position_of(partition))

    def _is_behind(self, partition: Partition) -> bool:
        """Whether Dagster may call the partition unsynced, because it has a newer event for one of its inputs."""
        newest = max(map(self.history.position_of, inputs_of(self.workspace, partition)), default=0)
        return self.is_idle and newest > self.history.position_of(partition)

    def _report_output(self, partition: Partition, output: Output) -> None:
        # If it becomes outdated later, the reason must describe this output and not the one that was last built.
        self.workspace.outputs.mark_used(output)
        if STEPS[partition.asset].is_linked:
            self.workspace.outputs.link(partition.asset, output)
        self.instance.report_runless_asset_event(
            materialization_of(self.workspace, self.history.names, partition, Outcome(output, reused=True))
        )

    def _update_check(self, check: dg.AssetCheckKey, results: Mapping[Partition, CheckResult]) -> None:
        """Dagster's overview shows only a check's newest result, so a partition that fails is reported last."""
        infos = self.instance.event_log_storage.get_asset_check_partition_info([check])
        infos = sorted(infos, key=lambda info: info.latest_check_event_storage_id)
        newest = {info.partition_key: info.latest_materialization_storage_id or 0 for info in infos}
        if any(newest.get(partition_key_of(p)) not in (None, self.history.position_of(p)) for p in results):
            self.history.forget(next(iter(results)).asset)  # A run has been deleted, with its events.
            return
        shown = {info.partition_key: info.is_current and info.latest_execution_status.value for info in infos}
        wanted = {p: "SUCCEEDED" if result.finding.passed else "FAILED" for p, result in results.items()}
        news = [
            p
            for p in results
            if shown.get(partition_key_of(p)) != wanted[p]
            or self.said.get(str(p)) not in (None, self.reported.get(str(p)))
        ]
        worst = min(wanted, key=lambda p: wanted[p] == "SUCCEEDED")
        if not news and (not self.is_idle or infos[-1].latest_execution_status.value == wanted[worst]):
            return
        for partition in [*(p for p in news if p != worst), worst]:
            evaluation = results[partition].evaluation(
                self.history.names, partition, self.history.newest.get(partition)
            )
            event = dg.DagsterEvent(
                dg.DagsterEventType.ASSET_CHECK_EVALUATION.value, self._run.job_name, event_specific_data=evaluation
            )
            self.instance.report_dagster_event(event, self._run.run_id)

    @cached_property
    def _run(self) -> dg.DagsterRun:
        """Outside a run, Dagster takes only one result of a check for a partition, ever. So new results get a run."""
        run = self.instance.add_run(dg.DagsterRun(self.history.names.of("update_checks")))
        for change in (dg.DagsterEventType.RUN_START, dg.DagsterEventType.RUN_SUCCESS):
            # These stay out of the event log, where they would set off the user's sensors on runs.
            self.instance.handle_run_event(run.run_id, dg.DagsterEvent(change.value, run.job_name))
        return run

    def _is_news(self, subject: str, content: object) -> bool:
        self.said[subject] = short(digest(content))
        return self.reported.get(subject) != self.said[subject]

    def _statuses(self, step: Step) -> dict[str, str]:
        asset, keys = self.history.names.key(step.asset), step.keys(self.workspace)
        if partitions := partitions_of(self.workspace, step):
            found = self.instance.get_status_by_partition(asset, keys, partitions) or {}
            return {key: status.value for key, status in found.items() if status}
        run_ids = (record.asset_entry.last_run_id for record in self.instance.get_asset_records([asset]))
        runs = map(self.instance.get_run_by_id, filter(None, run_ids))
        return {keys[0]: "IN_PROGRESS"} if any(run and not run.is_finished for run in runs) else {}
