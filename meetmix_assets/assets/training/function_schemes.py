"""A mixture that the user's own function chooses: the pool that it is given, and what outdates its choice."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath

import polars as pl

from meetmix_assets.assets.data.sources import file_digest
from meetmix_assets.assets.lengths import Lengths
from meetmix_assets.assets.splits import training_rows, used_meetings
from meetmix_assets.assets.step import Job
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.progress import log
from meetmix_assets.core.user_function import Stamps, UserFunction
from meetmix_assets.mixing.own_columns import own_columns
from meetmix_assets.mixing.own_function import choose_meetings, require_loadable
from meetmix_assets.mixing.schemes import TrainingMeeting, shuffled_mixture
from meetmix_assets.store.outputs import EDITED_FILES, Fingerprint, Output, Outputs, Partition
from meetmix_assets.study import Mixture
from meetmix_assets.study.schemes import FUNCTION_MINUTES, CustomScheme

FILES_READ = "files read"
"""The key of a mixture's metadata that holds the stamps of the files that its function read."""

_OPTIONAL_COLUMNS = ("date", "group_id", "subset")
_QUICK_SECONDS = 10


def function_fingerprint(job: Job, mixture: Mixture, pool_fields: Fingerprint) -> Fingerprint:
    """Libraries are left out, because one whose random draws change must not outdate the adapters."""
    scheme, outputs, partition = job.study.schemes[mixture.scheme], job.workspace.outputs, Partition(job.asset, job.key)
    # A worker trains on what its run drew. It may not see the file, or start hours after the file was edited.
    if job.workspace.fetched is None and (drawn := outputs.last_used(partition)):
        return _fields_of(drawn)
    function, section = _function_of(scheme), f"schemes.{mixture.scheme}"
    fields = {
        **pool_fields,
        **job.reads("corpora", job.study.training_domains_of(mixture.scheme), "train columns"),
        f"{section}.function": digest([function.name, file_digest(function.file)]),
        f"{section}.files": digest([file_digest(file) for file in scheme.files or ()]),
        f"{section}.shuffle": scheme.shuffle,
        f"{section}.model_written": scheme.model_written,
    }
    # Which files it reads is known only from earlier calls. An edit to one gives a new fingerprint, so as to keep
    # the earlier mixture, which is the record of what an adapter was trained on.
    earlier = _drawn_earlier(job, fields)
    stamps = function.stamps_of({path for output in earlier for path in output.manifest.metadata[FILES_READ]})
    for output in earlier:
        if output.manifest.metadata[FILES_READ].items() <= stamps.items():
            return _fields_of(output)
    if not earlier:
        return fields
    last = last_used if (last_used := outputs.last_used(partition)) in earlier else None
    read = (last or earlier[-1]).manifest.metadata[FILES_READ]
    # A report can give this reason, so it holds no path.
    names = sorted(PurePath(path).name for path, stamp in read.items() if stamps[path] != stamp)
    return fields | {EDITED_FILES: {"names": names, "stamps": digest(stamps)}}


def _drawn_earlier(job: Job, fields: Fingerprint) -> list[Output]:
    """Return the study's own mixtures with these fields or, if it has none, those of the nearest parent that has."""
    for folder in (job.workspace.folder, *job.workspace.parent_folders):
        versions = Outputs(folder).versions(Partition(job.asset, job.key))
        if earlier := [output for output in versions if _fields_of(output, without=EDITED_FILES) == fields]:
            return earlier
    return []


def _fields_of(output: Output, without: str = "") -> Fingerprint:
    return {name: value for name, value in output.manifest.fingerprint.items() if name not in ("step version", without)}


def check_functions(job: Job) -> None:
    used = {mixture.scheme for mixture in job.workspace.mixtures.values()}
    schemes = {
        scheme.function: scheme for name, scheme in job.study.schemes.items() if name in used and scheme.function
    }
    for scheme in schemes.values():
        require_loadable(_function_of(scheme), _seconds_for(scheme))


def chosen_by_function(
    job: Job, mixture: Mixture, lengths: Mapping[str, Lengths], budget: int
) -> tuple[list[TrainingMeeting], Stamps]:
    """Return the meetings in training order, and the files that the function read."""
    scheme, pool = job.study.schemes[mixture.scheme], _pool(job, mixture, lengths)
    function, is_redacted = _function_of(scheme), bool(job.study.privacy.redact)
    choose = partial(choose_meetings, function, pool, budget, mixture.seed, _seconds_for(scheme), is_redacted)

    def in_order(chosen: list[TrainingMeeting]) -> list[TrainingMeeting]:
        return shuffled_mixture(chosen, mixture.seed) if scheme.shuffle else chosen

    started = time.monotonic()
    chosen, files_read = choose()
    is_first = mixture == next(other for other in job.workspace.mixtures.values() if other.scheme == mixture.scheme)
    if is_first and time.monotonic() - started < _QUICK_SECONDS and in_order(choose()[0]) != in_order(chosen):
        log.warning(
            f"The scheme's function {function} gave two different answers for one seed. The first is kept, but nobody "
            "can repeat it, and any edit to the file will outdate its adapters. Seed each random generator with "
            "`seed`, and pass maintain_order=True to polars' group_by and unique."
        )
    return in_order(chosen), files_read


def _pool(job: Job, mixture: Mixture, lengths: Mapping[str, Lengths]) -> pl.DataFrame:
    pool = pl.concat(_domain_pool(job, mixture, domain, measured) for domain, measured in lengths.items())
    own = own_columns(pool["attributes"].to_list())
    pool = pool.drop("attributes", *(name for name in _OPTIONAL_COLUMNS if pool[name].is_null().all()))
    for column in own:
        while column.name in pool.columns:
            column = column.alias(f"own_{column.name}")
        pool = pool.with_columns(column)
    return pool


def _domain_pool(job: Job, mixture: Mixture, domain: str, lengths: Lengths) -> pl.DataFrame:
    fits = pl.DataFrame([{"meeting_id": name, "model_written": False, **fit} for name, fit in lengths.items() if fit])
    texts = training_rows(job, mixture.condition, "train", domain)["meeting_id", "transcript", "summary"]
    details = used_meetings(job, domain, "train")["meeting_id", *_OPTIONAL_COLUMNS, "attributes"]
    return (
        fits.join(texts, on="meeting_id")
        .join(details, on="meeting_id")
        .sort("meeting_id")
        .select(
            pl.lit(domain).alias("domain"),
            *("meeting_id", "tokens"),
            pl.col("transcript").str.head(pl.col("transcript_chars")),
            *("summary", "summary_tokens", "truncated", "model_written", *_OPTIONAL_COLUMNS, "attributes"),
        )
    )


def _function_of(scheme: CustomScheme) -> UserFunction:
    return UserFunction.of(str(scheme.function))


def _seconds_for(scheme: CustomScheme) -> int:
    return 60 * (scheme.time_limit or FUNCTION_MINUTES)
