"""Every table of the DuckDB file, with a comment on each column. Parquet files hold the same columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

TEXT, INT, FLOAT, BOOL = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN"
_POLARS_TYPES = {TEXT: pl.String(), INT: pl.Int64(), FLOAT: pl.Float64(), BOOL: pl.Boolean()}


@dataclass(frozen=True)
class Table:
    comment: str
    key: tuple[str, ...]
    columns: dict[str, tuple[str, str]]
    """Type and comment by name."""
    status_from: str | None = None
    """The asset of the whole study whose status the database writes into the column `status`."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: _POLARS_TYPES[kind] for name, (kind, _) in self.columns.items()})

    def frame(self, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
        """Refuses rows that lack a column or repeat a key."""
        frame = pl.DataFrame([[row[name] for name in self.columns] for row in rows], self.schema, orient="row")
        if self.key and frame.select(self.key).is_duplicated().any():
            raise ValueError(f"Rows repeat their key {self.key}: {self.comment}")
        return frame


def _table(comment: str, key: str, status_from: str | None = None, **columns: tuple[str, str]) -> Table:
    return Table(comment, tuple(key.split()), columns, status_from)


_DOMAIN = (TEXT, "The corpus, by its name in the study file")
_DOMAIN_OR_AVERAGE = (TEXT, "A domain; or macro (domains weigh the same) or micro (meetings weigh the same)")
_MEETING = (TEXT, "The meeting's id, unique within its domain")
_SYSTEM = (TEXT, "The system's partition key")
_MIXTURE = (TEXT, "The mixture's partition key")
_MODEL = (TEXT, "The base model, by its name in the study file")
_SCHEME = (TEXT, "How the training data was allocated, such as balanced or natural; or zero-shot or external")
_BUDGET = (INT, "The training budget in tokens; NULL for a scheme without one")
_CONDITION = (TEXT, "pruned or unpruned training transcripts")
_SEED = (INT, "Seeds the draw of meetings, the adapter's initialisation, dropout and the training order")
_STATUS = (TEXT, "current, missing, or outdated: made from other settings or inputs than the study now has")
_METRIC = (TEXT, "rouge1, rouge2, rougeL, rougeLsum, bertscore_f1, completeness, faithfulness or conciseness")
_ASSET = (TEXT, "The Dagster asset")
_PARTITION = (TEXT, "The partition's key")
_CI_LOW = (FLOAT, "The lower end of the 95% bootstrap interval; NULL where there are too few meetings")
_CI_HIGH = (FLOAT, "The upper end of the 95% bootstrap interval")

TABLES = {
    "meetings": _table(
        "One meeting of a corpus, unpruned",
        key="domain meeting_id",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        split=(TEXT, "train, dev or test"),
        subset=(TEXT, "The publisher's own part of a split, such as ELITR's test2"),
        group_id=(TEXT, "The series or sitting that the meeting belongs to"),
        transcript=(TEXT, "A 'Speaker: text' turn on each line"),
        summary=(TEXT, "The reference minutes; of several, the one that covers the others best"),
        tokens=(INT, "The transcript's length, by the study's tokenizer"),
        summary_tokens=(INT, "The summary's length, by the study's tokenizer"),
        used=(BOOL, "False for a meeting that [sample] or test_only leaves out"),
    ),
    "reference_minutes": _table(
        "One reference of one meeting",
        key="domain meeting_id reference_id",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        reference_id=(TEXT, "The reference's number or file name"),
        text=(TEXT, "The reference minutes"),
        tokens=(INT, "Their length, by the study's tokenizer"),
    ),
    "corpus_files": _table(
        "Where one of your own meetings came from, or a file that was left out",
        key="",
        domain=_DOMAIN,
        origin=(TEXT, "The files; or the table and its row"),
        meeting_id=(TEXT, "The meeting; NULL for a file that was left out"),
        problem=(TEXT, "Why it was left out"),
    ),
    "audit_findings": _table(
        "One flaw that the audit found",
        key="",
        status_from="audit",
        name=(TEXT, "The check"),
        domain=_DOMAIN,
        files=(TEXT, "Those at fault; for a built-in corpus, its meetings"),
        message=(TEXT, "What is wrong"),
        status=_STATUS,
    ),
    "window_room": _table(
        "How much of one meeting's transcript the window has room for",
        key="domain meeting_id",
        status_from="audit",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        room=(INT, "The window's tokens less the prompt's and, outside the test split, the summary's"),
        status=_STATUS,
    ),
    "pruned_lines": _table(
        "The decision on one line of a train or dev transcript",
        key="domain meeting_id line",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        line=(INT, "The line's number, from 1; a sentence's, in a transcript with no line breaks"),
        text=(TEXT, "The line, with its speaker label"),
        kept=(BOOL, "Whether the line is in the pruned transcript"),
        guarded=(BOOL, "Whether the guard protects the line, whatever the pruner proposes"),
        overridden=(BOOL, "Whether the line stays although the pruner proposed to delete it"),
    ),
    "pruning_chunks": _table(
        "What the pruning model said of one chunk of lines",
        key="domain meeting_id first_line",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        first_line=(INT, "The chunk's first line"),
        last_line=(INT, "Its last line"),
        outcome=(TEXT, "accepted; distrusted, for deleting too much; or failed. Only an accepted answer deletes"),
        lines_listed=(INT, "How many lines the answer would delete; NULL if it failed"),
        problem=(TEXT, "Why it failed"),
    ),
    "pruned_transcripts": _table(
        "One train or dev transcript after pruning",
        key="domain meeting_id",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        transcript=(TEXT, "The kept lines"),
        tokens=(INT, "Their length, by the study's tokenizer"),
    ),
    "mixtures": _table(
        "One mixture of the study's grid, built or not",
        key="mixture",
        mixture=_MIXTURE,
        scheme=_SCHEME,
        budget_tokens=_BUDGET,
        condition=_CONDITION,
        seed=_SEED,
        status=_STATUS,
    ),
    "mixture_items": _table(
        "One draw of a meeting into a mixture",
        key="mixture position",
        mixture=_MIXTURE,
        position=(INT, "The place in the first epoch's training order, from 0"),
        domain=_DOMAIN,
        meeting_id=_MEETING,
        tokens=(INT, "What the budget counts: template, transcript after truncation, summary and end token"),
        summary_tokens=(INT, "The tokens that carry loss: the summary and its end token"),
        truncated=(BOOL, "Whether the transcript's tail was cut to fit the window"),
        transcript_chars=(INT, "How many characters of the transcript were kept"),
    ),
    "mixture_domains": _table(
        "What one domain contributes to one mixture",
        key="mixture domain",
        mixture=_MIXTURE,
        domain=_DOMAIN,
        quota_tokens=(INT, "The domain's part of the budget; NULL in the example scheme"),
        tokens=(INT, "The tokens drawn"),
        draws=(INT, "The examples drawn, repeats included"),
        meetings=(INT, "The distinct meetings drawn"),
        oversampling=(FLOAT, "draws / meetings"),
        truncated=(INT, "The draws whose transcript was cut"),
        left_out=(INT, "Training meetings that cannot be drawn, because their summary fills the window"),
        token_share=(FLOAT, "The share of the mixture's tokens"),
        example_share=(FLOAT, "The share of examples: the domain's weight in the loss if loss_mean is examples"),
        summary_token_share=(FLOAT, "The share of summary tokens: its weight if loss_mean is tokens"),
    ),
    "systems": _table(
        "One adapter, zero-shot model or external file of the study, built or not",
        key="system",
        system=_SYSTEM,
        model=_MODEL,
        scheme=_SCHEME,
        budget_tokens=_BUDGET,
        condition=_CONDITION,
        seed=_SEED,
        status=_STATUS,
        kind=(TEXT, "adapter, zero-shot or external"),
        mixture=_MIXTURE,
    ),
    "training_runs": _table(
        "One adapter's training",
        key="system",
        system=_SYSTEM,
        base_model=(TEXT, "The hub name and commit, or the digest of a model folder"),
        examples=(INT, "Examples in one epoch"),
        tokens=(INT, "Tokens in one epoch, by the model's own tokenizer"),
        optimiser_steps=(INT, "Optimiser steps over all the epochs that ran"),
        trainable_parameters=(INT, "The adapter's size"),
        initial_dev_loss=(FLOAT, "The pooled dev loss before training"),
        device=(TEXT, "cpu, or the GPU's name"),
        precision=(TEXT, "The base's quantisation and the type that it computed in"),
        seconds=(FLOAT, "Time spent on the epochs and their dev passes"),
    ),
    "training_epochs": _table(
        "One epoch of one adapter",
        key="system epoch",
        system=_SYSTEM,
        epoch=(INT, "From 1"),
        train_loss=(FLOAT, "The mean loss on summary tokens while the epoch trained"),
        dev_loss=(FLOAT, "The loss after the epoch on the dev meetings of all domains, pooled"),
        dev_macro_loss=(FLOAT, "The mean of the domains' dev losses"),
        selected=(BOOL, "Whether the stored adapter is this epoch's"),
    ),
    "domain_losses": _table(
        "One domain's losses in one epoch of one adapter",
        key="system epoch domain",
        system=_SYSTEM,
        epoch=(INT, "From 1; 0 is before training"),
        domain=_DOMAIN,
        train_loss=(FLOAT, "NULL before training, and where the mixture has nothing of the domain"),
        dev_loss=(FLOAT, "NULL where the domain has no dev meetings"),
        selected=(BOOL, "Whether the stored adapter is this epoch's"),
    ),
    "predictions": _table(
        "One system's minutes of one test meeting",
        key="system domain meeting_id",
        system=_SYSTEM,
        domain=_DOMAIN,
        meeting_id=_MEETING,
        text=(TEXT, "The minutes"),
        tokens=(INT, "Tokens generated, without the end token; for external minutes, by the study's tokenizer"),
        finish_reason=(TEXT, "stop; length, if cut at max_new_tokens; refusal, with empty minutes; or external"),
        prompt_tokens=(INT, "The prompt's length"),
        truncated=(BOOL, "Whether the transcript's tail was cut to fit the window"),
        transcript_chars=(INT, "How many characters of the transcript the model saw"),
        engine=(TEXT, "The engine that generated the minutes"),
        precision=(TEXT, "The precision that the model ran in; NULL behind an API"),
    ),
    "meeting_scores": _table(
        "One metric of one system on one test meeting",
        key="system domain meeting_id metric",
        system=_SYSTEM,
        domain=_DOMAIN,
        meeting_id=_MEETING,
        metric=_METRIC,
        score=(FLOAT, "From 0 to 1; for ROUGE and BERTScore, the best over the meeting's references"),
        caveat=(TEXT, "Why the score may mislead or is NULL; NULL if nothing is known against it"),
    ),
    "score_estimates": _table(
        "One mean score with its interval; the view scores adds the system's columns",
        key="system metric domain",
        asset=(TEXT, "The asset that computed it"),
        system=_SYSTEM,
        metric=_METRIC,
        domain=_DOMAIN_OR_AVERAGE,
        n=(INT, "The meetings behind the score"),
        score=(FLOAT, "The mean score"),
        ci_low=_CI_LOW,
        ci_high=_CI_HIGH,
    ),
    "reference_facts": _table(
        "One atomic fact of a test meeting's summary",
        key="domain meeting_id fact_id",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        fact_id=(INT, "From 1"),
        fact=(TEXT, "The fact, as the judge worded it"),
    ),
    "reference_fact_failures": _table(
        "One test meeting for whose summary the judge gave no usable facts",
        key="domain meeting_id",
        domain=_DOMAIN,
        meeting_id=_MEETING,
        problem=(TEXT, "What was wrong with the answer"),
    ),
    "fact_verdicts": _table(
        "The judge's verdict on one fact",
        key="system domain meeting_id dimension fact_id",
        system=_SYSTEM,
        domain=_DOMAIN,
        meeting_id=_MEETING,
        dimension=(TEXT, "completeness, faithfulness or conciseness"),
        fact_id=(INT, "From 1: among the reference's facts for completeness, otherwise among the minutes'"),
        fact=(TEXT, "The fact"),
        verdict=(BOOL, "Whether the fact is captured, supported or salient; NULL if the call failed"),
    ),
    "contrasts": _table(
        "One paired difference between two systems or recipes",
        key="question arm_a arm_b metric domain",
        status_from="contrasts",
        question=(TEXT, "rq1 to rq5; zero-shot, against the base model; or schemes, for those under [schemes]"),
        arm_a=(TEXT, "A system, or a recipe pooled over seeds"),
        arm_b=(TEXT, "What arm_a is compared with"),
        seeds=(INT, "The seeds pooled; of the arm with fewer, where they differ"),
        metric=_METRIC,
        domain=_DOMAIN_OR_AVERAGE,
        n=(INT, "The meetings behind the difference"),
        difference=(FLOAT, "arm_a - arm_b"),
        ci_low=_CI_LOW,
        ci_high=_CI_HIGH,
        p_value=(FLOAT, "Of a two-sided paired permutation test, widened by the spread over seeds; unadjusted"),
        p_adjusted=(FLOAT, "Holm-adjusted over the contrast's domains; for macro and micro, p_value"),
        verdict=(TEXT, "What arm_a is: higher or lower, at p_adjusted <= 0.05; cannot tell; or too few meetings"),
        limited_by=(TEXT, "seeds or meetings: more of which would sharpen the result most"),
        score_a=(FLOAT, "arm_a's mean on those meetings"),
        score_b=(FLOAT, "arm_b's"),
        zero_shot=(FLOAT, "The zero-shot base model's; NULL unless it has a score on each of them"),
        headline=(BOOL, "Whether this is over all the scored seeds; the other rows are single seeds of it"),
        seeds_planned=(INT, "What seeds will be once the whole grid is scored"),
        model=(TEXT, "arm_a's base model"),
        scheme=(TEXT, "arm_a's scheme"),
        budget_tokens=(INT, "arm_a's budget; NULL if it has none, or is a mean over several"),
        condition=(TEXT, "arm_a's condition"),
        seed=(INT, "arm_a's seed; NULL if it pools several"),
        status=(TEXT, "current; or outdated, from a change in the scores until the next meetmix run or report"),
    ),
    "published_scores": _table(
        "One cell of a table in Sood, Gardiner and Condell (arXiv:2608.15935)",
        key="",
        table=(INT, "The table's number in the paper"),
        model=_MODEL,
        scheme=_SCHEME,
        condition=_CONDITION,
        budget_tokens=_BUDGET,
        seeds=(TEXT, "The seed or seeds behind the score"),
        metric=_METRIC,
        domain=_DOMAIN_OR_AVERAGE,
        score=(FLOAT, "The published score"),
        ci_low=(FLOAT, "The lower end of the published 95% interval"),
        ci_high=(FLOAT, "The upper end of the published 95% interval"),
        std=(FLOAT, "The published standard deviation over seeds"),
    ),
    "model_usage": _table(
        "The calls to a model behind one partition, by the build of the server that answered",
        key="asset partition system_fingerprint",
        asset=_ASSET,
        partition=_PARTITION,
        model=(TEXT, "The model, by its name in the study file"),
        engine=(TEXT, "transformers, vllm or openai"),
        system_fingerprint=(TEXT, "What the server calls its build; NULL where it does not say, or there is none"),
        calls=(INT, "Distinct requests"),
        cached_calls=(INT, "Those that an earlier attempt or another partition had already paid for"),
        refusals=(INT, "Those that the model or a content filter refused"),
        prompt_tokens=(INT, "Tokens read, in all the calls"),
        answer_tokens=(INT, "Tokens written, in all the calls"),
    ),
    "partitions": _table(
        "One partition of the study, as meetmix plan sees it",
        key="asset partition",
        asset=_ASSET,
        partition=_PARTITION,
        status=_STATUS,
        reason=(TEXT, "Why it has that status"),
        folder=(TEXT, "Where its output lies, within the study's folder"),
        built_at=(TEXT, "When that output was built, in UTC"),
        seconds=(FLOAT, "How long that took"),
        fingerprint=(TEXT, "The settings and inputs that shaped it, as JSON"),
    ),
    "checks": _table(
        "One asset check on one partition",
        key="asset partition name",
        asset=_ASSET,
        partition=_PARTITION,
        name=(TEXT, "The check"),
        passed=(BOOL, "Whether it passed"),
        message=(TEXT, "What it found"),
    ),
}
