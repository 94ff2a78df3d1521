"""The report's warnings, and its lists of missing scores and failed checks."""

from collections.abc import Iterator, Sequence

import polars as pl

from meetmix_assets.core.errors import some_of
from meetmix_assets.core.text import Text, command, joined, named, some_named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.scoreboard import MissingScores
from meetmix_assets.evaluation.kinds import CONTRADICTED, DECISION, FIGURE
from meetmix_assets.evaluation.validation.agreement import overruled_deletions
from meetmix_assets.report.blocks import Caution, ReportSection, plain_table
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import DEFAULT_METRIC, LIKELIHOOD

_ENDINGS = {"length": "cut off at generation.max_new_tokens", "refusal": "refused, and score 0"}
_SHARE_THAT_MATTERS = 0.1


def flaws_of(evidence: Evidence, systems: Sequence[str]) -> Iterator[Caution]:
    """Yield what weakens a verdict on these systems, to stand beside it."""
    spares_the_metric = evidence.decision.metric == LIKELIHOOD  # It reads the references, and no written minutes.
    for recipe in evidence.recipes:
        if not (keys := recipe.systems_in(systems)):
            continue
        name = named(keys[0] if len(keys) == 1 else recipe.name())
        endings, said = evidence.read("predictions", keys)["finish_reason"].to_list(), list[str]()
        for ending, words in _ENDINGS.items():
            if (count := endings.count(ending)) and count >= _SHARE_THAT_MATTERS * len(endings):
                share = "All" if count == len(endings) else f"{count:,} of the"
                said.append(Text(f"{share} {len(endings):,} minutes of ", name, f" were {words}."))
        behind = {f"{asset}/{key}" for asset in ("adapters", "predictions") for key in keys}
        grave = (row for row in evidence.failed_checks if row["severity"] == "error" and row["partition"] in behind)
        if checks := ", ".join(dict.fromkeys(row["check"] for row in grave)):
            said.append(Text("For ", name, f", a check of the severity error failed: {checks}."))
        if said:
            where = " in scores other than likelihood" if spares_the_metric and not checks else ""
            yield Caution(joined([*said, f"That may explain some of the gap{where}."]))


def contradicted_facts(evidence: Evidence, systems: Sequence[str]) -> pl.DataFrame:
    """A fact that has a figure has a second row, which is not counted."""
    return evidence.read("fact_outcomes", systems).filter(pl.col("kind").ne_missing(FIGURE), outcome=CONTRADICTED)


def leaders_contradictions(evidence: Evidence) -> Iterator[Caution]:
    leader = evidence.decision.leader
    if leader is None or (wrong := contradicted_facts(evidence, leader.systems)).is_empty():
        return
    read = evidence.read("fact_outcomes", leader.systems)
    faulty, judged = (rows.n_unique(["system", "domain", "meeting_id"]) for rows in (wrong, read))
    seeds, decisions = read["system"].n_unique(), len(wrong.filter(kind=DECISION))
    yield Caution(
        Text(
            "The judge finds that ",
            named(leader.name),
            f" contradicts {counted(len(wrong), 'fact')} of the reference minutes",
            f", including {counted(decisions, 'decision')}," if decisions else None,
            f" in {faulty:,} of the {judged:,} minutes that it read",
            f" ({seeds} seeds)." if seeds > 1 else ".",
            " That judge failed its probes." if evidence.board.unreliable else None,
        )
    )


def warnings_of(evidence: Evidence) -> list[str]:
    """Return the warnings that are shown under the answer."""
    study, said = evidence.study, [*_not_current(evidence), evidence.study.notice]
    if evidence.sizes and (untested := [domain for domain in study.domains if domain not in evidence.sizes]):
        said.append(
            f"Macro and micro cover {', '.join(evidence.sizes)} alone. Without test meetings: {', '.join(untested)}."
        )
    if study.sample.max_test_meetings:
        said.append(f"Each domain is scored on at most {counted(study.sample.max_test_meetings, 'test meeting')}.")
    if study.metrics.resample_by == "meeting":
        said.append("Meetings count as independent, even where they belong to one series or sitting.")
    if seen := ", ".join(evidence.board.seen_series):
        said.append(f"Throughout, meetings in {seen} count as independent where training has their series too.")
    if unreliable := ", ".join(evidence.board.unreliable):
        said.append(f"The judge is near chance on known answers: its {unreliable} scores are unreliable.")
    errors, samples = (evidence.read(table, [WHOLE_STUDY]) for table in ("model_errors", "annotation_samples"))
    if overruled := overruled_deletions(errors, samples):
        said.append(f"The annotators overruled most of the pruner's deletions in {some_of(overruled)}.")
    return list(filter(None, said))


def checks_warning(evidence: Evidence) -> str:
    if not evidence.failed_checks:
        return ""
    grave = sum(row.get("severity") == "error" for row in evidence.failed_checks)
    of_them = f", {grave} of them with the severity error" if grave else ""
    return f"{counted(len(evidence.failed_checks), 'check')} failed{of_them}."


def _not_current(evidence: Evidence) -> Iterator[str]:
    """Say which scores are missing or outdated, why, and what to run."""
    board, groups = evidence.board, dict[tuple[str, str], list[MissingScores]]()
    for missing in board.lacking:
        groups.setdefault((missing.why, missing.reason), []).append(missing)
    for (why, reason), lacking in groups.items():
        names = dict.fromkeys(metric for missing in lacking for metric in missing.metrics)
        titles = some_of([board.metrics[metric].title for metric in names], 3)
        systems = list(dict.fromkeys(missing.system for missing in lacking))
        whose = "every system" if len(systems) == len(evidence.systems) > 1 else some_named(systems, 3)
        state = "Not scored yet" if why == "missing" else "Outdated, and in no mean"
        run = command("run --rebuild" if why == "adapter outdated" else "run")
        yield Text(f"{state}: {titles} of ", whose, ".", reason and f" Why: {reason}.", " Run ", run, ".")
    wanted = evidence.study.decision.metric or DEFAULT_METRIC
    if (
        evidence.decision.leader
        and any(wanted in missing.metrics for missing in board.lacking)
        and wanted not in board.scores
    ):
        yield f"Until then, the answer rests on {evidence.decision.goal.metric.title}, whose scores are current."


def caveats_section(evidence: Evidence) -> ReportSection:
    missing = Text("Scores that the study plans but does not have yet. ", command("plan"), " says why.")
    failed = "Checks that failed on the partitions behind this report."
    tables = [
        plain_table(name, caption, pl.DataFrame(rows), label_columns, f"{title}: {len(rows):,}")
        for name, caption, rows, label_columns, title in (
            ("missing", missing, evidence.lacking, 3, "Missing or outdated"),
            ("failed_checks", failed, evidence.failed_checks, 4, "Failed checks"),
        )
        if rows
    ]
    return ReportSection("caveats", "What is missing, and what failed a check", tables)
