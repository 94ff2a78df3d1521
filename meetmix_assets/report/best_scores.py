"""Finding the best scores in a query's result, to set them in bold. Whatever is ambiguous is refused."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.report.partial_scores import ScoredSystem, is_about_a_partial_system, systems_meant
from meetmix_assets.study.metrics import LIKELIHOOD, Metric, metric_named, plain_spelling

Position = tuple[int, int]
"""A row and a column."""

NUMBER_IN_TEXT = re.compile(r"([-+]?\d+\.\d+)(?: ?[±(\[].*)?")
"""A score that the query wrote as text, with its spread, as in `0.312 ± 0.004`."""

_SIGNS = {"max": 1, "min": -1}
_SCORE_COLUMNS = ("score", "mean", "judged", "corrected")
_ARM_COLUMNS = ("score_a", "score_b")
_SYSTEM_COLUMNS = ("system", "name", "model", "scheme", "condition", "arm_a", "arm_b")
# Scores are not comparable between the values of these columns.
_SEPARATING_COLUMNS = ("domain", "meeting_id", "judge_engine", "source", "figure")
_NOT_A_SCORE = re.compile(
    r"(?:^|[\W_])(?:n|p|ci|sd|std\w*|seeds?|rank|tokens|cost|hours|seconds|loss|error|count)(?:$|[\W_])", re.IGNORECASE
)
_STATE_THE_COLUMNS = "Name the columns and their directions, as in --bold-columns 'score:max,cost:min'."


@dataclass(frozen=True)
class Bold:
    """What the user says about bold. `OpenedStudy.latex` describes each field."""

    columns: Sequence[str] = ()
    within: Sequence[str] = ()
    across: bool = False

    @classmethod
    def asked_for(cls, bold: bool, columns: Sequence[str], within: Sequence[str], across: bool) -> Self | None:
        """Each item may be several names with commas between them."""
        columns, within = ([n.strip() for n in ",".join(names).split(",") if n.strip()] for names in (columns, within))
        return cls(columns, within, across) if bold or columns or within or across else None


@dataclass(frozen=True)
class Vocabulary:
    """The names in a study, by which a result's columns and rows are recognised."""

    metrics: Mapping[str, Metric]
    domains: Collection[str]
    systems: Collection[str]
    """The keys of its systems, with and without their seeds, and the names of their models and schemes."""
    likelihoods_are_comparable: bool = True
    coverage: Mapping[str, Sequence[ScoredSystem]] = field(default_factory=dict)
    """The scored systems of each metric on which some system is partial."""

    @cached_property
    def plain_systems(self) -> set[str]:
        return set(map(plain_spelling, self.systems))

    def system(self, written: object) -> str | None:
        """Return the plain spelling of a system's, recipe's, model's or scheme's name, or None for any other value."""
        name = plain_spelling(written) if isinstance(written, str) else None
        return name if name in self.plain_systems else None

    def metric(self, written: object) -> Metric | None:
        with suppress(ValueError):
            return metric_named(written, self.metrics) if isinstance(written, str) else None
        return None


