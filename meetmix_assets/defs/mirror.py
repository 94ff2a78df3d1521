"""Brings Dagster's record of a study into line with the study's files, without building anything.

Dagster knows only what its runs have reported. It does not see an edited setting, an undone edit, a damaged file, or
results that were built before its history began. Each call compares the two afresh, so a race with a run is put right
by the next call.

The results of checks are read and replaced through private parts of Dagster. `test_mirror.py` guards those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.defs.checks import UP_TO_DATE, CheckResult, check_descriptions, check_results
from meetmix_assets.defs.instance import UNDER_WAY
from meetmix_assets.defs.metadata import metadata_of
from meetmix_assets.defs.partitions import partitions_of
from meetmix_assets.defs.ui_advice import advice_for
from meetmix_assets.runner.plan import Planner, State
from meetmix_assets.runner.worker import Outcome
from meetmix_assets.store.outputs import Finding, Output, Partition

_DATA_VERSION = "dagster/data_version"
_MATERIALIZATION = dg.DagsterEventType.ASSET_MATERIALIZATION
_NEVER_BUILT = Finding(True, "Nothing is outdated.")


def mirror_study(
    instance: dg.DagsterInstance, workspace: Workspace, reported_reasons: Mapping[str, str]
) -> dict[str, str]:
    """Report what Dagster has wrong. Return a digest of why each partition is not current, for the next call."""
    planner, reasons, last_events = Planner(workspace), dict[str, str](), dict[Partition, int]()
    is_idle = not instance.get_runs_count(dg.RunsFilter(statuses=[*UNDER_WAY, dg.DagsterRunStatus.QUEUED]))
    for step in STEPS.values():
        if keys := step.keys(workspace):
            mirror = _AssetMirror(instance, workspace, step, keys)
            # A backfill reports its upstreams again and again, so those downstream are left until it has ended.
            behind = mirror.older_than_upstreams(last_events) if is_idle else set()
            reasons |= mirror.update(planner, reported_reasons, behind)
            last_events |= mirror.last_events()
    return reasons


@dataclass(frozen=True)
class _AssetMirror:
    instance: dg.DagsterInstance
    workspace: Workspace
    step: Step
    keys: Sequence[str]

    def last_events(self) -> dict[Partition, int]:
        """Return the place in Dagster's history of each partition's newest materialization."""
        if not self.step.is_partitioned:
            return {Partition(self.step.asset, key): r.storage_id for key in self.keys for r in self._newest(key)}
        found = self.instance.get_latest_storage_id_by_partition(self._asset_key, _MATERIALIZATION)
        return {Partition(self.step.asset, key): place for key, place in found.items()}

    def older_than_upstreams(self, upstream_events: Mapping[Partition, int]) -> set[str]:
        """Return the keys that Dagster may call unsynced, because it has a newer event for one of their upstreams."""
        events, drawn_on = self.last_events(), self.step.draws_on(self.workspace) if self.step.draws_on else ()
        return {
            key
            for key in self.keys
            for upstream in (*self.step.upstream(self.workspace, key), *drawn_on)
            if upstream_events.get(upstream, 0) > events.get(Partition(self.step.asset, key), 0)
        }

    def update(self, planner: Planner, reported_reasons: Mapping[str, str], behind: set[str]) -> dict[str, str]:
        reasons, wanted = {}, {}
        statuses, versions, passed = self._statuses(), self._data_versions(), self._check_outcomes()
        for key in self.keys:
            if statuses.get(key) == "IN_PROGRESS":
                continue
            state, name = planner.state(partition := Partition(self.step.asset, key)), str(partition)
            if state.status == "current" and state.output:
                is_shown = versions.get(key) == state.output.folder.name and statuses.get(key) != "FAILED"
                if is_news := not is_shown or key in behind or passed.get((UP_TO_DATE, key)) is False:
                    self._report_output(key, state.output)
                wanted[key] = check_results(self.step, state.output)
            elif state.output or state.damage or key in versions:
                reasons[name] = short(digest(state.reason))
                is_news = reported_reasons.get(name) != reasons[name]
                wanted[key] = [_not_current(self.step, state)]
                if is_news:  # The page of a partition shows an observation, but not a check.
                    note = {state.status.upper(): wanted[key][0].finding.message}
                    self.instance.report_runless_asset_event(
                        dg.AssetObservation(self._asset_key, partition=self._partition_of(key), metadata=note)
                    )
            else:
                continue
            for result in wanted[key]:
                if is_news or passed.get((result.name, key)) != result.finding.passed:
                    self._report_check(key, result)
        if "IN_PROGRESS" not in statuses.values():
            self._show_failures_last(wanted)
        return reasons

    def _show_failures_last(self, wanted: Mapping[str, list[CheckResult]]) -> None:
        """Make each check's newest result a failure if any partition fails it, and a pass if none does.

        Dagster's overview and lineage show only the newest result of a check, whichever partition it is for.
        """
        newest = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(self._check_keys)
        for check, record in newest.items():
            results = [(key, result) for key, found in wanted.items() for result in found if result.name == check.name]
            if not results and check.name == UP_TO_DATE:
                results = [(self.keys[0], CheckResult(UP_TO_DATE, _NEVER_BUILT, "error"))]
            if worst := min(results, key=lambda pair: pair[1].finding.passed, default=None):
                shown = self._key_of(record.partition), record.status.value
                status = "SUCCEEDED" if worst[1].finding.passed else "FAILED"
                if shown[1] != status or (status == "FAILED" and shown[0] not in wanted):
                    self._report_check(*worst)

    @cached_property
    def _asset_key(self) -> dg.AssetKey:
        return dg.AssetKey(self.step.asset)

    @cached_property
    def _check_keys(self) -> list[dg.AssetCheckKey]:
        return [dg.AssetCheckKey(self._asset_key, name) for name in check_descriptions(self.step)]

    def _partition_of(self, key: str) -> str | None:
        return key if self.step.is_partitioned else None

    def _key_of(self, partition: str | None) -> str:
        return partition or self.keys[0]

    def _statuses(self) -> dict[str, str]:
        if (partitions := partitions_of(self.workspace, self.step, self.keys)) is None:
            records = self.instance.get_asset_records([self._asset_key])
            run_id = records[0].asset_entry.last_run_id if records else None
            run = self.instance.get_run_by_id(run_id) if run_id else None
            return {self.keys[0]: "IN_PROGRESS"} if run and not run.is_finished else {}
        found = self.instance.get_status_by_partition(self._asset_key, self.keys, partitions) or {}
        return {key: status.value for key, status in found.items() if status}

    def _data_versions(self) -> dict[str, str | None]:
        """Return the output that Dagster shows for each partition that it has seen built."""
        if not self.step.is_partitioned:
            event = self.instance.get_latest_materialization_event(self._asset_key)
            shown = event.asset_materialization if event else None
            return {self.keys[0]: (shown.tags or {}).get(_DATA_VERSION)} if shown else {}
        tags = self.instance.event_log_storage.get_latest_tags_by_partition(
            self._asset_key, _MATERIALIZATION, [_DATA_VERSION]
        )
        return {key: found.get(_DATA_VERSION) for key, found in tags.items()}

    def _check_outcomes(self) -> dict[tuple[str, str], bool | None]:
        outcomes = {"SUCCEEDED": True, "FAILED": False}
        return {
            (info.check_key.name, self._key_of(info.partition_key)): outcomes.get(info.latest_execution_status.value)
            for info in self.instance.event_log_storage.get_asset_check_partition_info(self._check_keys)
        }

    def _newest(self, key: str) -> Sequence[dg.EventLogRecord]:
        partitions = [key] if self.step.is_partitioned else None
        return self.instance.fetch_materializations(dg.AssetRecordsFilter(self._asset_key, partitions), 1).records

    def _report_output(self, key: str, output: Output) -> None:
        # If it becomes outdated later, the reason must describe this output and not the one that was last built.
        self.workspace.outputs.mark_used(output)
        if self.step.link:
            self.workspace.outputs.link(self.step.link, output)
        self.instance.report_runless_asset_event(
            dg.AssetMaterialization(
                self._asset_key,
                description="This stored output matches the study. Nothing was computed.",
                metadata=metadata_of(self.workspace, self.step, key, Outcome(output, reused=True)),
                partition=self._partition_of(key),
                tags={_DATA_VERSION: output.folder.name},
            )
        )

    def _forget_earlier_report(self, key: str, check: str) -> None:
        """Dagster keeps one result for a check, partition and run, and counts all results without a run as one run."""
        storage, columns = self.instance.event_log_storage, AssetCheckExecutionsTable.c
        if isinstance(storage, SqlEventLogStorage):
            same = (
                columns.asset_key == self._asset_key.to_string(),
                columns.check_name == check,
                columns.partition == key,
            )
            with storage.index_connection() as connection:
                connection.execute(AssetCheckExecutionsTable.delete().where(*same, columns.run_id == ""))

    def _report_check(self, key: str, result: CheckResult) -> None:
        self._forget_earlier_report(key, result.name)
        targets = (
            AssetCheckEvaluationTargetMaterializationData(
                storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
            )
            for record in self._newest(key)
        )
        self.instance.report_runless_asset_event(
            dg.AssetCheckEvaluation(
                self._asset_key,
                result.name,
                result.finding.passed,
                metadata=result.metadata,
                target_materialization_data=next(targets, None),
                severity=result.dagster_severity,
                description=f"{key}: {result.finding.message}" if self.step.is_partitioned else result.finding.message,
                partition=self._partition_of(key),
            )
        )


def _not_current(step: Step, state: State) -> CheckResult:
    needs_retraining = step.needs_rebuild_flag and (state.status == "outdated" or state.damage is not None)
    message = f"It is {state.status}: {state.reason.rstrip('.')}. {advice_for(needs_retraining)}"
    return CheckResult(UP_TO_DATE, Finding(False, message), "error")
