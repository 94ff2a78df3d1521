"""A query's result as a LaTeX table."""

import re
from pathlib import Path

import polars as pl

from meetmix_assets.api.sql import bundled_queries, connect, query_file, query_text, run_query
from meetmix_assets.assets.answers.comparing import metrics_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import log
from meetmix_assets.decision.ranking import are_partial
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.statistics.panel import AVERAGES
from meetmix_assets.report.best_scores import Bold, QueryResult, Vocabulary, best_scores
from meetmix_assets.report.latex import characters_that_need_a_font, to_floats
from meetmix_assets.report.partial_scores import ScoredSystem
from meetmix_assets.report.query_table import MOST_DIGITS, query_table
from meetmix_assets.study.metrics import plain_spelling

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 5000, 200, 1_000_000


def query_as_latex(
    workspace: Workspace, query: str, bold: Bold | None = None, caption: str | None = None, digits: int | None = None
) -> str:
    if digits is not None and not 0 <= digits <= MOST_DIGITS:
        raise MeetMixError(f"--digits must be from 0 to {MOST_DIGITS}, not {digits}.")
    columns, rows = run_query(workspace, query)
    if len(rows) > MAX_ROWS or len(columns) > MAX_COLUMNS or len(repr(rows)) > MAX_CHARACTERS:
        raise MeetMixError(
            f"The result has {len(rows):,} rows and {len(columns):,} columns. A LaTeX table holds at most {MAX_ROWS:,} "
            f"rows, {MAX_COLUMNS} columns and {MAX_CHARACTERS:,} characters. Narrow the query, or use --format csv."
        )
    result, file = QueryResult(query_text(query), columns, rows, _vocabulary(workspace)), query_file(query)
    best = best_scores(result, bold) if bold and rows else None
    if not rows:
        log.warning("The query gave no rows, so the table has only its header.")
    elif best and not best.rivals:
        log.warning("Nothing is bold, because no two scores have the same metric and domain. See --bold-within.")
    is_bundled = file in bundled_queries().values()
    if caption is None:
        caption = _first_comment(result.query, is_bundled) or f"Results of the study {workspace.study.name}."
    latex = to_floats(query_table(result, _label(file, result.query), caption, best, digits, is_bundled))
    if characters := characters_that_need_a_font(latex):
        log.warning(
            f"pdfLaTeX has no font for {some_of(characters)}, and prints their code points instead. Use LuaLaTeX or "
            "XeLaTeX, with a font that has them."
        )
    return latex


def _label(file: Path | None, query: str) -> str:
    """Two tables in one paper need different labels."""
    return file.stem if file and re.fullmatch(r"[\w.-]+", file.stem, re.ASCII) else f"query-{short(digest(query))[:6]}"


def _first_comment(query: str, is_bundled: bool) -> str:
    comment = found[1].strip() if (found := re.match(r"\s*--+(.*)", query)) else ""
    if not is_bundled:
        return comment
    # The table will have another number in the user's paper, and any further sentence is about running the query.
    sentence = re.sub(r"^Table \d+[^:]*: ", "", comment).partition(". ")[0].removesuffix(".")
    return f"{sentence[:1].upper()}{sentence[1:]}."


def _vocabulary(workspace: Workspace) -> Vocabulary:
    systems = workspace.with_every_seed.systems
    names = {name for system in systems.values() for name in (system.key, system.model, system.scheme)}
    names |= {recipe.name() for recipe in recipes_of(systems.values())}
    domains = [*workspace.study.domains, *AVERAGES]
    return Vocabulary(metrics_of(workspace.study), domains, names, _has_one_tokenizer(workspace), _coverage(workspace))


def _coverage(workspace: Workspace) -> dict[str, list[ScoredSystem]]:
    """This reads the scores, because the stored decision may be outdated, and overlooks a domain without weight."""
    if not workspace.folder.exists:
        return {}
    systems = workspace.with_every_seed.systems
    recipes = {key: recipe.name() for recipe in recipes_of(systems.values()) for key in recipe.systems.values()}
    with connect(workspace) as database:
        query = "SELECT metric, system, domain, n, score FROM scores WHERE status = 'current'"
        scores = pl.DataFrame(database.sql(query).to_arrow_table()).filter(pl.col("system").is_in(list(recipes)))
    coverage = {}
    for (metric,), rows in scores.group_by("metric"):
        keys, sizes = rows["system"].unique(), {(s, d): n for s, d, n in rows["system", "domain", "n"].rows()}
        counts = [[sizes.get((key, domain), 0) for domain in workspace.study.domains] for key in keys]
        flags = dict(zip(keys, are_partial(counts).tolist(), strict=True))
        if not any(flags.values()):
            continue
        means = rows.with_columns(mean=pl.mean("score").over("domain", pl.col("system").replace(recipes)))
        coverage[metric] = [
            ScoredSystem(
                plain_spelling(key),
                plain_spelling(recipes[key]),
                frozenset(map(plain_spelling, (systems[key].model, systems[key].scheme))),
                {column: getattr(systems[key], column) for column in ("budget_tokens", "condition", "seed")},
                flags[key],
                pl.concat([own["score"], own["mean"]]).drop_nulls().to_list(),
            )
            for (key,), own in means.group_by("system")
        ]
    return coverage


def _has_one_tokenizer(workspace: Workspace) -> bool:
    if not (workspace.study.metrics.likelihood and workspace.folder.exists):
        return True
    with connect(workspace) as database:
        return len(database.execute("SELECT DISTINCT tokenizer FROM likelihood_runs").fetchall()) <= 1
