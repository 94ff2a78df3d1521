"""The `report` asset: the whole study's report, made from all the outputs that are current."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from meetmix_assets.assets.answers.comparing import (
    comparisons,
    estimates,
    lacking_scores,
    score_partitions,
    scoreboard,
    system_of,
)
from meetmix_assets.assets.answers.contrasts import contrasts, settings_behind_the_answer, stored_analysis
from meetmix_assets.assets.answers.gate import gate
from meetmix_assets.assets.answers.history import history_rows
from meetmix_assets.assets.evidence_steps import EVIDENCE_STEPS
from meetmix_assets.assets.step import Built, Job, partitions, settings_of, step, whole_study
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.text import for_study, joined
from meetmix_assets.meetings.corpora.public.catalogue import bibliography
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition, Row
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.grid import WHOLE_STUDY

REPORT = Partition("report", WHOLE_STUDY)
PAGE = "report.html"

_MODEL_FIELDS = ("model", "tokenizer", "metrics.bertscore_model")


def study_option(workspace: Workspace) -> str:
    """What follows `--study` in a stored command. It is no path, since the study may move and the page be shared."""
    return "FILE" if workspace.last_check else shlex.quote(Path(workspace.origin).name)


def _draws_on(workspace: Workspace) -> list[Partition]:
    return [
        partition for asset, source in EVIDENCE_STEPS.items() for partition in partitions(asset, source.keys(workspace))
    ]


def _fingerprint(job: Job) -> Fingerprint:
    study = job.study
    return {
        **settings_behind_the_answer(study),
        # Custom metrics count through their scores. Their settings hold paths, which change when a study is moved.
        **settings_of("metrics", study.metrics, leave_out=["custom"]),
        **settings_of("sample", study.sample),
        **({"judge.model": study.judge.model} if job.workspace.judged_systems else {}),
        "name": study.name,
        "notice": digest(study.notice),
        "the domains": study.domains,
        **job.draws_on([*_draws_on(job.workspace), Partition("contrasts", WHOLE_STUDY)]),
        "the reasons why scores are outdated": digest(sorted({missing.reason for missing in lacking_scores(job)})),
        **({"the gate's history": digest(rows)} if (rows := _trend(job.workspace)) else {}),
    }


def _trend(workspace: Workspace) -> list[Row]:
    """One answer is no trend, unless it was acted on."""
    rows = history_rows(workspace)
    return rows if len(rows) > 1 or any(row["promoted"] for row in rows) else []


def _failed_checks(outputs: dict[Partition, Output], with_messages: bool) -> Iterator[dict[str, str]]:
    """A check's message can quote a meeting. Its description, which is written in the code, cannot."""
    for partition, output in outputs.items():
        source = EVIDENCE_STEPS.get(partition.asset) or contrasts
        for name, found in output.manifest.findings.items():
            if found.passed:
                continue
            row = {"partition": str(partition), "check": name, "severity": source.severity_of(name)}
            if with_messages:
                yield row | {"message": found.message}
            else:
                yield row | {"should_hold": source.checks[name].description if name in source.checks else ""}


def _read(outputs: dict[Partition, Output], table: str, keys: Iterable[str]) -> pl.DataFrame:
    wanted = set(keys)
    frames = [
        output.read(table) for p, output in outputs.items() if system_of(p) in wanted and output.file_of(table).exists()
    ]
    return pl.concat([TABLES[table].frame([]), *frames], how="diagonal")


def _read_without_quotes(outputs: dict[Partition, Output], table: str, keys: Iterable[str]) -> pl.DataFrame:
    return _read(outputs, table, keys).drop(TABLES[table].quotes)


def _record(job: Job, outputs: dict[Partition, Output]) -> dict[str, Any]:
    versions: dict[str, set[str]] = defaultdict(set, {name: {version(name)} for name in ("numpy", "matplotlib")})
    models: dict[str, set[str]] = defaultdict(set)
    for partition, output in outputs.items():
        for library, number in output.manifest.libraries.items():
            versions[library].add(number)
        for model in filter(None, map(output.manifest.fingerprint.get, _MODEL_FIELDS)):
            models[model].add(partition.asset)
    return {
        "built_at": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "extends": [parent.origin for parent in job.study.recorded.parents],
        "settings": job.study.model_dump(mode="json"),
        "prompts": {name: job.prompt_text(name) for name in job.study.prompt_files},
        "model_revisions": {model: sorted(assets) for model, assets in models.items()},
        "versions": {library: sorted(numbers) for library, numbers in sorted(versions.items())},
        "partitions": {str(partition): output.folder.name for partition, output in outputs.items()},
        "bibtex": bibliography(_public_corpora(job, outputs)),
    }


def _public_corpora(job: Job, outputs: dict[Partition, Output]) -> list[str]:
    """A name alone does not tell, since a user's own table may be called `ami`. Only a public one has a licence."""
    read = {p.key for p, output in outputs.items() if p.asset == "corpora" and "licence" in output.manifest.metadata}
    return [domain for domain, corpus in job.study.corpora.items() if corpus.is_built_in or domain in read]


def _upstream(workspace: Workspace, _key: str) -> list[Partition]:
    return [Partition("contrasts", WHOLE_STUDY), *partitions(gate.asset, gate.keys(workspace))]


@step(
    version=8,
    keys=whole_study,
    is_partitioned=False,
    upstream=_upstream,
    draws_on=_draws_on,
    fingerprint=_fingerprint,
    is_linked=True,
)
def report(job: Job, draft: Draft) -> Built:
    """One HTML page that answers each question from the results built so far. Its tables and figures are also saved as
    files.
    """
    from meetmix_assets.report.conclusion import conclusion
    from meetmix_assets.report.page import write_report

    planned = [*_draws_on(job.workspace), Partition("contrasts", WHOLE_STUDY)]
    outputs = {partition: output for partition in planned if (output := job.inputs.current(partition))}
    board, record = scoreboard(job), _record(job, outputs)
    evidence = Evidence(
        study=job.study,
        board=board,
        analysis=stored_analysis(job.input("contrasts", WHOLE_STUDY)),
        comparisons=comparisons(job),
        lacking=[
            {
                "asset": p.asset,
                "partition": p.key,
                "status": "outdated" if job.workspace.outputs.last_used(p) else "missing",
            }
            for p in score_partitions(job.workspace)
            if p not in outputs
        ],
        failed_checks=list(_failed_checks(outputs, with_messages=False)),
        record={key: record[key] for key in ("built_at", "bibtex")},  # A prompt can quote a meeting as an example.
        read=partial(_read_without_quotes, outputs),
        estimates=estimates(job, score_partitions(job.workspace)),
        study_option=study_option(job.workspace),
        history=_trend(job.workspace),
    )
    failed_checks = list(_failed_checks(outputs, with_messages=True))
    with_text = replace(evidence, failed_checks=failed_checks, record=record, read=partial(_read, outputs))
    answers = write_report(evidence, with_text, draft.folder / PAGE)
    said = {"Which system should we use?": joined(evidence.decision.answer)} | {a.title: a.sentence for a in answers}
    shown = [{"question": title, "answer": str(for_study(text, evidence.study_option))} for title, text in said.items()]
    return Built(metadata={"conclusion": "\n".join(conclusion(evidence)), "answers": shown})
