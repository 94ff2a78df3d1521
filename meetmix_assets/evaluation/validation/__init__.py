"""Checking the pruner and the judge: against people's labels, and against probes whose answers are known."""
