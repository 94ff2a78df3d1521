"""The report's sentences, against scores in which the true gaps are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.paper_size import evidence_of
from meetmix_assets.report.answers import answers
from meetmix_assets.report.blocks import Folded
from meetmix_assets.report.conclusion import conclusion
from meetmix_assets.report.minutes import minutes_section
from meetmix_assets.report.opening import choice_section, reasons_section, terms_section
from meetmix_assets.report.pictures import verdict_grid
from meetmix_assets.report.questions import question_section
from meetmix_assets.study import Study, systems_of

SIZES = {"council": 40, "design": 40, "standup": 40, "tiny": 3}
BALANCED, NATURAL = "m_balanced_2M_pruned", "m_natural_2M_pruned"


def planted(truth, metrics=("rougeLsum",), unread=(), sizes=SIZES, unreliable=None, baseline=None, **grid):
    """`truth` gives the true score of a system, metric and domain. Meetings differ much more than the gaps do."""
    grid = {
        "models": ["m"],
        "schemes": ["zero-shot", "balanced", "natural"],
        "budgets": ["2M"],
        "seeds": [1, 2, 3],
    } | grid
    models = {name: {"id": name} for name in (*grid["models"], "qwen2.5-72b")}
    corpora = {domain: {"path": domain} for domain in sizes}
    study = Study.model_validate(
        {"name": "s", "corpora": corpora, "models": models, "grid": [grid], "metrics": {"resamples": 200}}
    ).model_copy(update={"baseline": baseline})
    random = np.random.RandomState(0)
    ease = {domain: random.normal(0, 0.05, size) for domain, size in sizes.items()}
    rows = [
        (
            key,
            metric,
            domain,
            f"{n:02}",
            truth(system, metric, domain) + ease[domain][n] + random.normal(0, 0.005),
            "unread" if domain in unread and metric == "rougeLsum" else None,
        )
        for key, system in systems_of(study).items()
        for metric in metrics
        for domain, size in sizes.items()
        for n in range(size)
    ]
    schema = dict.fromkeys(("system", "metric", "domain", "meeting_id"), pl.String) | {
        "score": pl.Float64,
        "caveat": pl.String,
    }
    return evidence_of(study, {"meeting_scores": pl.DataFrame(rows, schema, orient="row")}, unreliable)


def balanced_wins_overall(system, metric, domain):
    if system.scheme == "zero-shot":
        return 0.3
    lead = {"council": -0.05, "design": 0.2, "standup": 0, "tiny": 0.1}[domain] * (system.scheme == "balanced")
    return 0.5 + (-lead if metric == "faithfulness" else lead)


def sentences(evidence):
    def said(blocks):
        return " ".join(block for block in blocks if isinstance(block, str))

    choice, reasons = choice_section(evidence).blocks, reasons_section(evidence).blocks
    return {
        "compared": said(terms_section(evidence).blocks),
        "choice": said([*choice, *reasons]),
        "gains": said(inner for block in reasons if isinstance(block, Folded) for inner in block.blocks),
    }


def answer(evidence, question):
    return next(found for found in answers(evidence) if found.question == question)


@pytest.fixture(scope="module")
def gaps():
    return planted(balanced_wins_overall, ("rougeLsum", "bertscore_f1", "faithfulness"))


def test_each_opening_sentence_states_the_planted_truth(gaps):
    said = sentences(gaps)
    assert said["compared"].startswith(
        "7 systems were scored on 123 test meetings in 4 domains (a domain is one kind of meeting): council (40), "
        "design (40), standup (40), tiny (3). The systems are: 6 fine-tuned models, trained on a mixture of the "
        "domains; 1 zero-shot model, which got no fine-tuning."
    )
    assert all(term in said["compared"] for term in ("A balanced mixture", "ROUGE-Lsum is", "Faithfulness is", "Macro"))
    assert "Likelihood" not in said["compared"]
    assert said["choice"].startswith(
        f"If all domains matter equally, the metrics disagree: {BALANCED} is first on ROUGE-Lsum, but the judge finds "
        f"it clearly less faithful than {NATURAL}"
    )
    assert f"In council, {BALANCED} is clearly worse than {NATURAL} (ROUGE-Lsum by 0.05" in said["choice"]
    runner_up, zero_shot = said["gains"].split("Against zero-shot, m_zero-shot: ")
    assert [part.partition("(")[0] for part in runner_up.split(")")] == [
        f"Against the runner-up, {NATURAL}: it is better in design ",
        ", but worse in council ",
        "; in standup, the gap is within noise; in tiny, there are too few test meetings to tell. ",
    ]
    stated = [float(part.partition(")")[0].replace("\N{MINUS SIGN}", "-")) for part in said["gains"].split("(")[1:]]
    assert stated == pytest.approx([0.2, -0.05, 0.15, 0.4, 0.2], abs=0.005)
    assert "worse" not in zero_shot
    assert "more test meetings in tiny (six is the least" in said["choice"]
    assert "one seed" not in said["choice"]
    assert gaps.decision.headline in " ".join(conclusion(gaps))


def test_the_first_picture_has_each_domains_gap_with_its_interval(gaps):
    rows = choice_section(gaps).blocks[-1].rows
    assert [(row.label, row.note) for row in rows] == [
        ("council", "worse"),
        ("design", "better"),
        ("standup", "unclear"),
        ("tiny", "too few meetings"),
    ]
    assert all(row.low < truth < row.high for row, truth in zip(rows, (-0.05, 0.2, 0), strict=False))


def test_a_question_uses_every_metric_and_says_where_they_disagree(gaps):
    assert [found.question for found in answers(gaps)] == ["rq1", "zero-shot"]
    found = answer(gaps, "rq1")
    assert (
        "disagree in design: balanced is better by ROUGE-Lsum, BERTScore F1, and natural by Faithfulness"
        in found.sentence
    )
    in_design = {row[0].text: row[2].text for row in verdict_grid(gaps, found.lead, "rq1").cells[0]}
    assert in_design == {"ROUGE-Lsum": "better", "BERTScore F1": "better", "Faithfulness": "worse"}


def test_a_judge_that_failed_its_probes_is_left_out_and_the_reason_is_given():
    unreliable = {"faithfulness": "the judge is at chance"}
    said = sentences(planted(balanced_wins_overall, ("rougeLsum", "faithfulness"), unreliable=unreliable))
    assert "disagree" not in said["choice"]
    assert "Faithfulness is UNRELIABLE: the judge is at chance. It is left out of every verdict" in said["choice"]


def test_a_study_that_has_only_likelihoods_is_answered_on_them():
    evidence = planted(balanced_wins_overall, ("likelihood",))
    assert answer(evidence, "rq1").sentence.startswith("On Likelihood")
    assert "not scored" not in sentences(evidence)["choice"]


def test_equal_systems_give_no_winner():
    said = sentences(planted(lambda *_: 0.5, schemes=["balanced", "natural"], seeds=[1]))
    assert "leads on ROUGE-Lsum, but that may be noise." in said["choice"]
    assert ": in council, design, standup, the gap is within noise;" in said["gains"]
    assert "With one seed" in said["choice"]


def test_the_budget_answer_describes_every_step_although_the_last_is_flat():
    evidence = planted(
        lambda s, *_: 0.3 + 0.15 * (s.budget_tokens > 2e6), schemes=["balanced"], budgets=["2M", "8M", "32M"]
    )
    found = answer(evidence, "rq2")
    assert not found.is_open
    first, last, whole = found.sentence.split(". ")
    assert "From 2M to 8M tokens, the larger budget is better in council (+0.1" in first
    assert last.startswith("From 8M to 32M tokens, the gap is within noise")
    assert whole.startswith("Over the whole curve, from 2M to 32M tokens, the larger budget is better in")


def test_the_whole_curve_is_a_row_of_the_contrasts():
    evidence = planted(lambda *_: 0.5, schemes=["balanced"], budgets=["2M", "8M", "32M"])
    stored = evidence.contrasts.filter("headline", question="curve", domain="macro")
    assert stored["arm_a", "arm_b"].rows() == [("m_balanced_32M_pruned", "m_balanced_2M_pruned")]


def test_the_baselines_answer_names_the_winner_and_the_domain_that_it_costs():
    evidence = planted(balanced_wins_overall, baseline=NATURAL)
    found = answer(evidence, "baseline")
    brief = question_section(evidence, found).blocks[0]
    assert brief.startswith(f"On macro ROUGE-Lsum, the baseline {NATURAL} is beaten by {BALANCED} (by 0.06")
    assert brief.endswith("but it is worse in council).")
    assert (found.sentence, found.is_open) == (f"{brief} Of 2 compared: 1 clearly worse.", False)


def test_each_bullet_of_the_second_model_answer_has_one_models_figures():
    def truth(system, _metric, _domain):
        return {"m": 0.6, "small": 0.2}[system.model] + 0.1 * (system.scheme == "balanced")

    found = answer(planted(truth, models=["m", "small"], sizes={"council": 400}), "rq5")
    assert "balanced leads in council" in found.sentence
    assert {detail.partition(": ")[0] for detail in found.details} == {"m", "small"}
    macro = [detail for detail in found.details if "Macro" in detail]
    assert [float(detail.split("natural ")[1][:5]) for detail in macro] == pytest.approx([0.6, 0.2], abs=0.01)


def test_rouge_on_a_script_that_it_cannot_read_is_no_finding():
    evidence = planted(balanced_wins_overall, unread=["design"])
    said, rq1 = sentences(evidence), answer(evidence, "rq1")
    for text in (evidence.decision.summary, said["gains"], rq1.sentence, *rq1.details, *conclusion(evidence)[:2]):
        assert "design" not in text
        assert "macro" not in text.lower()
    assert said["choice"].startswith("Over council, standup, tiny alone,")
    assert "another script in 40 of the 40 meetings in design" in said["choice"]

    nothing_readable = planted(balanced_wins_overall, unread=SIZES)
    assert "No system can be recommended" in sentences(nothing_readable)["choice"]
    assert answer(nothing_readable, "rq1").sentence.startswith("Cannot tell. References that count as")
    other_metric = planted(balanced_wins_overall, ("rougeLsum", "bertscore_f1"), unread=SIZES)
    assert other_metric.decision.headline.endswith("clearly best on BERTScore F1.")


def test_the_minutes_shown_are_the_worst_and_the_most_different(gaps):
    pair, scores = [f"{BALANCED}_s1", f"{NATURAL}_s1"], gaps.board.scores["rougeLsum"]
    minutes = pl.DataFrame(gaps.board.panel.meetings, ["domain", "meeting_id"], orient="row").join(
        pl.DataFrame({"system": pair}), how="cross"
    )
    long = minutes.with_columns(text=pl.lit("word " * 10_000))
    evidence = replace(gaps, read=lambda table, keys: long if table == "predictions" else gaps.read(table, keys))
    table = minutes_section(evidence).blocks[1]
    a, b = (scores[system][:40] for system in pair)
    shown = {
        why: sorted({int(m) for m, w in table.data["meeting_id", "why"].rows() if why in w})
        for why in ("worst", "disagree")
    }
    assert shown == {"worst": sorted(np.argsort(a + b)[:2]), "disagree": sorted(np.argsort(-abs(a - b))[:2])}
    assert table.cells[0][0][1].text.endswith("[and 38,000 more characters]")
