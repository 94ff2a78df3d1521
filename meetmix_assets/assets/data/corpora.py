"""One domain's meetings and references."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

from meetmix_assets.assets.data.redaction import discreetly, redaction_fields, study_reading, unredacted_reading
from meetmix_assets.assets.data.sources import download_if_absent, source_of
from meetmix_assets.assets.data.stored_turns import turn_rows
from meetmix_assets.assets.lengths import keep_prompt_tokens, load_tokenizer, window_fields, window_of
from meetmix_assets.assets.step import (
    Built,
    Check,
    Job,
    finding,
    settings_of,
    step,
)
from meetmix_assets.assets.workloads import FixedCost, Sizes
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, rows_digest, shuffled
from meetmix_assets.core.language import ENGLISH, WRITTEN_WITHOUT_SPACES
from meetmix_assets.meetings.corpora.excluding import excluded_ids
from meetmix_assets.meetings.corpora.meeting import SPLITS, Meeting
from meetmix_assets.meetings.corpora.public.catalogue import BuiltIn
from meetmix_assets.meetings.corpora.transcripts import READER_VERSION
from meetmix_assets.meetings.corpora.user_corpus import Reading
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Partition
from meetmix_assets.study.settings import READING_KEYS, Corpus

_FILES = "source files"
_SHAPING_KEYS = (*READING_KEYS, "max_train_meetings")
_OTHER_KEYS = [key for key in Corpus.model_fields if key not in _SHAPING_KEYS]
# Transcripts are stored whole and pruned, each also line by line, as Parquet and in two DuckDB files.
_STORED_BYTES_PER_TOKEN = 40
_SCREENING = Finding(True, "The dev meetings stand in for the test meetings, which are not read.")


def _fingerprint(job: Job) -> Fingerprint:
    source = source_of(job.workspace, job.key)
    stored = job.workspace.outputs.last_used(Partition("corpora", job.key))
    return {
        # If the study was copied to a machine without the public archives, it keeps the meetings that it has already
        # read.
        _FILES: stored.manifest.fingerprint[_FILES]
        if stored and not source.is_at_hand
        else discreetly(job.workspace, f"corpora.{job.key}", source.digest),
        **redaction_fields(job.workspace),
        **({"transcript reader": READER_VERSION} if source.holds_transcript_files else {}),
        "test_only": source.test_only,
        **(
            {"meetings without minutes": _use_of_unlabelled(source.settings)}
            if source.settings.reads_unlabelled
            else {}
        ),
        **(
            {f"corpora.{job.key}.exclude": digest(sorted(names))}
            if (names := job.study.corpora[job.key].exclude)
            else {}
        ),
        **settings_of(f"corpora.{job.key}", source.settings, _OTHER_KEYS),
        "tokenizer": job.tokenizer().identity,
        **settings_of("sample", job.study.sample, leave_out=["fit_window"]),
        **({"sample.fit_window": True, **window_fields(job)} if job.study.keeps_only_fitting(job.key) else {}),
    }


def _use_of_unlabelled(corpus: Corpus) -> str:
    return "trained on and tested" if corpus.minutes_from else "tested"


def read_corpus(job: Job, reading: Reading | None = None) -> tuple[Reading, list[Meeting], dict[str, list[Meeting]]]:
    """Return what was read, all the meetings, and those that the study uses by split."""
    reading = reading or study_reading(job.workspace, job.key)
    meetings, used = _sampled(job, reading)
    require_splits(job, {split for split, members in used.items() if members})
    return reading, meetings, used


def _sampled(job: Job, reading: Reading) -> tuple[list[Meeting], dict[str, list[Meeting]]]:
    """Return all the meetings, and the meetings that the study uses, grouped by split."""
    sample, corpus = job.study.sample, job.study.corpora[job.key]
    meetings = sorted(reading.meetings, key=lambda meeting: meeting.id)
    if sample.screen_on_dev:
        meetings = [_as_screened(meeting) for meeting in meetings if meeting.split != "test"]
    caps = {"train": corpus.max_train_meetings, "dev": sample.max_dev_meetings, "test": sample.max_test_meetings}
    if corpus.test_only:
        caps |= {"train": 0, "dev": 0}
    is_eligible = _fits_window(job) if job.study.keeps_only_fitting(job.key) else None
    used: dict[str, list[Meeting]] = {}
    included = _not_excluded(job, reading, meetings)
    for split in SPLITS:
        members = (meeting for meeting in included if meeting.split == split)
        usable = (meeting for meeting in members if meeting.references or split == "test" or corpus.minutes_from)
        in_order = shuffled(usable, "sample", sample.seed, job.key, key=lambda meeting: meeting.id)
        in_order.sort(key=lambda meeting: not meeting.references)  # A cap keeps the minutes that people wrote.
        used[split] = sorted(islice(filter(is_eligible, in_order), caps[split]), key=lambda meeting: meeting.id)
    return meetings, used


def _not_excluded(job: Job, reading: Reading, meetings: list[Meeting]) -> list[Meeting]:
    if job.study.privacy.redact:  # They were left out before the ids were replaced.
        return meetings
    excluded = excluded_ids(job.key, job.study.corpora[job.key].exclude, reading.entries)
    return [meeting for meeting in meetings if meeting.id not in excluded]


def _fits_window(job: Job) -> Callable[[Meeting], bool]:
    """Return a function that tells whether a meeting fits the window, as counted by the study's tokenizer.

    A meeting fits if there is room for the prompt, the whole transcript and the summary together.
    """
    window = window_of(job)

    def fits(meeting: Meeting) -> bool:
        fitted = window.fit_example(meeting.transcript, meeting.summary)
        return fitted is not None and not fitted.truncated

    return fits


def require_splits(job: Job, used_splits: set[str]) -> None:
    source = source_of(job.workspace, job.key)
    where = f"corpora.{job.key} ({source.location})"
    needed = "test" if source.test_only else "train"
    if job.study.keeps_only_fitting(job.key) and needed not in used_splits:
        raise MeetMixError(
            f"{where} has no {needed} meeting that fits tokens.window ({job.study.tokens.window:,}) together with the "
            "prompt and its minutes. Raise tokens.window, or set fit_window = false for this corpus or under [sample]."
        )
    if source.test_only and "test" not in used_splits:
        raise MeetMixError(f"{where} is test_only, but has no test meetings.")
    if not source.test_only and "train" not in used_splits:
        teacher = (
            " To train on transcripts without minutes, set minutes_from." if source.settings.keep_unlabelled else ""
        )
        if source.settings.split_by == "date":
            raise MeetMixError(
                f"{where} has no training meetings, because a split by date never divides a day, and every day went "
                "to test or dev. Add meetings from more days, or lower test_share and dev_share."
            )
        raise MeetMixError(
            f"{where} has no training meetings. To score it without training, set test_only = true.{teacher}"
        )


def _as_screened(meeting: Meeting) -> Meeting:
    return replace(meeting, split="test", subset="dev") if meeting.split == "dev" else meeting


def _digests(used: dict[str, list[Meeting]]) -> dict[str, str]:
    digests = {
        "test ids": rows_digest(meeting.id for meeting in used["test"]),
        "test groups": rows_digest((meeting.id, meeting.group_id) for meeting in used["test"]),
        "test references": rows_digest((m.id, sorted(m.references.values())) for m in used["test"]),
        "test references in order": rows_digest((m.id, sorted(m.references.items())) for m in used["test"]),
        "train columns": rows_digest((m.id, str(m.date), m.group_id, m.subset, m.attributes) for m in used["train"]),
    }
    for split, meetings in used.items():
        digests[f"{split} transcripts"] = rows_digest((m.id, m.transcript) for m in meetings)
        digests[f"{split} summaries"] = rows_digest((m.id, m.summary) for m in meetings)
        if unlabelled := [(m.id, m.transcript) for m in meetings if not m.references]:
            digests[f"{split} transcripts without minutes"] = rows_digest(unlabelled)
        for part, languages in (
            ("languages", [meeting.language for meeting in meetings]),
            ("minutes' languages", [meeting.minutes_language for meeting in meetings]),
        ):
            if set(languages) - {ENGLISH}:
                digests[f"{split} {part}"] = digest(languages)
            if not set(languages).isdisjoint(WRITTEN_WITHOUT_SPACES):
                digests[f"{split} {part} without spaces"] = digest(languages)
    return digests


def meeting_rows(job: Job) -> list[dict[str, Any]]:
    """Return the rows of `meetings` that a build would store."""
    return _meeting_rows(job, *read_corpus(job)[1:])


def rows_to_count(job: Job) -> list[dict[str, Any]]:
    """As `meeting_rows`, for a forecast. Redaction takes long and hardly changes a length, so it is left out."""
    return _meeting_rows(job, *read_corpus(job, unredacted_reading(job.workspace, job.key))[1:])


def used_meetings_as_read(job: Job) -> list[Meeting]:
    """Return the meetings that a build would use, without counting their tokens."""
    return [meeting for members in read_corpus(job)[2].values() for meeting in members]


def rows_of_reading(job: Job, reading: Reading) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the rows of `meetings` and `corpus_files`, even if some files could not be read."""
    distinct = Reading(list({entry.meeting.id: entry for entry in reading.entries}.values()), reading.left_out)
    return _meeting_rows(job, *_sampled(job, distinct)), _file_rows(job, distinct)


