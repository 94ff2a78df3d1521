"""The assets that read, audit and prune the meetings."""
