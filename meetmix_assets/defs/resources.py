"""The only Dagster resource: the study, which is held for the length of a run."""

from collections.abc import Iterator

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.instance import fail_dead_runs, running


def build_resources(workspace: Workspace) -> dict[str, dg.ResourceDefinition]:
    @dg.resource(description=f"The study '{workspace.study.name}' and its folder.")
    def study(context: dg.InitResourceContext) -> Iterator[Workspace]:
        workspace.folder.create()
        if context.instance:
            fail_dead_runs(context.instance, workspace.folder)
        with running(str(context.run and context.run.run_id), workspace.folder):
            yield workspace

    return {"study": study}