def _file_rows(job: Job, reading: Reading) -> list[dict[str, Any]]:
    rows: list[tuple[Any, ...]] = [
        (e.origin, e.meeting.id, None, e.layout, e.share_read) for e in reading.entries if e.file
    ]
    rows += [(skipped.file, None, f"{skipped.kind}: {skipped.reason}", None, None) for skipped in reading.left_out]
    columns = ("origin", "meeting_id", "problem", "layout", "share_read")
    return [{"domain": job.key, **dict(zip(columns, row, strict=True))} for row in rows]


def _meeting_rows(job: Job, meetings: list[Meeting], used: dict[str, list[Meeting]]) -> list[dict[str, Any]]:
    used_ids = {meeting.id for members in used.values() for meeting in members}
    summaries = [meeting.summary for meeting in meetings]
    tokens = load_tokenizer(job).count_tokens([meeting.transcript for meeting in meetings])
    return [
        {
            "domain": job.key,
            "meeting_id": meeting.id,
            "split": meeting.split,
            "subset": meeting.subset,
            "group_id": meeting.group_id,
            "transcript": meeting.transcript,
            "summary": summary,
            "tokens": length,
            "summary_tokens": summary_length,
            "used": meeting.id in used_ids,
            "language": meeting.language,
            "minutes_language": meeting.minutes_language,
            "date": meeting.date,
            "attributes": json.dumps(meeting.attributes, ensure_ascii=False) if meeting.attributes else None,
        }
        for meeting, summary, length, summary_length in zip(
            meetings, summaries, tokens, load_tokenizer(job).count_tokens(summaries), strict=True
        )
    ]


