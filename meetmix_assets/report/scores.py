"""Tables of scores by domain: the zero-shot screen, the judge's, and every system's."""

from collections.abc import Sequence

import polars as pl

from meetmix_assets.decision.analysis import SCREENING_METRICS
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.result import Decision
from meetmix_assets.report.blocks import Block, Cell, ReportSection, ReportTable, number, span
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.study.metrics import FACT_METRICS, LIKELIHOOD

_LIKELIHOOD_GUIDE = (
    "Likelihood is the mean log-probability that a system gives the tokens of the reference minutes; higher is better. "
    "It shows how well the system has learnt a domain's minutes, and not how good its own minutes are. It is "
    "comparable only between models that share a tokenizer. Models behind an API and minutes made elsewhere have none."
)


def screen_section(evidence: Evidence) -> ReportSection:
    systems = [key for key, system in evidence.systems.items() if system.scheme == "zero-shot"]
    metrics = [metric for metric in evidence.board.main_metrics if metric in SCREENING_METRICS and systems]
    tables = [_table(evidence, f"screen_{metric}", systems, metric, True) for metric in metrics]
    screen = evidence.analysis.screen
    has_macro = systems and screen and "macro" in evidence.columns_for(screen.metric)
    selection = [_selection(evidence, systems, screen)] if screen and has_macro else []
    return ReportSection("screen", "The zero-shot screen", [*selection, *tables])


def judge_section(evidence: Evidence) -> ReportSection:
    judged = {system for metric in FACT_METRICS for system in evidence.board.scores.get(metric, {})}
    judged |= {row["partition"] for row in evidence.lacking if row["asset"] == "judge_scores"}
    systems = [key for key in evidence.systems if key in judged]
    blocks: list[Block] = [
        f"The judge is {evidence.study.judge.model}. Completeness is the share of the reference's facts that the "
        "minutes capture, faithfulness the share of their own facts that the transcript supports, and conciseness the "
        "share that the reference records. A meeting on which the judge failed is left out, which lowers n. There is "
        "no macro if a domain has none left. Decisions, actions and figures are the shares of those that the "
        "minutes get right, in the meetings and domains whose references have any."
    ]
    blocks += evidence.board.judge_cautions
    if not any(evidence.systems[key].scheme == "zero-shot" for key in systems):
        blocks.append("No zero-shot system is judged. Add one to judge.systems to see it beside these.")
    blocks += [_table(evidence, f"judge_{metric}", systems, metric, True) for metric in FACT_METRICS if evidence.sizes]
    return ReportSection("judge", "The judge", blocks if systems and evidence.sizes else [])


def scores_section(evidence: Evidence) -> ReportSection:
    metrics = [metric for metric in evidence.board.scores if metric not in FACT_METRICS]
    tables = [_table(evidence, f"scores_{m}", list(evidence.systems), m, folded=True) for m in metrics]
    return ReportSection(
        "scores", "Every system's scores", [_LIKELIHOOD_GUIDE, *tables] if LIKELIHOOD in metrics else [*tables]
    )


def _selection(evidence: Evidence, systems: Sequence[str], screen: Decision) -> str:
    board, metric = evidence.board, screen.metric
    if screen.leader is None:
        return "No zero-shot system is scored yet."
    others = [candidate for candidate in screen.ranking[1:] if not candidate.is_partial]
    said = f"The screen selects {screen.leader.model}, by its macro {board.metrics[metric].label} of "
    said += number(screen.leader.score)
    if others:
        said += f". The next is {others[0].model} ({number(others[0].score)}), and the verdict is '{screen.verdict}'."
    else:
        said += ". No other model is scored zero-shot on enough meetings."
    if unscored := [system for system in systems if system not in board.scores[metric]]:
        said += f" Not scored yet: {len(unscored)} of the {len(systems)} models."
    if evidence.study.sample.screen_on_dev:
        return f"{said} These are the dev meetings, so the choice leaves the test set untouched."
    leak = (
        " Choosing on the test meetings inflates the winner's score; sample.screen_on_dev screens on the dev meetings."
    )
    return said + leak if others else said


def _table(evidence: Evidence, name: str, systems: Sequence[str], metric: str, folded: bool = False) -> ReportTable:
    systems = [system for system in systems if evidence.can_have(metric, [system])]
    data = evidence.estimates.filter(pl.col("system").is_in(systems), metric=metric)
    found = {(row["system"], row["domain"]): row for row in data.iter_rows(named=True)}
    can_be_ranked = data["system"].n_unique() > 1 and len(evidence.board.comparable(metric)) == 1
    best_score = pl.min("score") if evidence.board.metrics[metric].lower_is_better else pl.max("score")
    # Means over different numbers of meetings cannot be ranked.
    same_meetings = data.filter((pl.col("n").n_unique() == 1).over("domain"))
    best = dict(same_meetings.group_by("domain").agg(best_score).rows()) if can_be_ranked else {}
    sizes = evidence.sizes | dict.fromkeys(("macro", "micro"), sum(evidence.sizes.values()))

    def cell(system: str, domain: str) -> Cell:
        row: Row | None = found.get((system, domain))
        if row is None:
            return Cell(evidence.status_of(system, metric), style="faint")
        detail = span(row["ci_low"], row["ci_high"]) + (f" n={row['n']:,}" if row["n"] != sizes[domain] else "")
        is_best = row["score"] is not None and row["score"] == best.get(domain)
        return Cell(number(row["score"]), detail.strip(), "best" if is_best else "")

    return ReportTable(
        name,
        f"{evidence.title_of(metric)}, with 95% intervals over the test meetings. Each row is one seed.",
        ["system", *evidence.column_titles],
        [
            [
                [evidence.label(system, metric), *(cell(system, domain) for domain in evidence.columns)]
                for system in systems
            ]
        ],
        data.with_columns(is_partial=pl.col("system").is_in(evidence.analysis.partial.get(metric, []))),
        folded_as=evidence.board.metrics[metric].label if folded else "",
    )
