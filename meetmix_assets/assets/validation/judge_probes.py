"""Tests the judge on facts whose correct verdicts are known."""

from meetmix_assets.assets.judge.judging import judging, verdict_fields
from meetmix_assets.assets.step import Built, Job, Step, needs_to_ask, partitions
from meetmix_assets.assets.validation.probing import probe_sources, store_probes
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets.validation.probes import RELIABLE_ACCURACY, judge_probes

_SPLITS = ("dev", "test")


def _fingerprint(job: Job) -> Fingerprint:
    parts = [f"{split} {part}" for split in _SPLITS for part in ("transcripts", "summaries")]
    return {
        **verdict_fields(job),
        "tokens.window": job.study.tokens.window,
        **job.reads("corpora", job.study.domains, *parts),
    }


def _build(job: Job, draft: Draft) -> Built:
    sets = list(judge_probes(probe_sources(job, job.study.domains, *_SPLITS), job.study.tokens.window))
    answers = []
    with judging(job, draft) as judge:
        for task in JUDGED_METRICS:
            questions = [
                (probe_set.material, [p.text for p in probe_set.probes.values()])
                for probe_set in sets
                if probe_set.task == task
            ]
            answers += judge.verdicts(task, questions)
    return store_probes(job, draft, JUDGED_METRICS, sets, answers)


STEP = Step(
    asset="judge_probes",
    description=(
        "Tests the judge on facts whose correct verdicts are known. A row of `probes` is one fact. If the judge's "
        "accuracy is near chance, its scores are marked unreliable."
    ),
    group="validation",
    kinds=("duckdb", "pytorch"),
    version=1,
    keys=lambda workspace: [WHOLE_STUDY] if workspace.judged_systems else [],
    is_partitioned=False,
    upstream=lambda workspace, _key: partitions("corpora", workspace.study.domains),
    fingerprint=_fingerprint,
    build=_build,
    severities={f"{dimension}_probes": "error" for dimension in JUDGED_METRICS},
    checks={
        f"{task}_probes": f"The judge gets {RELIABLE_ACCURACY:.0%} of the {task} probes right."
        for task in JUDGED_METRICS
    },
    failed_calls=lambda _job, output: output.read("probes", "answer")["answer"].null_count(),
    needs=lambda workspace, _key: needs_to_ask(workspace.study, workspace.study.judge.model),
    runs_last=True,
    makes_few_calls=True,
)
