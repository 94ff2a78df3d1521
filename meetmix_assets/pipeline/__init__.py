"""Each step's inputs and fingerprint, the plan, and the one entry point that builds a partition."""
