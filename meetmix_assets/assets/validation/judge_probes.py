"""Tests the judge on facts whose correct verdicts are known."""

from collections.abc import Sequence

from meetmix_assets.assets.judge import entailment_workloads
from meetmix_assets.assets.judge.judging import judge_needs, judging, verdict_fields
from meetmix_assets.assets.splits import labelled_meetings, language_fields
from meetmix_assets.assets.step import Built, Check, Job, every_corpus, step
from meetmix_assets.assets.validation.probing import probe_sources, store_probes
from meetmix_assets.assets.workloads import Sizes, Workload
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.evaluation.judge import FactCheck, Judge
from meetmix_assets.evaluation.validation import probes
from meetmix_assets.evaluation.validation.probes import PROBED_KINDS, RELIABLE_ACCURACY, ProbeSet
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS

_SPLITS = ("dev", "test")


def _fingerprint(job: Job) -> Fingerprint:
    parts = [f"{split} {part}" for split in _SPLITS for part in ("transcripts", "summaries")]
    return {
        **verdict_fields(job),
        **job.prompt_fields(*(name for name in ("kinds", "figures") if getattr(job.study.prompts, name))),
        "tokens.window": job.study.tokens.window,
        **job.reads("corpora", job.study.domains, *parts),
        **language_fields(job, job.study.domains, *(f"{split} languages" for split in _SPLITS)),
    }


def _answers(judge: Judge, task: str, questions: Sequence[FactCheck]) -> list[list[bool | None]]:
    """A decision or an action counts only if the judge finds it in the minutes and also gives it its kind."""
    if task not in PROBED_KINDS:
        return judge.verdicts(task, questions)
    found = zip(judge.verdicts("completeness", questions), judge.kinds(questions), strict=True)
    return [[verdict and kind and kind.counts_for(task)] for [verdict], [kind] in found]


def _workload(sizes: Sizes, _key: str) -> Workload:
    """A chat judge's few calls are left out. An entailment judge's take a noticeable share of a short study."""
    return entailment_workloads.probes(sizes) if sizes.workspace.study.judges_by_entailment else Workload(0)


@step(
    version=1,
    keys=lambda workspace: [WHOLE_STUDY] if workspace.judged_systems else [],
    is_partitioned=False,
    upstream=every_corpus,
    fingerprint=_fingerprint,
    checks={
        f"{task}_probes": Check(
            f"The judge gets {RELIABLE_ACCURACY:.0%} of the {task} probes right.",
            "warning" if task in PROBED_KINDS else "error",
        )
        for task in (*JUDGED_METRICS, *PROBED_KINDS)
    },
    failed_calls=lambda _job, output: output.read("probes", "answer")["answer"].null_count(),
    needs=judge_needs,
    workload=_workload,
    makes_few_calls=True,
    runs_last=True,
    is_built_on_demand=True,
)
def judge_probes(job: Job, draft: Draft) -> Built:
    """Tests the judge on probes, which are facts whose correct verdicts are known. A row of `probes` is one fact. If
    the judge gets too few right in some language, its scores are marked unreliable."""
    by_language = probe_sources(labelled_meetings(job, domain, *_SPLITS) for domain in job.study.domains)
    sets: list[ProbeSet] = []
    answers, window = [], job.study.tokens.window
    with judging(job, draft) as judge_in:
        for language, sources in by_language.items():
            in_language = [*probes.judge_probes(sources, window), *probes.kind_probes(sources, window)]
            for task in (*JUDGED_METRICS, *PROBED_KINDS):
                of_task = [probe_set for probe_set in in_language if probe_set.task == task]
                questions = [(each.material, [probe.text for probe in each.probes.values()]) for each in of_task]
                sets += of_task
                answers += _answers(judge_in(language), task, questions)
    return store_probes(job, draft, (*JUDGED_METRICS, *PROBED_KINDS), list(by_language) or [ENGLISH], sets, answers)
