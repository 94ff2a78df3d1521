"""The study as Dagster assets, checks, jobs and sensors. This package turns the engine's events into Dagster's."""
