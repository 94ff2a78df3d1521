"""What `meetmix ui` and `dagster dev` load: the study that MEETMIX_STUDY names, in a code location of its own."""

import os

import dagster as dg

from meetmix_assets.assets.workspace import DEFAULT_STUDY
from meetmix_assets.defs.study_definitions import dagster_definitions

defs = dg.Definitions.merge(
    dagster_definitions(os.environ.get("MEETMIX_STUDY") or DEFAULT_STUDY, key_prefix=""),
    # A run builds one partition's steps in sequence. A process for each step would import torch every time.
    dg.Definitions(executor=dg.in_process_executor),
)
