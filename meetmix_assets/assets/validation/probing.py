"""Shared code for the pruner's probes and the judge's probes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from meetmix_assets.assets.judge.judging import JUDGE_PROBES, in_language
from meetmix_assets.assets.step import Built, Inputs, Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.text import Text, command
from meetmix_assets.evaluation.entailment_judge import ENTAILMENT_CAUTION
from meetmix_assets.evaluation.validation.probes import (
    RELIABLE_ACCURACY,
    ProbeMeeting,
    ProbeSet,
    accuracy_of,
    choose_sources,
)
from meetmix_assets.store.outputs import Draft, Finding
from meetmix_assets.study.metrics import KIND_METRICS


def probe_sources(meetings: Iterable[pl.DataFrame]) -> dict[str, list[ProbeMeeting]]:
    """From each domain's meetings, choose those to make probes from, for each language."""
    columns = ("domain", "meeting_id", "transcript", "summary", "language")
    by_domain = [[ProbeMeeting(*row) for row in of_domain[columns].rows()] for of_domain in meetings]
    return {
        language: choose_sources([[m for m in found if m.language == language] for found in by_domain])
        for language in sorted({meeting.language for found in by_domain for meeting in found})
    }


def store_probes(
    job: Job,
    draft: Draft,
    tasks: Sequence[str],
    languages: Sequence[str],
    sets: Sequence[ProbeSet],
    answers: Sequence[Sequence[bool | None]],
) -> Built:
    """Store the probes with their answers, and check each task's accuracy in each language.

    `answers` holds one sequence for each probe set, with an answer for each position in that set.
    """
    rows = [
        {
            "asset": job.asset,
            "task": probe_set.task,
            **vars(probe_set.source),
            **vars(probe),
            "answer": given[position],
        }
        for probe_set, given in zip(sets, answers, strict=True)
        for position, probe in probe_set.probes.items()
    ]
    draft.write("probes", rows)

    def result(task: str, language: str) -> dict[str, Any]:
        asked = [(row["expected"], row["answer"]) for row in rows if (row["task"], row["language"]) == (task, language)]
        return {"asset": job.asset, "task": task, "language": language, **accuracy_of(asked)}

    table = draft.write("probe_results", (result(task, language) for task in tasks for language in languages))
    findings = {
        f"{task}_probes": Finding(
            False not in table.filter(task=task)["reliable"].to_list(),
            " ".join(map(_said, table.filter(task=task).to_dicts())),
        )
        for task in tasks
    }
    return Built(findings=findings, metadata={"accuracy": table.drop("asset").to_dicts()})


def _said(result: Mapping[str, Any]) -> str:
    said = f"The study's meetings{in_language(result)} give too few probes to tell."
    if result["accuracy"] is not None:
        probes = f"{result['n']} {result['task']} probes{in_language(result)}"
        said = f"It gets {result['accuracy']:.0%} of {probes} with known answers right"
        said += "." if result["reliable"] else f", where chance is 50% and {RELIABLE_ACCURACY:.0%} is needed."
    return f"{said} {result['failed']} calls failed." if result["failed"] else said


def judge_cautions(workspace: Workspace, inputs: Inputs) -> tuple[dict[str, str], list[str]]:
    """Return the reason for each of the judge's metrics that is unreliable, and what else limits the judge."""
    if not workspace.judged_systems:
        return {}, []
    cautions = [ENTAILMENT_CAUTION] if workspace.study.judges_by_entailment else []
    output = inputs.current(JUDGE_PROBES)
    if output is None:
        unprobed = Text(
            "The judge has not been probed with its current setup. Run ", command("run --until judge_probes"), "."
        )
        return {}, [*cautions, unprobed]
    rows = output.read("probe_results").to_dicts()
    unreliable = {
        row["task"]: f"the judge gets {row['accuracy']:.0%} of its known-answer probes{in_language(row)} right, where "
        "chance is 50%"
        for row in rows
        if row["reliable"] is False
    }
    if "completeness" in unreliable:  # The kinds are scored from its verdicts.
        unreliable |= dict.fromkeys(KIND_METRICS, unreliable["completeness"])
    untested = (row for row in rows if row["reliable"] is None and row["task"] not in KIND_METRICS)
    if unknown := [row["task"] + in_language(row) for row in untested]:
        cautions.append(f"The meetings give too few probes to test the judge's {', '.join(unknown)}.")
    return unreliable, cautions