@dataclass(frozen=True)
class QueryResult:
    query: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    vocabulary: Vocabulary

    def values(self, column: int) -> list[Any]:
        return [row[column] for row in self.rows if row[column] is not None]

    def position(self, name: str) -> int | None:
        return next((n for n, column in enumerate(self.columns) if column.lower() == name.strip().lower()), None)

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The columns that hold nothing but numbers and NULLs, and at least one number."""
        filled = (n for n in range(len(self.columns)) if self.values(n))
        return [n for n in filled if all(number_in(value) is not None for value in self.values(n))]

    @cached_property
    def metric_column(self) -> int | None:
        """The column that names each row's metric."""
        if (named := self.position("metric")) is not None:
            return named
        return next((n for n, names in self.name_columns.items() if all(map(self.vocabulary.metric, names))), None)

    @cached_property
    def name_columns(self) -> dict[int, set[str]]:
        """The values of each column of text that could name metrics or domains."""
        texts = (n for n, name in enumerate(self.columns) if name.lower() not in _SYSTEM_COLUMNS and self.values(n))
        return {n: set(self.values(n)) for n in texts if all(isinstance(value, str) for value in self.values(n))}

    @cached_property
    def only_metric(self) -> Metric | None:
        """The metric of a query that has `metric = 'NAME'` and mentions no other."""
        code = re.sub(r"--.*", "", self.query)
        mentioned = {text for text in re.findall(r"'([^']*)'", code) if text in self.vocabulary.metrics}
        chosen = set(re.findall(r"(?i)(?<!not )\bmetric\s*==?\s*'([^']*)'", code))
        return self.vocabulary.metrics[chosen.pop()] if len(chosen) == 1 and chosen == mentioned else None

    def metric_of(self, row: int, column: int) -> Metric | None:
        known, name = self.vocabulary, self.columns[column]
        is_a_name = name.lower() in known.domains or name in known.systems
        of_row = self.only_metric if self.metric_column is None else known.metric(self.rows[row][self.metric_column])
        metric = (of_row if is_a_name else None) or known.metric(name)
        return metric or (of_row if is_a_name or not _NOT_A_SCORE.search(name) else None)

    def systems_of(self, row: int, column: int, metric: str) -> tuple[list[ScoredSystem], set[str]]:
        """Return the systems in `coverage` that a cell can be about, and the names in its labels that say so."""
        named = dict(zip(map(str.lower, self.columns), self.rows[row], strict=True))
        labels = [value for n, value in enumerate(self.rows[row]) if n != self.metric_column]
        labels = [label for label in (self.columns[column], *labels) if label not in self.vocabulary.domains]
        names = set(filter(None, map(self.vocabulary.system, labels)))
        return systems_meant(self.vocabulary.coverage[metric], names, named), names

    @cached_property
    def partial_cells(self) -> set[Position]:
        """The cells whose labels show that they are about a system that is partial on their metric."""
        return {
            (row, column)
            for row in range(len(self.rows) if self.vocabulary.coverage else 0)
            for column in self.numeric_columns
            if (metric := self.metric_of(row, column))
            and metric.name in self.vocabulary.coverage
            and is_about_a_partial_system(*self.systems_of(row, column, metric.name))
        }


@dataclass(frozen=True)
class Best:
    rivals: dict[Position, list[Position]]
    """Each best cell, with the cells that it was compared with."""
    rule: str
    """A sentence for the caption."""


def number_in(value: object) -> float | None:
    if isinstance(value, str):
        return float(found[1]) if (found := NUMBER_IN_TEXT.fullmatch(value)) else None
    return float(value) if isinstance(value, int | float | Decimal) and not isinstance(value, bool) else None


def best_scores(result: QueryResult, bold: Bold) -> Best:
    """Compare each column's rows that have the same metric and domain or, where systems are columns, each row's."""
    signs, across = (_stated_columns(result, bold.columns), False) if bold.columns else _score_columns(result)
    across = across or bold.across
    within = [] if across else _grouping_columns(result, bold.within)
    groups: dict[tuple[object, ...], list[tuple[Position, int]]] = defaultdict(list)
    for row in _eligible_rows(result):
        for column, sign in signs.items():
            if (row, column) in result.partial_cells:
                continue
            if (score := number_in(result.rows[row][column])) is not None and not math.isnan(score):
                key = (row,) if across else (column, *(repr(result.rows[row][n]) for n in within))
                groups[key].append(((row, column), sign or _sign_of_metric(result, row, column, bold)))
    rivals, directions = {}, set()
    for group in (group for group in groups.values() if len(group) > 1):
        cells, (sign, *other_signs) = [cell for cell, _ in group], {sign for _, sign in group}
        if other_signs:
            raise MeetMixError("--bold: higher is better in some of the cells to compare, and lower in others.")
        if not (across or bold.columns):
            _require_distinct_labels(result, [row for row, _ in cells])
        best = max(cells, key=lambda cell: sign * (number_in(result.rows[cell[0]][cell[1]]) or 0))
        _require_complete(result, *best)
        rivals[best] = cells
        directions.add(sign)
    return Best(rivals, _rule(result, directions, across, within))


def _stated_columns(result: QueryResult, written: Sequence[str]) -> dict[int, int | None]:
    """Return each column with the sign that makes its best value the largest, or None to take its metric's."""
    signs: dict[int, int | None] = {}
    for stated in written:
        name, _, direction = stated.rpartition(":")
        sign = _SIGNS.get(direction.strip().lower())
        column = _column_named(result, name if sign else stated, "--bold-columns")
        if result.values(column) and column not in result.numeric_columns:
            raise MeetMixError(f"--bold-columns: '{result.columns[column]}' does not hold numbers.")
        signs[column] = sign
    return signs


