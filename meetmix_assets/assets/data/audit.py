"""The `audit` asset: finds problems in the study's meetings, across all its domains."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.data.stored_turns import stored_turns
from meetmix_assets.assets.estimates import Sampling
from meetmix_assets.assets.lengths import prompt_tokens, window_fields
from meetmix_assets.assets.splits import without_seen_series
from meetmix_assets.assets.step import Built, Check, Job, every_corpus, finding, partitions, step
from meetmix_assets.core.turns import Turns
from meetmix_assets.decision.statistics.significance import can_tell
from meetmix_assets.meetings.audit.checks import CHECKS, SEVERITIES, Flaw, find_flaws, window_room
from meetmix_assets.store.outputs import Draft, Fingerprint, Output
from meetmix_assets.study.grid import WHOLE_STUDY

# With fewer test meetings, only a gap of over two thirds of their standard deviation is likely to be found.
_COMFORTABLE_TEST_SIZE = 20

Domains = Mapping[str, tuple[pl.DataFrame, pl.DataFrame, Mapping[str, Turns]]]
"""Maps each domain to its rows of `meetings` and of `corpus_files`, and its meetings' turns by id."""


def stored_rows(corpus: Output) -> tuple[pl.DataFrame, pl.DataFrame, Mapping[str, Turns]]:
    meetings = corpus.read("meetings")
    return meetings, corpus.read("corpus_files"), stored_turns(corpus, meetings.filter("used"))


def audit_domains(job: Job, domains: Domains) -> tuple[pl.DataFrame, list[Flaw]]:
    """Return the meetings, with a column for their room in the window, and the flaws that the audit found."""
    meetings, files = pl.concat(m for m, _, _ in domains.values()), pl.concat(f for _, f, _ in domains.values())
    turns = {domain: its_turns for domain, (_, _, its_turns) in domains.items()}
    meetings = meetings.join(files.drop("problem"), on=["domain", "meeting_id"], how="left", maintain_order="left")
    meetings = meetings.with_columns(
        pl.col("origin").fill_null(pl.format("{}/{}", "domain", "meeting_id")),
        pl.col("domain").is_in([d for d in domains if not source_of(job.workspace, d).built_in]).alias("is_users_own"),
        window_room(job.study.tokens.window, prompt_tokens(job)),
    )
    by_group = job.study.metrics.resample_by == "group"
    small_tests = _test_sizes(meetings.filter("used"), list(domains), by_group)
    return meetings, find_flaws(meetings, turns, files.drop_nulls("problem"), small_tests)


def _test_sizes(meetings: pl.DataFrame, domains: Sequence[str], by_group: bool) -> Iterator[Flaw]:
    for domain in domains:
        tested = without_seen_series(meetings.filter(domain=domain), domain).filter(pl.col("summary") != "")
        groups = tested["group_id"]
        series = groups.drop_nulls().n_unique() + groups.null_count() if by_group else len(tested)
        counted = f"{len(tested)} test meetings" + (f" in {series} series" if series < len(tested) else "")
        files = "; ".join(tested["origin"]) or f"corpora.{domain}"
        if not can_tell(np.array([len(tested)]), np.array([series])):
            yield Flaw("test_sets_can_tell", domain, files, f"with {counted}, no gap can ever be significant")
        elif series < _COMFORTABLE_TEST_SIZE:
            yield Flaw("test_sets_can_tell", domain, files, f"with {counted}, only a large gap can be told from noise")


def _fingerprint(job: Job) -> Fingerprint:
    seen = [domain for domain, _ in Sampling.of(job.workspace, job.inputs.current).seen_series]
    return {
        **({"domains whose test series are in training": seen} if seen else {}),
        **window_fields(job),
        "metrics.resample_by": job.study.metrics.resample_by,
        **job.reads_whole(partitions("corpora", job.study.domains)),
    }


@step(
    version=3,
    keys=lambda _workspace: [WHOLE_STUDY],
    is_partitioned=False,
    upstream=every_corpus,
    fingerprint=_fingerprint,
    checks={name: Check(description, SEVERITIES.get(name, "warning")) for name, description in CHECKS.items()},
)
def audit(job: Job, draft: Draft) -> Built:
    """Checks the meetings of all domains together, for misread files and duplicates. A row of `audit_findings` is one
    problem, with the files that have it."""
    meetings, flaws = audit_domains(job, {d: stored_rows(job.input("corpora", d)) for d in job.study.domains})
    draft.write("audit_findings", (asdict(flaw) | {"status": "current"} for flaw in flaws))
    rooms = meetings.select("domain", "meeting_id", "room", status=pl.lit("current"))
    draft.write("window_room", rooms.iter_rows(named=True))

    def found_by(name: str) -> list[str]:
        return [f"{f.domain if f.is_of_a_domain else f.files} ({f.message})" for f in flaws if f.name == name]

    listed = "fails for {n}, which `meetmix audit` lists: {which}."
    return Built(
        findings={name: finding(found_by(name), fine, f"{name} {listed}", most=2) for name, fine in CHECKS.items()},
        metadata={"meetings": len(meetings), "findings": len(flaws)},
    )