def _split_sizes(sizes: Counter[str], built_in: BuiltIn | None) -> Finding:
    actual = "/".join(str(sizes[split]) for split in SPLITS)
    if built_in:
        paper = "/".join(map(str, built_in.paper_sizes))
        return Finding(actual == paper, f"train/dev/test is {actual}; the paper's Table 15 has {paper}.")
    lacking = ["dev"] if sizes["train"] and not sizes["dev"] else []
    lacking += [] if sizes["test"] else ["test"]
    return finding(lacking, f"train/dev/test is {actual}.", f"train/dev/test is {actual}: no {{which}} meetings.")


def _overlap(meetings: list[Meeting]) -> Finding:
    same_text = defaultdict(list)
    for meeting in meetings:
        same_text[" ".join(meeting.transcript.casefold().split())].append(meeting)
    leaks = [
        " = ".join(f"{meeting.id} ({meeting.split})" for meeting in twins)
        for twins in same_text.values()
        if len({meeting.split for meeting in twins}) > 1
    ]
    return finding(
        leaks,
        "No transcript is in two splits.",
        "{n} transcripts are in more than one split, which inflates the scores: {which}.",
    )


def _keys(workspace: Workspace) -> list[str]:
    return workspace.study.domains


def _workload(sizes: Sizes, domain: str) -> FixedCost:
    return FixedCost(disk_gb=int(sizes.meetings(domain, *SPLITS)["tokens"].sum()) * _STORED_BYTES_PER_TOKEN / 1e9)


def _preview(job: Job) -> dict[str, str]:
    return _digests(read_corpus(job, study_reading(job.workspace, job.key, only_if_quick=True))[2])


@step(
    version=1,
    keys=_keys,
    fingerprint=_fingerprint,
    prepare=download_if_absent,
    preview=_preview,
    workload=_workload,
    preflight=load_tokenizer,
    checks={
        "split_sizes": Check(
            "A public corpus has the split sizes of the paper's Table 15. A corpus of your own has both "
            "dev and test meetings."
        ),
        "no_meeting_in_two_splits": Check(
            "No transcript is in two splits, whatever its id, spacing or letter case.", "error"
        ),
    },
)
def corpora(job: Job, draft: Draft) -> Built:
    """Reads the meetings and their reference minutes, with a partition for each domain. A row of `meetings` is one
    meeting, and a row of `reference_minutes` is one of its references."""
    reading, meetings, used = read_corpus(job)
    draft.write("corpus_files", _file_rows(job, reading))
    tokens = draft.write("meetings", _meeting_rows(job, meetings, used))["tokens"]
    draft.write("turns", turn_rows(job.key, meetings))
    references = [
        {"domain": job.key, "meeting_id": meeting.id, "reference_id": name, "text": text}
        for meeting in meetings
        for name, text in meeting.references.items()
    ]
    lengths = load_tokenizer(job).count_tokens([reference["text"] for reference in references])
    draft.write("reference_minutes", ({**row, "tokens": n} for row, n in zip(references, lengths, strict=True)))
    keep_prompt_tokens(job)

    sizes: Counter[str] = Counter(meeting.split for meeting in meetings)
    built_in = source_of(job.workspace, job.key).built_in
    return Built(
        digests=_digests(used),
        findings={
            "split_sizes": _SCREENING if job.study.sample.screen_on_dev else _split_sizes(sizes, built_in),
            "no_meeting_in_two_splits": _overlap(_not_excluded(job, reading, meetings)),
        },
        metadata={
            **{f"{split} meetings": sizes[split] for split in SPLITS},
            **{f"{split} meetings used": len(used[split]) for split in SPLITS},
            "meetings without minutes": sum(not meeting.references for meeting in meetings),
            "transcript tokens": sum(tokens),
            **({"licence": built_in.licence} if built_in else {}),
        },
    )
