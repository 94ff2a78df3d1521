"""What Dagster loads: the assets of the study that MEETMIX_STUDY names."""

import os

from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
from meetmix_assets.defs import build_definitions

defs = build_definitions(Workspace.open(os.environ.get("MEETMIX_STUDY") or DEFAULT_STUDY))
