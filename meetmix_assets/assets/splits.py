"""Reads the meetings that later steps need, and gives their upstream partitions and fingerprint fields."""

from collections.abc import Sequence

import polars as pl

from meetmix_assets.assets.step import NOT_REPORTED, Job, partitions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Fingerprint, Partition
from meetmix_assets.study import Mixture, Study
from meetmix_assets.study.searches import PilotSeries

MeetingKey = tuple[str, str]

_IN_SITTINGS = ("epm", "mb")
"""The `group_id` of EuroParlMin and MeetingBank is one sitting, which never recurs."""


def without_seen_series(meetings: pl.DataFrame, domain: str) -> pl.DataFrame:
    """Given one domain's used meetings, return its test meetings, with no `group_id` for a series that training has.

    The question is then about those very series, so they are no random sample, and their meetings count as independent.
    """
    trained = [] if domain in _IN_SITTINGS else meetings.filter(split="train")["group_id"].drop_nulls().to_list()
    is_seen = pl.col("group_id").is_in(pl.Series(trained, dtype=pl.String).implode())
    return meetings.filter(split="test").with_columns(group_id=pl.when(~is_seen).then("group_id"), is_seen=is_seen)


def pruned_domains(study: Study, condition: str = "pruned") -> list[str]:
    return [d for d in study.training_domains if condition == "pruned" and study.corpora[d].prune]


def taught_domains(study: Study) -> list[str]:
    """The domains in which a model writes the minutes that training meetings lack."""
    return [domain for domain in study.training_domains if study.corpora[domain].minutes_from]


def training_upstream(study: Study, drawn: Mixture | PilotSeries) -> list[Partition]:
    domains = study.training_domains_of(drawn.scheme)
    return [
        *partitions("corpora", domains),
        *partitions("written_minutes", [d for d in taught_domains(study) if d in domains]),
        *partitions("pruned_transcripts", [d for d in pruned_domains(study, drawn.condition) if d in domains]),
    ]


def training_fields(job: Job, condition: str, split: str, domain: str) -> Fingerprint:
    source = "pruned_transcripts" if domain in pruned_domains(job.study, condition) else "corpora"
    return {
        **job.reads(source, [domain], f"{split} transcripts"),
        **job.reads("corpora", [domain], f"{split} summaries"),
        **job.reads("written_minutes", [domain] if job.study.corpora[domain].minutes_from else [], f"{split} minutes"),
    }


def domains_to_prune(workspace: Workspace) -> list[str]:
    """Return the domains that a pruned mixture draws from, or all of them if the study file has [pruning].

    Pruning runs only on demand because the default pruner is a 27B model.
    """
    study = workspace.study
    schemes = {mixture.scheme for mixture in workspace.mixtures.values() if mixture.condition == "pruned"}
    needed = {domain for scheme in schemes for domain in study.training_domains_of(scheme)}
    return [domain for domain in pruned_domains(study) if domain in needed or "pruning" in study.model_fields_set]


def is_trained_on(workspace: Workspace, condition: str | None = None) -> bool:
    """Whether an adapter or a pilot has begun to train, in this condition or in any."""
    adapters = {key: system.condition for key, system in workspace.systems.items() if system.mixture}
    pilots = {key: pilot.series.condition for key, pilot in workspace.pilots.items()}
    trainings = (
        Partition(asset, key)
        for asset, conditions in (("adapters", adapters), ("pilots", pilots))
        for key, its in conditions.items()
        if condition in (None, its)
    )
    return any(workspace.outputs.last_used(p) or workspace.outputs.scratch_folders(p) for p in trainings)


def language_fields(job: Job, domains: Sequence[str], *parts: str) -> Fingerprint:
    """As `job.reads` of corpora. A corpus reports such a part only if it is not all English."""
    return {field: found for field, found in job.reads("corpora", domains, *parts).items() if found != NOT_REPORTED}


def scored_languages(job: Job) -> dict[MeetingKey, str]:
    """Return the language of each test meeting's references."""
    return {
        (domain, name): language
        for domain in job.study.domains
        for name, language in used_meetings(job, domain, "test")["meeting_id", "minutes_language"].iter_rows()
    }


def used_meetings(job: Job, domain: str, *splits: str) -> pl.DataFrame:
    meetings = job.input("corpora", domain).read("meetings")
    return meetings.filter(pl.col("used") & pl.col("split").is_in(splits)).sort("meeting_id")


def labelled_meetings(job: Job, domain: str, *splits: str) -> pl.DataFrame:
    """Return the used meetings whose minutes people wrote."""
    return used_meetings(job, domain, *splits).filter(pl.col("summary") != "")


def training_meetings(job: Job, condition: str, split: str, domain: str) -> dict[str, tuple[str, str]]:
    """Return each meeting's transcript and summary, by meeting id."""
    rows = training_rows(job, condition, split, domain)["meeting_id", "transcript", "summary"]
    return {name: (transcript, summary) for name, transcript, summary in rows.iter_rows()}


def training_rows(job: Job, condition: str, split: str, domain: str) -> pl.DataFrame:
    """Return the columns `meeting_id`, `summary`, `model_written`, `transcript` (pruned or not) and its `tokens`."""
    source = meetings = used_meetings(job, domain, split)
    if domain in pruned_domains(job.study, condition):
        source = job.input("pruned_transcripts", domain).read("pruned_transcripts")
    texts = source["meeting_id", "transcript", "tokens"]
    minutes = meetings.select("meeting_id", "summary", model_written=pl.col("summary") == "")
    if job.study.corpora[domain].minutes_from:
        written = job.input("written_minutes", domain).read("written_minutes").filter(pl.col("problem").is_null())
        minutes = minutes.update(written.select("meeting_id", summary="text"), on="meeting_id").sort("meeting_id")
    return minutes.filter(pl.col("summary") != "").join(texts, on="meeting_id", how="left", maintain_order="left")


def scored_transcripts(job: Job) -> dict[MeetingKey, str]:
    """Return every domain's test transcripts, which are never pruned."""
    return {
        (domain, meeting_id): transcript
        for domain in sorted(job.study.domains)
        for meeting_id, transcript in used_meetings(job, domain, "test")["meeting_id", "transcript"].iter_rows()
    }


def scored_references(job: Job) -> dict[MeetingKey, list[str]]:
    references: dict[MeetingKey, list[str]] = {}
    for domain in job.study.domains:
        tested = used_meetings(job, domain, "test").select("meeting_id")
        rows = job.input("corpora", domain).read("reference_minutes").join(tested, on="meeting_id")
        for meeting_id, text in rows.sort("reference_id")["meeting_id", "text"].iter_rows():
            references.setdefault((domain, meeting_id), []).append(text)
    return references
