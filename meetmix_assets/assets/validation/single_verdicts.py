"""The judge's verdicts on a sample's facts, asked one at a time as the annotators see them."""

from meetmix_assets.assets.judge.judging import judging, verdict_fields
from meetmix_assets.assets.step import Built, Job, Step, finding, needs_to_ask
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets.validation.sampling import Sample


def _fingerprint(job: Job) -> Fingerprint:
    return {"sample": job.key, **verdict_fields(job)}


def _build(job: Job, draft: Draft) -> Built:
    sample = Sample.from_json(job.workspace.annotations.key(job.key))
    verdicts: dict[str, bool | None] = {}
    with judging(job, draft) as judge:
        for task in JUDGED_METRICS:
            items = {item_id: item for item_id, item in sample.by_id.items() if item.task == task}
            questions = [(sample.materials[item.material], [item.text]) for item in items.values()]
            found = judge.verdicts(task, questions)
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


STEP = Step(
    asset="single_verdicts",
    description=(
        "A partition is a sample that was exported for annotators. A row is the judge's verdict on one fact alone."
    ),
    group="validation",
    kinds=("duckdb", "pytorch"),
    version=1,
    keys=lambda workspace: workspace.annotations.samples("judge") if workspace.judged_systems else [],
    upstream=lambda _workspace, _key: [],
    fingerprint=_fingerprint,
    build=_build,
    checks={"no_failed_calls": "The judge gave a usable verdict on every sampled fact."},
    failed_calls=lambda _job, output: output.read("single_verdicts", "verdict")["verdict"].null_count(),
    needs=lambda workspace, _key: needs_to_ask(workspace.study, workspace.study.judge.model),
    runs_last=True,
    makes_few_calls=True,
)
