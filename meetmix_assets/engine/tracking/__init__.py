"""`[tracking] mlflow`: a process beside the run copies each adapter from the study's folder to an MLflow run."""
