"""Draws samples for annotators from the current decisions of the pruner and the judge."""

from dataclasses import replace

from meetmix_assets.assets.splits import domains_to_prune, used_meetings
from meetmix_assets.assets.step import Job, partitions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.core.hashing import digest, rows_digest
from meetmix_assets.evaluation.validation.sampling import Sample, sample_judge, sample_pruning
from meetmix_assets.store.outputs import Partition


def stored_samples(workspace: Workspace) -> dict[str, Sample]:
    return {name: Sample.from_json(workspace.annotations.key(name)) for name in workspace.annotations.samples()}


def current_source(job: Job, system: str | None) -> str | None:
    """Return the digest of the judge's verdicts on `system`, or of the pruned transcripts if `system` is None."""
    if system is None:
        domains = sorted(domains_to_prune(job.workspace))
        outputs = list(map(job.inputs.current, partitions("pruned_transcripts", domains)))
        return digest([output and output.manifest.digests for output in outputs])
    output = job.inputs.current(Partition("judge_scores", system)) if system in job.workspace.judged_systems else None
    return rows_digest(output.read("fact_verdicts").rows()) if output else None


def draw_pruning_sample(job: Job, seed: int) -> Sample:
    if not (domains := domains_to_prune(job.workspace)):
        raise MeetMixError("The study prunes nothing. Add a [pruning] section, or a grid with the condition pruned.")
    lines = {domain: job.input("pruned_transcripts", domain).read("pruned_lines") for domain in domains}
    return _drawn_in(job, sample_pruning(lines, str(current_source(job, None)), seed))


def draw_judge_sample(job: Job, system: str | None, seed: int) -> Sample:
    system = _judged_system(job, system)
    predictions = job.input("predictions", system).read("predictions")
    materials: dict[tuple[str, str, str], str] = {}
    for domain in job.study.domains:
        meetings = used_meetings(job, domain, "test").join(predictions, on=["domain", "meeting_id"])
        for name, transcript, seen, reference, minutes in meetings[
            "meeting_id", "transcript", "transcript_chars", "summary", "text"
        ].rows():
            allowed = {"completeness": minutes, "faithfulness": transcript[:seen], "conciseness": reference}
            materials |= {(task, domain, name): text for task, text in allowed.items()}
    verdicts = job.input("judge_scores", system).read("fact_verdicts")
    return _drawn_in(job, sample_judge(system, verdicts, materials, str(current_source(job, system)), seed))


def _drawn_in(job: Job, sample: Sample) -> Sample:
    return replace(sample, is_redacted=bool(job.study.privacy.redact))


def _judged_system(job: Job, named: str | None) -> str:
    """Return the judged system to sample: `named`, or by default the balanced one with the largest budget.

    The default follows the paper, except that a system whose judge scores are current always comes first.
    """
    judged, systems = job.workspace.judged_systems, job.workspace.systems
    if not judged:
        raise MeetMixError("The study judges no system. Name some under judge.systems, and run it.")
    if named and named not in judged:
        raise MeetMixError(f"--system: '{named}' is not judged in this study. {suggest(named, judged)}")

    def precedence(key: str) -> tuple[bool, bool, int]:
        is_current = job.inputs.current(Partition("judge_scores", key)) is not None
        return is_current, systems[key].scheme == "balanced", systems[key].budget_tokens or 0

    return named or max(judged, key=precedence)
