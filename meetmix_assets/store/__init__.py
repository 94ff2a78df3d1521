"""A study's folder: whole partitions as Parquet, and the DuckDB file that is built from them."""
