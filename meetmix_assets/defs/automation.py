"""The sensor and the schedule that start a study's build."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import dagster as dg
from dagster._core.execution.backfill import BulkActionStatus

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import some_of
from meetmix_assets.defs.jobs import AUTOMATIC_TAG
from meetmix_assets.defs.liveness import UNFINISHED, live_runs
from meetmix_assets.defs.names import Names


@dataclass(frozen=True)
class Trigger:
    workspace: Workspace
    names: Names
    sources: Sequence[dg.AssetKey]
    """The user's assets that write corpora."""
    jobs: Mapping[str, dg.JobDefinition]
    """All of the study's jobs, by their names without the prefix."""
    job: str
    """The one to launch."""

    def on_schedule(self, cron: str) -> dg.ScheduleDefinition:
        return dg.ScheduleDefinition(
            name=self.names.of("build_on_schedule"),
            description="Builds the study, unless a build is running.",
            cron_schedule=cron,
            job=self.jobs[self.job],
            execution_fn=lambda context: self._request(context.instance),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )

    def on_materialization(self) -> dg.SensorDefinition:
        @dg.sensor(
            name=self.names.of("build_on_new_meetings"),
            description="Builds the study after a new materialization of an asset that writes one of its corpora.",
            job=self.jobs[self.job],
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            instance = context.instance
            found = {key: instance.fetch_materializations(key, limit=1).records for key in self.sources}
            newest = {key.to_user_string(): records[0].storage_id for key, records in found.items() if records}
            if newest.items() <= json.loads(context.cursor or "{}").items():
                never = [key.to_user_string() for key, records in found.items() if not records]
                return dg.SkipReason(f"{some_of(never)} has never been materialized." if never else "Nothing is new.")
            request = self._request(instance)
            if isinstance(request, dg.RunRequest):  # Otherwise these meetings start the next build.
                context.update_cursor(json.dumps(newest))
            return request

        return sensor

    def _request(self, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
        ours, jobs = list(map(self.names.key, STEPS)), {job.name for job in self.jobs.values()}
        if work := next(_work_on(instance, self.sources), None):  # An adapter would be trained on half the meetings.
            return dg.SkipReason(f"{work} is still writing the meetings.")
        if work := next(_work_on(instance, ours, jobs), "A command" if live_runs(self.workspace.folder) else None):
            return dg.SkipReason(f"{work} is building the study.")
        return dg.RunRequest(tags={AUTOMATIC_TAG: "true"})


def _work_on(instance: dg.DagsterInstance, assets: Sequence[dg.AssetKey], jobs: Container[str] = ()) -> Iterator[str]:
    """Name each unfinished run or backfill of these assets or jobs."""
    latest = {record.asset_entry.last_run_id for record in instance.get_asset_records(assets)} if assets else set()
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
        run = record.dagster_run
        # A run that is stuck must not hold up the builds for ever, once a later one has written the asset.
        is_recent = datetime.now(UTC) - record.update_timestamp < timedelta(days=1)
        if run.run_id in latest or run.job_name in jobs or (is_recent and set(assets) & set(run.asset_selection or ())):
            yield f"The run {run.run_id}"
    for backfill in instance.get_backfills(status=BulkActionStatus.REQUESTED):
        if set(assets) & set(backfill.asset_selection or ()):
            yield f"The backfill {backfill.backfill_id}"
