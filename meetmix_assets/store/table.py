"""The definition of a DuckDB table, and the columns that many tables share."""

import signal
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

# Importing polars installs a handler that restarts system calls, so that Ctrl-C would not end a wait.
signal.siginterrupt(signal.SIGINT, True)

TEXT, INT, FLOAT, BOOL, DATE = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "DATE"
_POLARS_TYPES = {TEXT: pl.String(), INT: pl.Int64(), FLOAT: pl.Float64(), BOOL: pl.Boolean(), DATE: pl.Date()}


@dataclass(frozen=True)
class Table:
    comment: str
    key: tuple[str, ...]
    columns: dict[str, tuple[str, str]]
    """Each column's type and comment, keyed by the column's name."""
    status_from: str | None = None
    """The unpartitioned asset whose status the database writes into this table's `status` column."""
    quotes: tuple[str, ...] = ()
    """The columns that can hold a meeting's text. They are never shared, and are erased with their meeting."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: _POLARS_TYPES[kind] for name, (kind, _) in self.columns.items()})

    def frame(self, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
        """Build a frame with this table's schema. Raise an error if a row lacks a column or repeats a key."""
        frame = pl.DataFrame([[row[name] for name in self.columns] for row in rows], self.schema, orient="row")
        if self.key and frame.select(self.key).is_duplicated().any():
            raise ValueError(f"Rows repeat their key {self.key}: {self.comment}")
        return frame


def table(
    comment: str, key: str, status_from: str | None = None, quotes: str = "", **columns: tuple[str, str]
) -> Table:
    return Table(comment, tuple(key.split()), columns, status_from, tuple(quotes.split()))


DOMAIN = (TEXT, "The corpus, by its name in the study file")
MEETING = (TEXT, "The meeting's id, unique within its domain")
STATUS = (TEXT, "current, missing, or outdated: made from other settings or inputs than the study now has")
CI_HIGH = (FLOAT, "The upper end of the 95% interval")
