"""Tests the judge on facts whose correct verdicts are known."""

from meetmix_assets.assets.judge.judging import judging, verdict_fields
from meetmix_assets.assets.step import Built, Check, Job, Needs, every_corpus, needs_to_ask, step
from meetmix_assets.assets.validation.probing import probe_sources, store_probes
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.evaluation.validation import probes
from meetmix_assets.evaluation.validation.probes import RELIABLE_ACCURACY
from meetmix_assets.store.outputs import Draft, Fingerprint, Output
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS

_SPLITS = ("dev", "test")


def _fingerprint(job: Job) -> Fingerprint:
    parts = [f"{split} {part}" for split in _SPLITS for part in ("transcripts", "summaries")]
    return {
        **verdict_fields(job),
        "tokens.window": job.study.tokens.window,
        **job.reads("corpora", job.study.domains, *parts),
    }


def _keys(workspace: Workspace) -> list[str]:
    return [WHOLE_STUDY] if workspace.judged_systems else []


def _failed_calls(_job: Job, output: Output) -> int:
    return output.read("probes", "answer")["answer"].null_count()


def _needs(workspace: Workspace, _key: str) -> Needs:
    return needs_to_ask(workspace.study, workspace.study.judge.model, makes_few_calls=True)


@step(
    version=1,
    keys=_keys,
    is_partitioned=False,
    upstream=every_corpus,
    fingerprint=_fingerprint,
    checks={
        f"{task}_probes": Check(f"The judge gets {RELIABLE_ACCURACY:.0%} of the {task} probes right.", "error")
        for task in JUDGED_METRICS
    },
    failed_calls=_failed_calls,
    needs=_needs,
    runs_last=True,
    is_built_on_demand=True,
)
def judge_probes(job: Job, draft: Draft) -> Built:
    """Tests the judge on facts whose correct verdicts are known. A row of `probes` is one fact. If the judge's accuracy
    is near chance, its scores are marked unreliable.
    """
    sets = list(probes.judge_probes(probe_sources(job, job.study.domains, *_SPLITS), job.study.tokens.window))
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
