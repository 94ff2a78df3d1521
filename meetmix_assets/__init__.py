"""MeetMix: how to mix meeting domains under a token budget, with evidence."""

import os

# The Hugging Face libraries read this when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# For a Dagster instance that does not read our dagster.yaml.
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
