# Read by a plain `dagster dev` in the checkout, and copied into each study's own instance folder.
telemetry:
  enabled: false

nux:
  enabled: false

# Steps that load a model wait for a device. `meetmix ui` sets this from the number of GPUs.
concurrency:
  runs:
    max_concurrent_runs: 2
