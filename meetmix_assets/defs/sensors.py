"""The sensors with which the Dagster daemon keeps the UI true: they close killed runs and mark outdated partitions."""

import json

import dagster as dg

from meetmix_assets.assets.data.sources import reading_folders_once
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.defs.history import History
from meetmix_assets.defs.liveness import close_dead_runs
from meetmix_assets.defs.mirror import mirror_study
from meetmix_assets.defs.names import Names


def build_dead_run_sensor(workspace: Workspace, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("free_dead_runs"),
        description="Marks a run as failed if its process was killed, so that it does not hold its slot forever.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def free_dead_runs(context: dg.SensorEvaluationContext) -> None:
        close_dead_runs(context.instance, workspace.folder)

    return free_dead_runs


def build_mirror_sensor(workspace: Workspace, names: Names) -> dg.SensorDefinition:
    history = History(names)
    # Each tick runs the corpora's queries and lists their buckets, which can be slow and cost money.
    asks_elsewhere = any(corpus.query or isinstance(corpus.path, str) for corpus in workspace.study.corpora.values())

    @dg.sensor(
        name=names.of("mark_outdated_partitions"),
        description=(
            "Fails the check up_to_date of each outdated partition, and records outputs that were built "
            "elsewhere. It builds nothing."
        ),
        minimum_interval_seconds=600 if asks_elsewhere else 10,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def mark_outdated_partitions(context: dg.SensorEvaluationContext) -> dg.SkipReason | None:
        try:
            latest = workspace.reopened()
        except MeetMixError as error:
            return dg.SkipReason(str(error))
        if latest.folder != workspace.folder:
            return dg.SkipReason("The study has another name now. Reload the definitions, or start `meetmix ui` again.")
        with reading_folders_once():
            reported = mirror_study(context.instance, latest, history, json.loads(context.cursor or "{}"))
        context.update_cursor(json.dumps(reported))
        return None

    return mark_outdated_partitions
