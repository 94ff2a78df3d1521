"""Planning and building partitions, and publishing them to DuckDB. Nothing here imports Dagster."""
