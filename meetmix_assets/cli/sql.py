"""`meetmix sql`: query the study's results."""

from enum import StrEnum
from typing import Annotated

import typer

from meetmix_assets.cli.common.console import print_csv, print_json, print_table
from meetmix_assets.cli.common.options import StudyOption, open_workspace


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def sql_command(
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY|FILE|NAME]", help="SQL, a SQL file, or a name from --list.")
    ] = None,
    study: StudyOption = None,
    output_format: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    list_them: Annotated[bool, typer.Option("--list", help="List the queries that come with MeetMix.")] = False,
) -> None:
    """Query the study's results, read-only. With no query, list the queries that come with MeetMix."""
    from meetmix_assets.api.sql import list_queries, run_query

    printers = {Format.TABLE: print_table, Format.CSV: print_csv, Format.JSON: print_json}
    printers[output_format](
        *(list_queries() if list_them or query is None else run_query(open_workspace(study), query))
    )
