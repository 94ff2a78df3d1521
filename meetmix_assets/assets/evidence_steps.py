"""The steps whose outputs the contrasts and the report are made from. To add an asset, list its module here."""

from importlib import import_module

from meetmix_assets.assets.step import Step
from meetmix_assets.assets.upgrades import upgraded
from meetmix_assets.store.tables import TABLES


def load_steps(*modules: str) -> dict[str, Step]:
    """Import the step that each module under `assets/` is named after, and add its tables to the database."""
    steps: list[Step] = [
        getattr(import_module(f"meetmix_assets.assets.{module}"), module.rpartition(".")[2]) for module in modules
    ]
    for step in steps:
        TABLES.update(step.tables)
    return {step.asset: upgraded(step) for step in steps}


# List each step after the steps whose outputs it reads.
EVIDENCE_STEPS = load_steps(
    "data.corpora",
    "data.audit",
    "training.written_minutes",
    "validation.pruner_probes",
    "data.pruned_transcripts",
    "search.pilot_mixtures",
    "search.pilots",
    "search.mixture_laws",
    "search.calibrations",
    "search.confirmations",
    "search.searched_shares",
    "training.mixtures",
    "training.adapters",
    "evaluation.predictions",
    "evaluation.metric_scores",
    "evaluation.likelihood_scores",
    "evaluation.custom_scores",
    "validation.judge_probes",
    "judge.reference_facts",
    "judge.fact_kinds",
    "judge.judge_scores",
    "judge.fact_scores",
    "judge.rubric_scores",
    "validation.single_verdicts",
    "validation.agreement",
)
