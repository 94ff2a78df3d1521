"""Stopping a user's query from writing into a study's folder, which even a read-only DuckDB connection could do."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import duckdb

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.folder import StudyFolder

_WRITES_FILES = ("copy", "export", "attach")
_BEFORE_A_TARGET = ("to", "database", "attach", "exists")
_FILE_SETTINGS = ("profile_output", "profiling_output", "log_query_path", "temp_directory")
_TOKEN_WITHOUT_COMMENT = re.compile(
    r"""(?:[eE]?'(?:[^']|'')*'|"(?:[^"]|"")*"|\$(\w*)\$.*?\$\1\$|\w+|[|:<>=!]+|\S)""", re.DOTALL
)


def refuse_writing_to_studies(
    database: duckdb.DuckDBPyConnection, statement: duckdb.Statement, folder: StudyFolder
) -> None:
    if statement.type == duckdb.StatementType.SELECT:
        return
    tokens = _tokens(statement.query)
    for target in _targets(database, tokens):
        path = Path(os.path.realpath(Path(target.removeprefix("file://")).expanduser()))
        is_inside = any(StudyFolder(above).exists for above in (path, *path.parents))
        # OVERWRITE empties the whole folder that it writes to.
        is_above = folder.root.resolve().is_relative_to(path) and "overwrite" in map(str.lower, tokens)
        if is_inside or is_above:
            raise MeetMixError(f"A query may not write to {target}, where a study is stored. Name another place.")


def _tokens(query: str) -> list[str]:
    data = query.encode()  # DuckDB gives token positions in bytes.
    starts = [start for start, _kind in duckdb.tokenize(query)]
    pieces = (data[start:end].decode() for start, end in pairwise([*starts, len(data)]))
    matches = (_TOKEN_WITHOUT_COMMENT.match(piece) for piece in pieces if not piece.startswith(("/*", "--")))
    return [match[0] for match in matches if match]


def _targets(database: duckdb.DuckDBPyConnection, tokens: list[str]) -> Iterator[str]:
    """Yield the paths that the statement would write to."""
    words = [token.lower() for token in tokens]
    if not set(words).isdisjoint(_FILE_SETTINGS):
        places = [len(tokens) - 1]
    elif not set(words).isdisjoint(_WRITES_FILES) and "read_only" not in words:
        places = [n + 1 for n, word in enumerate(words[:-1]) if word in _BEFORE_A_TARGET and _depth(words[:n]) == 0]
    else:
        return
    for place in places:
        if words[place] == "(":  # The path is an expression that runs to the closing bracket.
            end = next(n for n in range(place + 1, len(words) + 1) if _depth(words[place:n]) == 0)
            expression = " ".join(tokens[place:end])
            yield str(database.execute(f"SELECT {expression}").fetchall()[0][0])
        elif tokens[place].endswith(("'", "$")):
            yield str(database.execute(f"SELECT {tokens[place]}").fetchall()[0][0])
        else:
            yield tokens[place].strip('"')


def _depth(tokens: list[str]) -> int:
    return tokens.count("(") - tokens.count(")")
