"""The tokens that an entailment judge reads. It writes none, and reads each fact together with a passage."""

import polars as pl

from meetmix_assets.assets.workloads import Sizes, Workload, minutes_tokens, reading, scored_meetings
from meetmix_assets.evaluation.entailment_models import tuning_of
from meetmix_assets.evaluation.validation.probes import MEETINGS

_FACT_TOKENS, _QUESTION_TOKENS = 17, 9
# The share of facts that the closest statement of the other minutes does not settle.
_UNFOUND = 0.5
_QUESTIONS_FOR_A_KIND, _QUESTIONS_FOR_LABELS = 3.5, 0.7
# For each meeting, without the probes that repeat another.
_PROBES_OF_A_TRANSCRIPT, _PROBES_OF_MINUTES = 4, 5


def verdicts(sizes: Sizes) -> Workload:
    """Faithfulness is checked against the transcript, and completeness and conciseness against minutes."""
    meetings = _judged(sizes)
    transcript, minutes = _against_passages(sizes, meetings)
    for_a_fact = transcript + 2 * minutes + _QUESTIONS_FOR_LABELS * (_FACT_TOKENS + _QUESTION_TOKENS)
    return Workload(float((_facts(sizes, meetings) * for_a_fact).sum()), 0, reading(transcript).context)


def contradictions(sizes: Sizes) -> Workload:
    pair = 2 * _FACT_TOKENS + _QUESTION_TOKENS
    return Workload(_UNFOUND * float(_facts(sizes, _judged(sizes)).sum()) * pair, 0, pair)


def kinds(sizes: Sizes, domain: str) -> Workload:
    pair = _FACT_TOKENS + _QUESTION_TOKENS
    return Workload(_QUESTIONS_FOR_A_KIND * float(_facts(sizes, _judged(sizes, domain)).sum()) * pair, 0, pair)


def probes(sizes: Sizes) -> Workload:
    meetings = pl.concat(sizes.meetings(domain, "dev", "test") for domain in sizes.workspace.study.domains)
    transcript, minutes = _against_passages(sizes, meetings)
    for_all = float((_PROBES_OF_A_TRANSCRIPT * transcript + _PROBES_OF_MINUTES * minutes).sum())
    return Workload(for_all * MEETINGS / max(MEETINGS, len(meetings)), 0, reading(transcript).context)


def _judged(sizes: Sizes, *domains: str) -> pl.DataFrame:
    return scored_meetings(sizes, domains, sizes.workspace.study.judge.max_meetings)


def _facts(sizes: Sizes, meetings: pl.DataFrame) -> pl.Series:
    return (minutes_tokens(sizes, meetings) / _FACT_TOKENS).clip(lower_bound=1)


def _against_passages(sizes: Sizes, meetings: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Return the tokens for checking one fact against each meeting's transcript, and against its minutes."""
    study = sizes.workspace.study
    passage = tuning_of(study.models[study.judge.model].id).passage_tokens
    transcript, minutes = (meetings[c].clip(upper_bound=passage) + _FACT_TOKENS for c in ("tokens", "summary_tokens"))
    return transcript, 2 * _FACT_TOKENS + _UNFOUND * minutes
