"""A study's folder: finished partitions as Parquet files, and the DuckDB file that is built from them."""
