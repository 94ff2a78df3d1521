"""What `meetmix ui` and `dagster dev` load: the study that MEETMIX_STUDY names, in a code location of its own."""

import os

import dagster as dg

from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
from meetmix_assets.defs.names import Names
from meetmix_assets.defs.study_definitions import build_definitions

defs = dg.Definitions.merge(
    build_definitions(Workspace.open(os.environ.get("MEETMIX_STUDY") or DEFAULT_STUDY), Names(is_alone=True)),
    # A run builds one partition's steps in sequence. A process for each step would import torch every time.
    dg.Definitions(executor=dg.in_process_executor),
)
