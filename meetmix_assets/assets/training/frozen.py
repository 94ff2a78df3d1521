"""A frozen system's weights, and the test meetings that it learnt from."""

from pathlib import Path

from meetmix_assets.assets.splits import MeetingKey, scored_transcripts
from meetmix_assets.assets.step import Job, finding
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.language import words_of
from meetmix_assets.store.outputs import Finding, Fingerprint
from meetmix_assets.study.frozen import export_record


def transcript_digest(transcript: str) -> str:
    """A meeting is known again under another name, spacing or letter case."""
    return digest(words_of(transcript))


def frozen_adapter(job: Job) -> Path | None:
    frozen = job.study.frozen[str(job.system.frozen)]
    if frozen.path.resolve().is_relative_to(job.workspace.folder.partitions.resolve()):
        raise MeetMixError(f"{job.key} is inside the study's folder, where `clean` may remove it. Export it first.")
    return frozen.adapter


def frozen_fields(job: Job) -> Fingerprint:
    if not job.system.frozen:
        return {}
    return {"frozen folder": job.pins.source(str(job.study.frozen[job.system.frozen].path)).identity}


def meetings_learnt_from(job: Job) -> list[MeetingKey] | None:
    """Return the test meetings that the job's system was trained on, or None if its folder does not say."""
    if not job.system.frozen:
        return []
    if (recorded := export_record(job.study.frozen[job.system.frozen].path).learnt_from) is None:
        return None
    known = set(recorded)
    return [meeting for meeting, text in scored_transcripts(job).items() if transcript_digest(text) in known]


def unseen_finding(learnt_from: list[MeetingKey] | None) -> Finding:
    if learnt_from is None:
        return Finding(False, "Its folder does not say what it was trained on. Make sure that no test meeting was.")
    return finding(
        list(map("/".join, learnt_from)),
        "It was trained on no test meeting.",
        "It was trained on {n} of the test meetings, which are left out of its scores: {which}.",
    )