def _score_columns(result: QueryResult) -> tuple[dict[int, int | None], bool]:
    """Return the columns that hold scores, and whether they are systems, which are compared with each other."""
    known, names = result.vocabulary, {n: result.columns[n] for n in result.numeric_columns}
    systems = known.plain_systems | set(map(plain_spelling, _ARM_COLUMNS))
    of_systems = [n for n, name in names.items() if plain_spelling(name) in systems]
    scores = [n for n, name in names.items() if name.lower() in (*_SCORE_COLUMNS, *known.domains) or known.metric(name)]
    across = len(of_systems) > 1
    is_clear = set(scores) <= set(of_systems) if across else bool(scores)
    # A PIVOT names its columns after domains or metrics, whatever it fills them with.
    pivoted = re.findall(r"(?i)\busing\s+(\w+\s*\([^)]*)", result.query)
    if not is_clear or any(map(_NOT_A_SCORE.search, pivoted)) or result.position("figure") is not None:
        raise MeetMixError(f"--bold: it is not clear which columns hold scores. {_STATE_THE_COLUMNS}")
    return dict.fromkeys(of_systems if across else scores), across


def _grouping_columns(result: QueryResult, stated: Sequence[str]) -> list[int]:
    columns = [result.metric_column]
    if "none" not in stated:
        domains = set(result.vocabulary.domains)
        columns += [n for n, names in result.name_columns.items() if domains & {name.lower() for name in names}]
        columns += map(result.position, _SEPARATING_COLUMNS)
    columns += [_column_named(result, name, "--bold-within") for name in stated if name != "none"]
    return sorted({column for column in columns if column is not None})


def _column_named(result: QueryResult, name: str, option: str) -> int:
    if (column := result.position(name)) is None:
        raise MeetMixError(f"{option}: the result has no column '{name}'. {suggest(name, result.columns)}")
    return column


def _eligible_rows(result: QueryResult) -> Iterator[int]:
    """An outdated score is not the system's any more, and a partial one is of other meetings than its rivals'."""
    for number, row in enumerate(result.rows):
        named = dict(zip(result.columns, row, strict=True))
        if named.get("status") != "outdated" and named.get("is_partial") is not True:
            yield number


def _require_complete(result: QueryResult, row: int, column: int) -> None:
    """Where the labels leave the system or the metric open, the best score must be one that no partial system has."""
    if "is_partial" in result.columns:
        return
    known, score = result.metric_of(row, column), number_in(result.rows[row][column]) or 0.0
    for metric in (name for name in result.vocabulary.coverage if known is None or name == known.name):
        systems = result.systems_of(row, column, metric)[0] or result.vocabulary.coverage[metric]
        if math.isfinite(score) and any(system.is_partial and system.has_score(score) for system in systems):
            raise MeetMixError(
                f"--bold: the best score, in row {row + 1}, may be that of a system that is partial on {metric}. "
                "Select the columns `system` and `metric` too, or mark such rows in a column `is_partial`."
            )


def _sign_of_metric(result: QueryResult, row: int, column: int, bold: Bold) -> int:
    known, name = result.vocabulary, result.columns[column]
    if not (metric := result.metric_of(row, column)):
        raise MeetMixError(
            f"--bold: it is not clear whether higher or lower is better in '{name}'. Select the column `metric` too, "
            f"or say which with --bold-columns '{name}:max' or '{name}:min'."
        )
    is_of_one_model = bold.across or "model" in map(str.lower, bold.within)
    if metric.name == LIKELIHOOD and not known.likelihoods_are_comparable and not is_of_one_model:
        raise MeetMixError(
            "--bold: the study's models have different tokenizers, so their likelihoods cannot be compared. Add "
            "--bold-within model, or leave likelihood out of the query."
        )
    return metric.sign


def _require_distinct_labels(result: QueryResult, rows: Sequence[int]) -> None:
    """Rows that nothing tells apart differ in a column that the query left out, which may be the domain or metric."""
    labels = [
        n
        for n, name in enumerate(result.columns)
        if n not in result.numeric_columns or (name != "n" and all(type(v) is int for v in result.values(n)))
    ]
    seen: dict[str, int] = {}
    for row in rows:
        if (first := seen.setdefault(repr([result.rows[row][n] for n in labels]), row)) != row:
            raise MeetMixError(
                f"--bold: rows {first + 1} and {row + 1} have the same labels, so they may be scores on different "
                "domains. Select the column that tells them apart. To compare them anyway, use --bold-columns."
            )


def _rule(result: QueryResult, directions: set[int], across: bool, within: Sequence[int]) -> str:
    if not directions:
        return ""
    best = "best" if len(directions) > 1 else "highest" if 1 in directions else "lowest"
    varied = [result.columns[n].replace("_", " ") for n in within if len(set(map(repr, result.values(n)))) > 1]
    among = f" with the same {' and '.join(varied)}" if varied else ""
    return f"Bold marks the {best} value {'in each row' if across else f'among the rows{among}'}."
