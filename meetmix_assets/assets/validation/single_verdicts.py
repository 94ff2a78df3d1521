"""The judge's verdicts on a sample's facts, asked one at a time as the annotators see them."""

from functools import partial

from meetmix_assets.assets.judge.judging import judge_needs, judging, probes_failed, verdict_fields
from meetmix_assets.assets.step import Built, Check, Job, finding, step
from meetmix_assets.core.language import in_each_language, language_of
from meetmix_assets.evaluation.judge import FactCheck
from meetmix_assets.evaluation.validation.sampling import Sample
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.metrics import JUDGED_METRICS


def _held_back(job: Job) -> str | None:
    """A sample has its own copy of the text, which turning redaction on does not change."""
    annotations = job.workspace.annotations
    if job.study.privacy.redact and not Sample.from_json(annotations.key(job.key)).is_redacted:
        return (
            "the sample was drawn before privacy.redact was set, so the judge would get its real names. Move "
            f"{annotations.key_file(job.key).parent} out of the study's folder, and export a new sample"
        )
    return probes_failed(job)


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
    held_back=_held_back,
)
def single_verdicts(job: Job, draft: Draft) -> Built:
    """Asks the judge about each fact of an annotators' sample alone, and not in a batch, with a partition for each
    sample. A row of `single_verdicts` is its verdict on one fact."""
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
