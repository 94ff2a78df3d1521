"""Shared code for the pruner's probes and the judge's probes."""

from collections.abc import Sequence
from dataclasses import asdict

from meetmix_assets.assets.judge.judging import JUDGE_PROBES
from meetmix_assets.assets.splits import used_meetings
from meetmix_assets.assets.step import Built, Inputs, Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.evaluation.entailment_judge import ENTAILMENT_CAUTION
from meetmix_assets.evaluation.validation.probes import (
    RELIABLE_ACCURACY,
    ProbeMeeting,
    ProbeSet,
    accuracy_of,
    choose_sources,
)
from meetmix_assets.store.outputs import Draft, Finding


def probe_sources(job: Job, domains: Sequence[str], *splits: str) -> list[ProbeMeeting]:
    columns = ("domain", "meeting_id", "transcript", "summary")
    return choose_sources(
        [[ProbeMeeting(*row) for row in used_meetings(job, d, *splits)[columns].rows()] for d in domains]
    )


def store_probes(
    job: Job, draft: Draft, tasks: Sequence[str], sets: Sequence[ProbeSet], answers: Sequence[Sequence[bool | None]]
) -> Built:
    """Store the probes with their answers, and check each task's accuracy.

    `answers` holds one sequence for each probe set, with an answer for each position in that set.
    """
    rows = draft.write(
        "probes",
        (
            {
                "asset": job.asset,
                "task": probe_set.task,
                **vars(probe_set.source),
                **vars(probe),
                "answer": given[position],
            }
            for probe_set, given in zip(sets, answers, strict=True)
            for position, probe in probe_set.probes.items()
        ),
    )
    found = {task: accuracy_of(rows.filter(task=task)["expected", "answer"].rows()) for task in tasks}
    table = draft.write(
        "probe_results",
        ({"asset": job.asset, "task": task, **asdict(accuracy)} for task, accuracy in found.items()),
    )
    findings = {}
    for task, result in found.items():
        said = "The study's meetings give too few probes to tell."
        if result.accuracy is not None:
            said = f"It gets {result.accuracy:.0%} of {result.n} {task} probes with known answers right"
            said += "." if result.reliable else f", where chance is 50% and {RELIABLE_ACCURACY:.0%} is needed."
        if result.failed:
            said += f" {result.failed} calls failed."
        findings[f"{task}_probes"] = Finding(result.reliable is not False, said)
    return Built(findings=findings, metadata={"accuracy": table.drop("asset").to_dicts()})


def judge_cautions(workspace: Workspace, inputs: Inputs) -> tuple[dict[str, str], list[str]]:
    """Return the reason for each of the judge's metrics that is unreliable, and what else limits the judge."""
    if not workspace.judged_systems:
        return {}, []
    cautions = [ENTAILMENT_CAUTION] if workspace.study.judges_by_entailment else []
    output = inputs.current(JUDGE_PROBES)
    if output is None:
        unprobed = "The judge has not been probed with its current setup. Run `meetmix run --until judge_probes`."
        return {}, [*cautions, unprobed]
    rows = output.read("probe_results")["task", "accuracy", "reliable"].rows()
    unreliable = {
        task: f"the judge gets {accuracy:.0%} of its known-answer probes right, where chance is 50%"
        for task, accuracy, reliable in rows
        if reliable is False
    }
    if unknown := [task for task, _, reliable in rows if reliable is None]:
        cautions.append(f"The meetings give too few probes to test the judge's {', '.join(unknown)}.")
    return unreliable, cautions
