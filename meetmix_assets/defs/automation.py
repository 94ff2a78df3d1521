"""The sensor and the schedule that start a study's build."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.jobs import AUTOMATIC_TAG
from meetmix_assets.defs.liveness import UNFINISHED, is_building
from meetmix_assets.defs.names import Names


@dataclass(frozen=True)
class Trigger:
    workspace: Workspace
    names: Names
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

    def on_materialization(self, sources: Sequence[dg.AssetKey]) -> dg.SensorDefinition:
        @dg.sensor(
            name=self.names.of("build_on_new_meetings"),
            description="Builds the study after a new materialization of an asset that writes one of its corpora.",
            job=self.jobs[self.job],
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            instance = context.instance
            found = {key: instance.fetch_materializations(key, limit=1).records for key in sources}
            newest = {key.to_user_string(): records[0].storage_id for key, records in found.items() if records}
            if newest.items() <= json.loads(context.cursor or "{}").items():
                return dg.SkipReason("There are no new meetings.")
            if _is_being_written(instance, sources):  # An adapter would be trained on some of the meetings.
                return dg.SkipReason("An upstream asset is still being materialized.")
            request = self._request(instance)
            if isinstance(request, dg.RunRequest):  # Otherwise these meetings start the next build.
                context.update_cursor(json.dumps(newest))
            return request

        return sensor

    def _request(self, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
        for job in self.jobs.values():
            if runs := instance.get_run_records(dg.RunsFilter(job_name=job.name, statuses=UNFINISHED), limit=1):
                return dg.SkipReason(f"The run {runs[0].dagster_run.run_id} is building the study.")
        if is_building(self.workspace.folder):
            return dg.SkipReason("A command or a backfill is building the study.")
        return dg.RunRequest(tags={AUTOMATIC_TAG: "true"})


def _is_being_written(instance: dg.DagsterInstance, assets: Sequence[dg.AssetKey]) -> bool:
    runs = instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED))
    latest = {record.asset_entry.last_run_id for record in instance.get_asset_records(assets)}
    return any(
        record.dagster_run.run_id in latest or set(assets) & set(record.dagster_run.asset_selection or ())
        for record in runs
    )
