"""The Python API: `open_study`, and the object that it returns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, fields
from pathlib import Path

import polars as pl

from meetmix_assets.api.advise import Advice, advice_from_study
from meetmix_assets.api.audit import audit_study
from meetmix_assets.api.compare import PairComparison, compare_systems
from meetmix_assets.api.cost import quote_study
from meetmix_assets.api.export import export_system_or_mixture
from meetmix_assets.api.latex import query_as_latex
from meetmix_assets.api.plan import PLAN_COLUMNS, plan_rows, plan_study
from meetmix_assets.api.promote import promote_adapter, undo_promotion
from meetmix_assets.api.rehearse import rehearse_study
from meetmix_assets.api.report import update_report
from meetmix_assets.api.run import RunFailedError, RunResult, result_of, run_study
from meetmix_assets.api.sql import query_frame
from meetmix_assets.api.summarize import summarize_files
from meetmix_assets.assets.data.sources import reading_folders_once
from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import log, log_to_standard_error
from meetmix_assets.decision.goal import Options
from meetmix_assets.engine.forecast.quote import Quote
from meetmix_assets.engine.gating import GateResult, gate_study
from meetmix_assets.engine.running import RunOptions
from meetmix_assets.engine.storage import fetched
from meetmix_assets.meetings.audit.checks import Flaw
from meetmix_assets.report.best_scores import Bold

__all__ = ["Advice", "GateResult", "MeetMixError", "OpenedStudy", "RunFailedError", "RunResult", "open_study"]


def open_study(study: str | Path = DEFAULT_STUDY, home: str | Path | None = None) -> "OpenedStudy":
    """Open a study. This checks its settings, and builds and writes nothing.

    Args:
        study: A study file, a preset's name, or a study's folder. A folder can be opened on any machine, but only
            for `plan`, `sql`, `advise`, `compare` and `report`.
        home: The folder that holds the studies' folders. By default it is MEETMIX_HOME, or else `./data`.

    Raises:
        MeetMixError: The study cannot be found, or its settings are wrong. Every method raises this error too.

    Example:
        >>> study = open_study("ours.toml")
        >>> study.run()
        >>> study.sql("FROM scores WHERE domain = 'macro'")
    """
    if not log.hasHandlers():  # If the calling program has set up logging, progress goes to its handlers.
        log_to_standard_error()
    workspace = Workspace.open(study, None if home is None else _path(home))
    workspace.warn_if_unchecked()
    return OpenedStudy(workspace)


class OpenedStudy:
    """A study and its results. Each method reads the study file again, so an edit takes effect at the next call."""

    def __init__(self, workspace: Workspace) -> None:
        self._latest = workspace

    def __repr__(self) -> str:
        return f"<OpenedStudy '{self.name}' in {self.folder}>"

    @property
    def name(self) -> str:
        return self._latest.study.name

    @property
    def folder(self) -> Path:
        """The folder that holds all the study's results. Copy it to share them."""
        return self._latest.folder.root

    def plan(
        self, until: str | None = None, seeds: int | Iterable[int] = (), only: str | Iterable[str] = ()
    ) -> pl.DataFrame:
        """List the partitions in the order that `run` would build them.

        Args:
            until, seeds, only: Choose partitions, as for `run`.

        Returns:
            The columns `asset`, `partition`, `status` (current, missing or outdated) and `reason`.

        Example:
            >>> study.plan().filter(status="outdated")
        """
        with self._workspace() as workspace:
            states = plan_study(workspace, until, _seeds(seeds), _patterns(only))
        return pl.DataFrame(plan_rows(states), dict.fromkeys(PLAN_COLUMNS, pl.String), orient="row")

    def cost(
        self, gpu: str, price: float | None = None, gpus: int | None = None, api_price: Sequence[float] | None = None
    ) -> Quote:
        """Forecast the GPU hours, elapsed time, API tokens, disk and money of what is left. This needs no network.

        Args:
            gpu: A type of GPU, such as "h100" or "a100".
            price: The price of one GPU for an hour.
            gpus: How many GPUs work at once. By default, executor.slots or 1.
            api_price: An API's prices for a million tokens that it reads, and for a million that it writes.

        Returns:
            The `stages` and their `total`, with each figure as a range. Read the `assumptions` and `warnings` too.

        Example:
            >>> low, high = open_study("paper-pilot").cost("h100", price=2.5).total.money
        """
        with self._workspace() as workspace:
            return quote_study(workspace, list(plan_study(workspace)), gpu, price, gpus, api_price)

    def rehearse(self, only: str | Iterable[str] = ()) -> pl.DataFrame:
        """Try each model's most demanding step on a few meetings, where the study will run. Only the speeds are kept.

        Args:
            only: Rehearse only the work of these partitions, as for `run`.

        Returns:
            One row for each model and task. `problem` is null if the trial passed, and otherwise says how to fix it.

        Example:
            >>> study.rehearse().drop_nulls("problem")
        """
        with self._workspace() as workspace:
            results = rehearse_study(workspace, _patterns(only))
        return pl.DataFrame(results, infer_schema_length=None)

    def run(
        self,
        until: str | None = None,
        seeds: int | Iterable[int] = (),
        only: str | Iterable[str] = (),
        jobs: int | None = None,
        rebuild: bool = False,
        skip_checks: bool = False,
        strict: bool = False,
    ) -> RunResult:
        """Build what is missing or outdated. It appears as one run in `meetmix ui`.

        Args:
            until: Stop at this asset, such as "mixtures".
            seeds: Build only these training seeds, and the systems that have no seed.
            only: Build only the partitions whose key matches one of these patterns, such as "*_2M_*".
            jobs: How many partitions to build at once. By default, one for each GPU.
            rebuild: Allow outdated adapters to be trained again, which costs GPU time.
            skip_checks: Start even if the checks of the models, GPUs and disk say that part of the run would fail.
            strict: Also fail if a check of the severity `error` fails. An error in the meetings stops the run before
                any training.

        Raises:
            RunFailedError: Some partitions failed. The rest were built, and the error's `result` lists them.

        Example:
            >>> print(study.run(seeds=[42]).answer)
        """
        with self._workspace(needs_service=True) as workspace, reading_folders_once():
            options = RunOptions(until, _seeds(seeds), _patterns(only), jobs, rebuild, skip_checks, strict)
            return result_of(workspace, run_study(workspace, options))

    def sql(self, query: str | Path) -> pl.DataFrame:
        """Query the results, read-only. docs/reference/sql.md lists the tables and the named queries.

        Args:
            query: DuckDB SQL, a file that holds it, or the name of a query that comes with MeetMix, such as "rq1".

        Example:
            >>> study.sql("SELECT system, score FROM scores WHERE metric = 'rougeLsum' AND domain = 'macro'")
        """
        with self._workspace() as workspace:
            return query_frame(workspace, str(query))

    def latex(
        self,
        query: str | Path,
        bold: bool = False,
        bold_columns: str | Iterable[str] = (),
        bold_within: str | Iterable[str] = (),
        bold_across: bool = False,
        caption: str | None = None,
        digits: int | None = None,
    ) -> str:
        """Return a query's result as a LaTeX table, which needs the package booktabs.

        Args:
            query: As for `sql`.
            bold: Set the best score of each metric and domain in bold. Each of the next three implies it.
            bold_columns: The columns to compare, if they are not recognised as scores. Write "NAME:max" or "NAME:min"
                where the metric does not give the direction.
            bold_within: Compare only rows that have the same values in these columns too. With "none", rows of
                different domains are compared.
            bold_across: Compare the columns within each row, instead of the rows within each column.
            caption: Plain text. By default it is the comment on the query's first line.
            digits: The decimals of every number that is not an integer. By default each column has up to three.

        Example:
            >>> Path("scores.tex").write_text(study.latex("scores_by_domain", bold=True), encoding="utf-8")
        """
        asked = Bold.asked_for(bold, _patterns(bold_columns), _patterns(bold_within), bold_across)
        with self._workspace() as workspace:
            return query_as_latex(workspace, str(query), asked, caption, digits)

    def advise(
        self,
        weights: Mapping[str, float] | str | None = None,
        floors: Mapping[str, float] | str | None = None,
        metric: str | None = None,
        require: Mapping[str, float] | str | None = None,
        margin: float | None = None,
    ) -> Advice:
        """Rank the systems, and say whether the first of them, the leader, is clearly the best.

        Each argument that is given overrides the study's [decision].

        Args:
            weights: How much each domain matters; a domain that is left out has weight 0. Or pass "macro" (the default)
                to weigh every domain the same, or "micro" to weigh every meeting the same.
            floors: The worst score that a system may have in each of these domains.
            metric: A built-in or custom metric.
            require: The worst weighted score that a system may have on each of these metrics.
            margin: The largest gap in the metric that you do not care about, such as 0.02.

        Returns:
            The advice. Check that its `verdict` is "clear" before you rely on its `leader`; `reason` and `notes`
            say what limits it, and `ranking` has every system.

        Example:
            >>> advice = study.advise(weights={"ami": 3, "epm": 1}, floors={"icsi": 0.2})
            >>> advice.verdict, advice.leader.name
        """
        with self._workspace() as workspace:
            options = Options(metric, _as_typed(weights), _as_typed(floors), _as_typed(require), margin)
            return advice_from_study(workspace, options)

    def compare(self, a: str, b: str) -> PairComparison:
        """Compare any two systems or recipes on every metric that both have. This stores nothing.

        Args:
            a, b: Systems' keys, or recipes as `advise` names them. Each difference is `a` minus `b`.

        Returns:
            `contrasts` has the gap, its interval and the verdict for each metric and domain. `meetings` has both
            scores on each meeting, with the largest gaps first. `decision` says which of the two to use. Read the
            `notes` too.

        Example:
            >>> study.compare("mistral-7b_balanced_8M_pruned", "external_vendor").contrasts.filter(domain="macro")
        """
        with self._workspace() as workspace:
            return compare_systems(workspace, a, b)

    def gate(self, system: str | None = None) -> GateResult:
        """Say whether an adapter should replace the baseline, and keep the answer in `decision_history`.

        Args:
            system: Consider only this adapter or recipe, even if an earlier promotion passed it over or was undone.

        Returns:
            The `verdict` is "promote", "keep" or "undecided", and `summary` says why.

        Example:
            >>> print(study.gate().summary)
        """
        with self._workspace(needs_service=True) as workspace:
            return gate_study(workspace, system)

    def promote(self, system: str | None = None) -> GateResult:
        """If the gate says so, export the adapter as a new version under [service], and put it into service.

        Args:
            system: As for `gate`.

        Returns:
            The gate's answer. `promoted` is the new version's folder, or None if nothing was promoted.

        Example:
            >>> if folder := study.promote().promoted:
            ...     print("now serving", folder)
        """
        with self._workspace(needs_service=True) as workspace:
            return promote_adapter(workspace, system)

    def undo_promotion(self, allow_removed_meetings: bool = False) -> Path | None:
        """Put the previous version back into service, and return its folder. If there was none, return None.

        Args:
            allow_removed_meetings: Put it back even if it was trained on meetings that have been removed or edited.

        Example:
            >>> study.undo_promotion()
        """
        with self._workspace(needs_service=True) as workspace:
            return undo_promotion(workspace, allow_removed_meetings)

    def summarize(
        self,
        system: str,
        files: str | Path | Iterable[str | Path],
        out: str | Path | None = None,
        truncate: bool = False,
    ) -> pl.DataFrame:
        """Write minutes for new transcripts.

        Args:
            system: A system's key, or a recipe, which is an adapter's key without the seed.
            files: Transcripts, tables of them, or folders.
            out: Also write each meeting's minutes to a file in this folder.
            truncate: Cut off what does not fit the window. By default, a long transcript is summarised in parts, which
                are then merged.

        Returns:
            One row for each transcript. The minutes are in `text`, beside the other columns of `predictions`.

        Example:
            >>> study.summarize("mistral-7b_balanced_8M_pruned", "meeting.vtt")["text"][0]
        """
        paths = [_path(file) for file in ([files] if isinstance(files, str | Path) else files)]
        if not paths:
            raise MeetMixError("There is nothing to summarise: name at least one transcript.")
        with self._workspace() as workspace:
            written = summarize_files(workspace, system, paths, None if out is None else _path(out), truncate)
        return pl.DataFrame([minutes.row for minutes in written], infer_schema_length=None)

    def export(
        self, system: str, folder: str | Path, merge: bool = False, allow_removed_meetings: bool = False
    ) -> Path:
        """Write an adapter as a standard PEFT folder, with its prompt and a model card, and return that folder.

        Args:
            system: A system's key, or a recipe's name from `advise`. For a mixture's key,
                its training and dev examples are written instead, as chats in JSON lines. For "test-transcripts",
                the test meetings' transcripts are written without their references, to send to a vendor. For
                "scores", the results are written without any meeting's text, as a folder that `open_study` opens.
            folder: A new or empty folder.
            merge: Write a whole model with the adapter merged in.
            allow_removed_meetings: Export an adapter even if it was trained on meetings that have been removed.

        Example:
            >>> study.export("mistral-7b_balanced_8M_pruned", "our-summariser")
        """
        with self._workspace() as workspace:
            export_system_or_mixture(workspace, system, _path(folder), merge, allow_removed_meetings)
        return _path(folder)

    def report(self, out: str | Path | None = None, meeting_text: bool = True) -> Path:
        """Build the contrasts and the report from whatever is scored, and return the path of the HTML page.

        Args:
            out: Also copy the report, with its tables and figures, to this new or empty folder.
            meeting_text: If false, give the page that has no text from any meeting. `out` then gets only that page.

        Example:
            >>> webbrowser.open(study.report().as_uri())
        """
        with self._workspace() as workspace:
            tally, report = update_report(workspace, None if out is None else _path(out), meeting_text)
        if report is None:
            raise MeetMixError("\n".join(tally.problems))
        return report.page

    def audit(self) -> pl.DataFrame:
        """List what is wrong with the study's meetings, one row for each flaw. This stores nothing.

        Example:
            >>> study.audit().group_by("name").len()
        """
        with self._workspace() as workspace:
            _meetings, flaws = audit_study(workspace)
        return pl.DataFrame(map(astuple, flaws), {field.name: pl.String for field in fields(Flaw)}, orient="row")

    @contextmanager
    def _workspace(self, needs_service: bool = False) -> Iterator[Workspace]:
        self._latest = fetched(self._latest.reopened(), needs_service)
        with explaining_exhaustion(self.folder):
            yield self._latest


def _path(written: str | Path) -> Path:
    return local_path(written).absolute()


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    return list(seeds) if isinstance(seeds, Iterable) else [seeds]


def _patterns(only: str | Iterable[str]) -> list[str]:
    return [only] if isinstance(only, str) else list(only)


def _as_typed(values: Mapping[str, float] | str | None) -> list[str]:
    """Convert a mapping to the command line's `name=value` form, so that one parser checks both."""
    if isinstance(values, Mapping):
        return [f"{name}={value}" for name, value in values.items()]
    return [values] if values else []
