"""The transcripts and minutes that an adapter learnt, and whether the study still has them.

Texts are compared by a digest of their words, so a meeting that was only renamed or spaced differently is still there.
"""

from collections.abc import Container, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from meetmix_assets.assets.data.corpora import read_corpus
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.frozen import transcript_digest
from meetmix_assets.assets.training.trained_on import meetings_behind, mixture_behind
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.store.erasures import read_erasures
from meetmix_assets.store.outputs import Output, Outputs, Partition, read_table


def texts_learnt(workspace: Workspace, adapter: Output) -> dict[str, str]:
    """Map the digest of each transcript and summary that the adapter was trained on to its meeting's name."""
    outputs = workspace.outputs
    mixture, drawn = mixture_behind(outputs, adapter), meetings_behind(outputs, adapter)
    corpora = {domain: mixture and _corpus_behind(outputs, mixture, domain) for domain in {d for d, _ in drawn}}
    recorded = read_erasures(workspace.folder).learnt.get(adapter.manifest.digests["weights"])
    if recorded and not (corpora and all(corpora.values())):
        return recorded
    learnt: dict[str, str] = {}
    for domain, corpus in corpora.items():
        # An earlier release removed old corpora without a record. The oldest that is left is then the best evidence.
        corpus = corpus or next(iter(outputs.versions(Partition("corpora", domain))), None)
        transcripts, summaries = (_digests(corpus, "meetings", c) if corpus else {} for c in ("transcript", "summary"))
        for name in (name for its_domain, name in drawn if its_domain == domain):
            texts = [*transcripts[name], *summaries.get(name, ())] if name in transcripts else [digest([domain, name])]
            learnt |= dict.fromkeys(texts, f"{domain}/{name}")
    return learnt


def meetings_gone(learnt: Mapping[str, str], present: Container[str]) -> list[str]:
    return sorted({meeting for text, meeting in learnt.items() if text not in present})


def texts_in_corpus(corpus: Output) -> set[str]:
    columns = (_digests(corpus, "meetings", "transcript"), _digests(corpus, "reference_minutes", "text"))
    return {text for by_meeting in columns for texts in by_meeting.values() for text in texts}


def texts_in_study(job: Job) -> set[str]:
    return {text for domain in job.study.domains for text in _texts_in_domain(job, domain)}


def _texts_in_domain(job: Job, domain: str) -> set[str]:
    """The files are read if they have changed, since a meeting may have been edited after the last run."""
    partition, source = Partition("corpora", domain), source_of(job.workspace, domain)
    if stored := job.inputs.current(partition):
        return texts_in_corpus(stored)
    try:
        source.digest()
    except MeetMixError:  # The study was copied without its corpus.
        stored = job.workspace.outputs.last_used(partition)
        return texts_in_corpus(stored) if stored else set()
    try:
        meetings = read_corpus(replace(job, asset="corpora", key=domain))[1]
    except MeetMixError as error:
        raise MeetMixError(
            f"It is not known whether {job.key} was trained on meetings that have since been removed or "
            f"edited.\n{error}"
        ) from None
    return {transcript_digest(text) for m in meetings for text in (m.transcript, *m.references.values())}


def _corpus_behind(outputs: Outputs, mixture: Output, domain: str) -> Output | None:
    """Return the version of the corpus that the mixture was drawn from, if it is still stored."""
    read = [mixture.manifest.fingerprint]
    if pruned := read[0].get(f"train transcripts of pruned_transcripts/{domain}"):
        versions = reversed(outputs.versions(Partition("pruned_transcripts", domain)))
        read = [read[0] | v.manifest.fingerprint for v in versions if v.manifest.digests["train transcripts"] == pruned]
    parts, corpora = ("train transcripts", "train summaries"), outputs.versions(Partition("corpora", domain))
    matches = (
        corpus
        for fields in read
        for corpus in corpora
        if all(corpus.manifest.digests[part] == fields[f"{part} of corpora/{domain}"] for part in parts)
    )
    return next(matches, None)


def _digests(corpus: Output, table: str, column: str) -> dict[str, list[str]]:
    return _digests_by_meeting(corpus.file_of(table), column, corpus.contents_digest)


@lru_cache(maxsize=64)
def _digests_by_meeting(file: Path, column: str, _changes_with_the_file: str) -> dict[str, list[str]]:
    digests: dict[str, list[str]] = {}
    for name, text in read_table(file, "meeting_id", column).iter_rows():
        if text:
            digests.setdefault(name, []).append(transcript_digest(text))
    return digests
