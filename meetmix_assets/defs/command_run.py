"""A command's one Dagster run, on the study's own instance."""

import uuid

import dagster as dg

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import chain_of, explaining_exhaustion
from meetmix_assets.defs.instance import explaining_damaged_history, open_instance
from meetmix_assets.defs.liveness import alive
from meetmix_assets.defs.names import Names
from meetmix_assets.defs.recording import build_and_record, running_in
from meetmix_assets.defs.terminating import TerminatedError
from meetmix_assets.engine.running import Run
from meetmix_assets.engine.scheduling import Tally


def build_in_a_run(run: Run) -> Tally:
    folder, run_id, tallies = run.workspace.folder, str(uuid.uuid4()), list[Tally]()

    @dg.op
    def build_partitions(context: dg.OpExecutionContext) -> None:
        try:
            with running_in(context, folder, str):
                tallies.append(build_and_record(context, Names(), run))
        except dg.DagsterExecutionInterruptedError:
            context.instance.report_run_canceling(context.run)  # Dagster would show Ctrl-C as a failure.
            raise
        if problems := tallies[0].problems:
            raise dg.Failure("\n".join(problems))

    @dg.job(config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}})
    def meetmix_command() -> None:
        build_partitions()

    with (
        explaining_exhaustion(folder.root),
        explaining_damaged_history(folder),
        open_instance(folder) as instance,
        alive(folder, run_id, "command"),
    ):
        try:
            meetmix_command.execute_in_process(instance=instance, run_id=run_id)
        except dg.Failure as failure:
            if not tallies:
                raise MeetMixError(failure.description) from None
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as error:
            # An interrupt between the creation of the run and its start leaves it open.
            if (record := instance.get_run_by_id(run_id)) and not record.is_finished:
                instance.report_run_canceled(record)
            if any(isinstance(cause, TerminatedError) for cause in chain_of(error)):
                raise MeetMixError(str(TerminatedError())) from None
            raise KeyboardInterrupt from None
    return tallies[0]
