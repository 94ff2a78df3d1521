"""The `audit` asset: finds problems in the study's meetings, across all its domains."""

from collections.abc import Mapping
from dataclasses import asdict

import polars as pl

from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.lengths import prompt_tokens, window_fields
from meetmix_assets.assets.step import Built, Job, Step, finding, partitions
from meetmix_assets.auditing.checks import CHECKS, SEVERITIES, Flaw, audit, window_room
from meetmix_assets.store.outputs import Draft, Fingerprint, Output
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.grid import WHOLE_STUDY

Domains = Mapping[str, tuple[pl.DataFrame, pl.DataFrame]]
"""Maps each domain to its rows of `meetings` and of `corpus_files`."""


def stored_rows(corpus: Output) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An older output may lack the table `corpus_files`, or some of its columns."""
    files = [corpus.read("corpus_files")] if corpus.file_of("corpus_files").exists() else []
    return corpus.read("meetings"), pl.concat([TABLES["corpus_files"].frame([]), *files], how="diagonal")


def audit_domains(job: Job, domains: Domains) -> tuple[pl.DataFrame, list[Flaw]]:
    """Return the meetings, with a column for their room in the window, and the flaws that the audit found."""
    meetings, files = (pl.concat(frames) for frames in zip(*domains.values(), strict=True))
    meetings = meetings.join(files.drop("problem"), on=["domain", "meeting_id"], how="left", maintain_order="left")
    meetings = meetings.with_columns(
        pl.col("origin").fill_null(pl.format("{}/{}", "domain", "meeting_id")),
        pl.col("domain").is_in([d for d in domains if not source_of(job.workspace, d).built_in]).alias("is_users_own"),
        window_room(job.study.tokens.window, prompt_tokens(job)),
    )
    by_group = job.study.metrics.resample_by == "group"
    return meetings, audit(meetings, files.drop_nulls("problem"), list(domains), by_group)


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **window_fields(job),
        "metrics.resample_by": job.study.metrics.resample_by,
        **job.draws_on(partitions("corpora", job.study.domains)),
    }


def _build(job: Job, draft: Draft) -> Built:
    meetings, flaws = audit_domains(job, {d: stored_rows(job.input("corpora", d)) for d in job.study.domains})
    draft.write("audit_findings", (asdict(flaw) | {"status": "current"} for flaw in flaws))
    rooms = meetings.select("domain", "meeting_id", "room", status=pl.lit("current"))
    draft.write("window_room", rooms.iter_rows(named=True))
    return Built(
        findings={
            name: finding(
                [
                    f"{flaw.domain if name == 'test_sets_can_tell' else flaw.files} ({flaw.message})"
                    for flaw in flaws
                    if flaw.name == name
                ],
                description,
                f"{name} fails for {{n}}, which `meetmix audit` lists: {{which}}.",
                most=2,
            )
            for name, description in CHECKS.items()
        },
        metadata={"meetings": len(meetings), "findings": len(flaws)},
    )


STEP = Step(
    asset="audit",
    description="Checks on all the domains' meetings together. A row of `audit_findings` is one flaw, with its files.",
    group="data",
    kinds=("duckdb", "python"),
    version=3,
    keys=lambda _workspace: [WHOLE_STUDY],
    is_partitioned=False,
    upstream=lambda workspace, _key: partitions("corpora", workspace.study.domains),
    fingerprint=_fingerprint,
    build=_build,
    severities=SEVERITIES,
    checks=CHECKS,
)
