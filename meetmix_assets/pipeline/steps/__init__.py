"""The steps, by asset name and in dependency order."""

from meetmix_assets.pipeline.step import Step
from meetmix_assets.pipeline.steps import (
    adapters,
    corpora,
    judge_scores,
    metric_scores,
    mixtures,
    predictions,
    pruned_transcripts,
    reference_facts,
)

STEPS: dict[str, Step] = {
    module.STEP.asset: module.STEP
    for module in (
        corpora,
        pruned_transcripts,
        mixtures,
        adapters,
        predictions,
        metric_scores,
        reference_facts,
        judge_scores,
    )
}
