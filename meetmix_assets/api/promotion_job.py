"""The Dagster job that builds a study and then promotes. It is here because promoting exports, which `defs/` cannot."""

import dagster as dg

from meetmix_assets.api.promote import promote_adapter, service_of, with_the_version_in_service
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.jobs import BuildConfig, build_in_this_run, working_on
from meetmix_assets.defs.names import PROMOTE_JOB, Names
from meetmix_assets.engine.storage import fetched


def promotion_job(loaded: Workspace, names: Names, retrain: bool) -> dg.JobDefinition:
    service_of(loaded)

    @dg.op(name=names.of("promote"), description="Builds what is not current, and promotes if the gate says so.")
    def promote(context: dg.OpExecutionContext, config: BuildConfig) -> None:
        with working_on(context, loaded.folder, names):
            workspace = fetched(loaded.reopened(), needs_service=True)
            build_in_this_run(context, names, workspace, config)
            result = promote_adapter(workspace)
            context.log.info(result.summary)
            if result.promoted:
                context.instance.add_run_tags(context.run_id, {"meetmix/promoted": result.promoted.name})
                # The baseline is another now, so the report would be outdated until next week.
                build_in_this_run(context, names, with_the_version_in_service(workspace), config)

    @dg.job(
        name=names.of(PROMOTE_JOB),
        description="Builds the study, and then puts an adapter into service if it passes the gate.",
        config={"ops": {"promote": {"config": BuildConfig(retrain=retrain).model_dump()}}},
    )
    def job() -> None:
        promote.alias("promote")()

    return job
