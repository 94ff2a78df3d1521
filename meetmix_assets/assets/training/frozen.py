"""A frozen system's weights, and the test meetings that it learnt from."""

from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.assets.splits import MeetingKey, scored_transcripts
from meetmix_assets.assets.step import Job, finding
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import DIGEST_PREFIX, digest
from meetmix_assets.core.language import words_of
from meetmix_assets.meetings.audit.sketches import resemble_any, sketch_of
from meetmix_assets.store.migrations import Release
from meetmix_assets.store.outputs import Finding, Fingerprint, Partition
from meetmix_assets.study.frozen import RECORD_FILE, Frozen, export_record
from meetmix_assets.study.service import LIVE_SYSTEM

_FOLDER_FIELD = "frozen folder"


@dataclass(frozen=True)
class LearntFrom:
    meetings: list[MeetingKey]
    """The test meetings that a system is known to have been trained on."""
    doubt: str | None = None
    """Why there may be more."""

    @property
    def finding(self) -> Finding:
        known = finding(
            list(map("/".join, self.meetings)),
            "It was trained on no test meeting.",
            "It was trained on {n} of the test meetings, or on near duplicates, so they are left out of its scores: "
            "{which}.",
        )
        if not self.doubt:
            return known
        return Finding(False, f"{known.message} {self.doubt}" if self.meetings else self.doubt)


def transcript_digest(transcript: str) -> str:
    """A meeting is known again under another name, spacing or letter case."""
    return digest(words_of(transcript))


def frozen_adapter(job: Job) -> Path | None:
    if job.key == LIVE_SYSTEM:
        job.workspace.require_its_service(f"use {LIVE_SYSTEM}")
    frozen = _frozen(job)
    if frozen.path.resolve().is_relative_to(job.workspace.folder.partitions.resolve()):
        raise MeetMixError(f"{job.key} is inside the study's folder, where `clean` may remove it. Export it first.")
    _require_same_base(job)
    return frozen.adapter


def frozen_fields(job: Job) -> Fingerprint:
    if not job.system.frozen:
        return {}
    _require_same_base(job)
    return {_FOLDER_FIELD: job.pins.source(str(_frozen(job).path)).identity}


def require_loadable(job: Job) -> None:
    """Raise an error if the job's system is a frozen adapter that peft cannot load."""
    if job.system.frozen and (adapter := frozen_adapter(job)):
        from meetmix_assets.llm.adapted_model import require_fit

        require_fit(job.model(job.system.model), adapter, job.study.generation.precision == "nf4")


def meetings_learnt_from(job: Job) -> LearntFrom:
    if not job.system.frozen:
        return LearntFrom([])
    record = export_record(_frozen(job).path)
    if record.learnt_from is None:
        return LearntFrom([], "Its folder does not say what it was trained on. Make sure that no test meeting was.")
    known, tests = set(record.learnt_from), scored_transcripts(job)
    sketches, doubt = record.sketches, None
    if sketches is None:
        stored = _stored_transcripts(job, known)
        sketches = list(map(sketch_of, stored.values()))
        if unsketched := len(known) - len(stored):
            doubt = (
                f"An earlier release exported it, so {unsketched:,} of its training meetings would not be recognised "
                "after an edit. Export it again, or make sure that none of them became a test meeting."
            )
    are_near = resemble_any(list(tests.values()), sketches)
    found = zip(tests.items(), are_near, strict=True)
    return LearntFrom([key for (key, text), is_near in found if is_near or transcript_digest(text) in known], doubt)


def _frozen(job: Job) -> Frozen:
    return job.study.frozen[str(job.system.frozen)]


def _stored_transcripts(job: Job, digests: set[str]) -> dict[str, str]:
    corpora = (c for domain in job.study.domains for c in job.workspace.outputs.versions(Partition("corpora", domain)))
    texts = {text for corpus in corpora for text in corpus.read("meetings", "transcript")["transcript"]}
    return {found: text for text in texts if (found := transcript_digest(text)) in digests}


def _require_same_base(job: Job) -> None:
    """On other weights, the adapter is a model that was never served. A base on the hub is pinned to its commit."""
    frozen, base = _frozen(job), job.model(job.system.model)
    if not frozen.adapter or not (weights := job.pins.weights_of(base)):
        return
    folder = job.pins.source(str(frozen.path))

    def first_scored_with() -> str:
        """Earlier releases pinned no base, but their minutes name it."""
        for stored in job.workspace.outputs.versions(Partition("predictions", job.key)):
            fields, is_earlier = stored.manifest.fingerprint, stored.manifest.release < Release.FROZEN_AS_SERVED
            if is_earlier and fields[_FOLDER_FIELD] == folder.identity and fields["model"].startswith(DIGEST_PREFIX):
                return weights if fields["model"] == base.identity else str(fields["model"])
        return weights

    recorded = export_record(frozen.path).base_weights
    pin = f"base of {job.key} {job.pins.weights_of(folder)}"
    expected = recorded or job.pins.at_first_use(pin, first_scored_with)
    if expected not in (weights, base.identity):
        remedy = f"remove base_weights from its {RECORD_FILE}" if recorded else "give it a new name under [frozen]"
        raise MeetMixError(
            f"{job.key} was {'trained' if recorded else 'first scored'} on other weights, or another config.json, than "
            f"{base.location} holds. Restore them, or name a copy with the key base. If these are served, {remedy}."
        )
