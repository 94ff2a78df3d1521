"""One step for each asset, in folders named after the groups that the Dagster UI shows."""
