"""The judge's verdicts on a sample's facts, asked one at a time as the annotators see them."""

from functools import partial

from meetmix_assets.assets.judge.judging import judge_needs, judging, probes_failed, verdict_fields
from meetmix_assets.assets.step import Built, Check, Job, finding, step
from meetmix_assets.core.language import in_each_language, language_of
from meetmix_assets.evaluation.judge import FactCheck
from meetmix_assets.evaluation.validation.sampling import Sample
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.metrics import JUDGED_METRICS


@step(
    version=1,
    keys=lambda workspace: workspace.annotations.samples("judge") if workspace.judged_systems else [],
    fingerprint=lambda job: {"sample": job.key, **verdict_fields(job)},
    checks={
        "no_failed_calls": Check("The judge gave a usable verdict on every sampled fact."),
    },
    failed_calls=lambda _job, output: output.read("single_verdicts", "verdict")["verdict"].null_count(),
    needs=judge_needs,
    makes_few_calls=True,
    runs_last=True,
    held_back=probes_failed,
)
def single_verdicts(job: Job, draft: Draft) -> Built:
    """A partition is a sample that was exported for annotators. A row is the judge's verdict on one fact alone."""
    sample = Sample.from_json(job.workspace.annotations.key(job.key))
    verdicts: dict[str, bool | None] = {}

    def verdicts_in(task: str, language: str, checks: list[FactCheck]) -> list[list[bool | None]]:
        return judge_in(language).verdicts(task, checks)

    with judging(job, draft) as judge_in:
        for task in JUDGED_METRICS:
            items = {item_id: item for item_id, item in sample.by_id.items() if item.task == task}
            questions = [(sample.materials[item.material], [item.text]) for item in items.values()]
            languages = [language_of(material) for material, _ in questions]
            found = in_each_language(questions, languages, partial(verdicts_in, task))
            verdicts |= {item_id: verdict for item_id, [verdict] in zip(items, found, strict=True)}
    draft.write("single_verdicts", ({"sample": job.key, "item_id": i, "verdict": v} for i, v in verdicts.items()))
    return Built(
        findings={
            "no_failed_calls": finding(
                [item_id for item_id, verdict in verdicts.items() if verdict is None],
                "Every call gave a usable answer.",
                "{n} facts have no single verdict, because a call failed: {which}.",
            )
        },
        metadata={"facts": len(verdicts)},
    )
