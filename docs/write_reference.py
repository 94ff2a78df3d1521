"""Write the pages under reference/ from the code. A test fails while they are out of date.

python docs/write_reference.py
"""

import inspect
import json
import re
import tempfile
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from types import UnionType
from typing import Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.testing import CliRunner

import meetmix_assets as mm
from meetmix_assets.api.sql import list_queries
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.cli.commands import app
from meetmix_assets.decision.result import Decision
from meetmix_assets.store.database import fill_database, open_database
from meetmix_assets.study import Study
from meetmix_assets.study.models import PAPER_MODELS

FOLDER = Path(__file__).with_name("reference")
EVERY_ASSET = """
extends = "short-meetings"
corpora = { mb = {}, ours = { path = "ours.jsonl", minutes_from = "gpt-4o" } }
service.path = "served"
metrics.custom.brevity = { function = "mine.py:brevity" }
metrics.custom.coherence = { prompt = "coherence.txt", model = "gpt-4o", scale = [1, 5] }
schemes.best = { kind = "search" }
grid = [{ models = ["smollm2-135m"], schemes = ["zero-shot", "best", "balanced"], budgets = ["24K"] }]
"""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def commands(group: typer.Typer = app, path: Sequence[str] = ()) -> Iterator[str]:
    for command in group.registered_commands:
        words = [*path, str(command.name)]
        shown = CliRunner().invoke(app, [*words, "--help"], prog_name="meetmix", env={"COLUMNS": "80"})
        yield f"## `meetmix {' '.join(words)}`"
        yield f"```text\n{shown.stdout.strip()}\n```"
    for inner in group.registered_groups:
        yield from commands(inner.typer_instance, [*path, str(inner.name)])


def settings() -> Iterator[str]:
    yield 'A key with no default is not set, unless its meaning says otherwise. A cap is a number, or `"all"`.'
    yield from section(Study, "")
    yield "## Models that need no entry"
    yield "An entry under one of these names changes only the keys that it gives."
    yield table(["Name", "id", "engine"], ([f"`{name}`", m.id, m.engine] for name, m in PAPER_MODELS.items()))


def section(model: type[BaseModel], path: str, is_list: bool = False) -> Iterator[str]:
    yield f"## `[[{path}]]`" if is_list else f"## `[{path}]`" if path else "## At the top of the file"
    keys = {name: field for name, field in model.model_fields.items() if field.description}
    yield table(["Key", "Default", "Meaning"], ([f"`{k}`", default_of(f), meaning_of(f)] for k, f in keys.items()))
    for name, field in model.model_fields.items():
        origin = typing.get_origin(field.annotation)
        inner = typing.get_args(field.annotation)[-1] if origin in (dict, list) else field.annotation
        inner = typing.get_args(inner)[0] if origin is UnionType and not field.description else inner
        if inspect.isclass(inner) and issubclass(inner, BaseModel):
            yield from section(inner, f"{path}.{name}{'.NAME' if origin is dict else ''}".lstrip("."), origin is list)


def default_of(field: FieldInfo) -> str:
    if field.is_required() and "By default" not in str(field.description):
        return "required"
    is_unset = field.is_required() or field.default in (None, "", [], {}) or isinstance(field.default, BaseModel)
    return "" if is_unset else f"`{json.dumps(field.default)}`"


def meaning_of(field: FieldInfo) -> str:
    def choices(annotation: Any) -> list[str]:
        if typing.get_origin(annotation) is typing.Literal:
            return list(typing.get_args(annotation))
        return [choice for argument in typing.get_args(annotation) for choice in choices(argument)]

    found = ", ".join(f"`{choice}`" for choice in choices(field.annotation))
    return f"{field.description} Takes {found}." if "," in found else str(field.description)


def sql() -> Iterator[str]:
    yield "## Named queries"
    yield table(["Name", "Shows"], ([f"`{name}`", shows] for name, shows in list_queries()[1]))
    with open_database() as database:
        fill_database(database, {}, {})
        tables = "SELECT table_name, comment FROM duckdb_tables() UNION SELECT view_name, comment FROM duckdb_views"
        comments = dict(database.execute(tables).fetchall())
        columns = database.execute(
            "SELECT table_name, column_name, data_type, comment FROM duckdb_columns ORDER BY table_name, column_index"
        ).fetchall()
    for name, rows in groupby(columns, key=lambda column: column[0]):
        yield f"## `{name}`"
        yield f"{one_line(comments[name]).rstrip('.')}."
        yield table(["Column", "Type", "Meaning"], ([f"`{column}`", kind, about] for _, column, kind, about in rows))


def python() -> Iterator[str]:
    yield from function("mm.open_study", mm.open_study)
    for name, member in vars(mm.OpenedStudy).items():
        if not name.startswith("_") and member.__doc__:
            yield from function(f"study.{name}", member)
    yield from function("mm.dagster_definitions", mm.dagster_definitions)
    yield from function("mm.draw_balanced", mm.draw_balanced)
    yield from function("mm.fit_mixture_law", mm.fit_mixture_law)
    for kind in (mm.RunResult, mm.Advice, Decision, mm.GateResult, mm.MeetMixError, mm.RunFailedError):
        yield f"## `{kind.__name__}`"
        # The source has the fields' docstrings, which the class does not keep.
        fields = inspect.getsource(kind).partition("\n\n    def ")[0].partition("\n\n    @")[0]
        yield f"```python\n{fields.strip()}\n```"


def function(name: str, member: Callable[..., Any] | property) -> Iterator[str]:
    yield f"## `{name}`"
    if not isinstance(member, property):
        parameters = [p.replace(annotation=p.empty) for p in inspect.signature(member).parameters.values()]
        yield f"```text\n{name}({', '.join(str(p) for p in parameters if p.name != 'self')})\n```"
    summary, *rest = re.split(r"\n\n(?=\w+:\n)", inspect.getdoc(member) or "", maxsplit=1)
    yield summary
    yield from (f"```text\n{text}\n```" for text in rest)


def lineage() -> str:
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "everything.toml")).write_text(EVERY_ASSET)
        nodes = mm.dagster_definitions(study, "", home=folder).resolve_asset_graph().asset_nodes
        parents = {node.key.path[0]: {parent.path[0] for parent in node.parent_keys} for node in nodes}

    @cache
    def ancestors(asset: str) -> frozenset[str]:
        return frozenset(parents[asset].union(*map(ancestors, parents[asset])))

    arrows = (
        f"  {parent} --> {asset}"
        for asset in STEPS
        for parent in sorted(parents.get(asset, set()).difference(*map(ancestors, parents.get(asset, ()))))
    )
    return "\n".join(["```mermaid", "flowchart TD", *arrows, "```"])


def assets() -> Iterator[str]:
    yield "An arrow that a longer path implies is left out. So is any asset with nothing to do in a study."
    yield lineage()
    for name, step in STEPS.items():
        yield f"## `{name}`"
        yield one_line(step.description)
        if step.checks:
            rows = ([f"`{check}`", about.severity, about.description] for check, about in step.checks.items())
            yield table(["Check", "Severity", "Passes when"], rows)


def pages() -> dict[Path, str]:
    contents = {
        "commands": ("Commands", commands()),
        "settings": ("Settings", settings()),
        "sql": ("Queries and tables", sql()),
        "python": ("The Python API", python()),
        "assets": ("Assets and checks", assets()),
    }
    notice = "<!-- Generated by docs/write_reference.py. Edit the code's docstrings, and run it again. -->"
    return {
        FOLDER / f"{name}.md": "\n\n".join([f"# {title}", notice, *blocks]) + "\n"
        for name, (title, blocks) in contents.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")
