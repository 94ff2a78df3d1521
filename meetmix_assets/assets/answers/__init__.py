"""The assets that compare the systems and write the report."""
