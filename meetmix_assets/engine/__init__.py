"""Plans a study, and builds what is not current. It tells a listener what happens, and knows nothing of Dagster."""
