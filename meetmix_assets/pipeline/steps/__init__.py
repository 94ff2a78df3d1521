"""The steps, by asset name and in dependency order."""

from meetmix_assets.pipeline.step import Step
from meetmix_assets.pipeline.steps import (
    adapters,
    agreement,
    audit,
    contrasts,
    corpora,
    judge_probes,
    judge_scores,
    likelihood_scores,
    metric_scores,
    mixtures,
    predictions,
    pruned_transcripts,
    pruner_probes,
    reference_facts,
    report,
    single_verdicts,
)

STEPS: dict[str, Step] = {
    module.STEP.asset: module.STEP
    for module in (
        corpora,
        audit,
        pruner_probes,
        pruned_transcripts,
        mixtures,
        adapters,
        predictions,
        metric_scores,
        likelihood_scores,
        judge_probes,
        reference_facts,
        judge_scores,
        single_verdicts,
        agreement,
        contrasts,
        report,
    )
}
