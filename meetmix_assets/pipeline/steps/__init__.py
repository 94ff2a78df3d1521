"""The steps, by asset name and in dependency order."""

from meetmix_assets.pipeline.step import Step
from meetmix_assets.pipeline.steps import (
    adapters,
    audit,
    contrasts,
    corpora,
    judge_scores,
    metric_scores,
    mixtures,
    predictions,
    pruned_transcripts,
    reference_facts,
    report,
)

STEPS: dict[str, Step] = {
    module.STEP.asset: module.STEP
    for module in (
        corpora,
        audit,
        pruned_transcripts,
        mixtures,
        adapters,
        predictions,
        metric_scores,
        reference_facts,
        judge_scores,
        contrasts,
        report,
    )
}
