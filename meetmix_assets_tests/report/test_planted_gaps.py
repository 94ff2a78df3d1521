"""The report's sentences, against scores in which the true gaps are known."""

from dataclasses import replace
from unittest.mock import ANY

import numpy as np
import polars as pl
import pytest

from benchmarks.paper_size import evidence_of, frame
from meetmix_assets.report.answers import answers
from meetmix_assets.report.blocks import Caution, Folded
from meetmix_assets.report.conclusion import conclusion
from meetmix_assets.report.minutes import minutes_section
from meetmix_assets.report.opening import choice_section, reasons_section, terms_section, what_was_compared
from meetmix_assets.report.questions import question_section
from meetmix_assets.report.specimen import specimen_section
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
    assert "council (40), design (40), standup (40), tiny (3)" in said["compared"]
    assert all(term in said["compared"] for term in ("ROUGE-Lsum is", "Faithfulness is", "Macro"))
    assert "Likelihood" not in said["compared"]
    assert said["choice"].startswith(
        f"If all domains matter equally, the metrics disagree: {BALANCED} is first on ROUGE-Lsum, but the judge finds "
        f"it clearly less faithful than {NATURAL}"
    )
    assert f"In council, {BALANCED} is clearly worse than {NATURAL} (ROUGE-Lsum by 0.05" in said["choice"]
    runner_up, zero_shot = said["gains"].split("On ROUGE-Lsum against the untrained model, m_zero-shot: ")
    assert [part.partition("(")[0] for part in runner_up.split(")")] == [
        f"On Faithfulness against the runner-up, {NATURAL}: it is better in council ",
        ", but worse overall ",
        " and in design ",
        "; in standup, the gap is within noise; in tiny, there are too few test meetings to tell. ",
    ]
    stated = [float(part.partition(")")[0].replace("\N{MINUS SIGN}", "-")) for part in said["gains"].split("(")[1:]]
    assert stated == pytest.approx([0.05, -0.0625, -0.2, 0.2625, 0.15, 0.4, 0.2], abs=0.005)
    assert "worse" not in zero_shot
    assert "more test meetings in tiny (six is the least" in said["choice"]
    assert "one seed" not in said["choice"]
    assert gaps.decision.headline in " ".join(conclusion(gaps))


def test_the_first_sentence_says_what_was_compared_and_defines_its_terms(gaps):
    assert what_was_compared(gaps) == (
        "This study fine-tuned m on the mixtures balanced (equal tokens from each domain) and natural (tokens by the "
        "domains' sizes), without filler lines (pruned), with 3 seeds (a seed is one random run of training), and "
        "compared the results with 1 untrained model (zero-shot) on 123 test meetings from 4 domains (kinds of "
        "meeting)."
    )


def test_the_first_picture_has_each_domains_gap_with_its_interval():
    rows = choice_section(planted(balanced_wins_overall)).blocks[-1].rows
    assert [(row.label, row.note) for row in rows] == [
        ("overall", "better"),
        ("council", "worse"),
        ("design", "better"),
        ("standup", "unclear"),
        ("tiny", "too few meetings"),
    ]
    assert all(row.low < truth < row.high for row, truth in zip(rows, (0.0625, -0.05, 0.2, 0), strict=False))


def test_a_question_uses_every_metric_and_says_where_they_disagree(gaps):
    assert [found.question for found in answers(gaps)] == ["rq1", "zero-shot"]
    found = answer(gaps, "rq1")
    assert (
        "disagree in design: balanced is better by ROUGE-Lsum, BERTScore F1, and natural by Faithfulness"
        in found.sentence
    )
    in_design = {row[0].text: row[3].text for row in question_section(gaps, found).blocks[2].cells[0]}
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
    assert (
        "worse than any other on ROUGE-Lsum. That holds with 95% confidence, although its lead may be" in said["choice"]
    )
    assert ": overall and in council, design, standup, the gap is within noise;" in said["gains"]
    assert "With one seed" in said["choice"]


def test_the_budget_answer_describes_every_step_although_the_last_is_flat():
    evidence = planted(
        lambda s, *_: 0.3 + 0.15 * (s.budget_tokens > 2e6), schemes=["balanced"], budgets=["2M", "8M", "32M"]
    )
    found = answer(evidence, "rq2")
    assert not found.is_open
    first, last, whole = found.sentence.split(". ")
    assert "From 2M to 8M tokens, the larger budget is better overall (+0.1" in first
    assert last.startswith("From 8M to 32M tokens, overall, the gap is within noise")
    assert whole.startswith("Over the whole curve, from 2M to 32M tokens, the larger budget is better overall")


def test_the_whole_curve_is_a_row_of_the_contrasts():
    evidence = planted(lambda *_: 0.5, schemes=["balanced"], budgets=["2M", "8M", "32M"])
    stored = evidence.contrasts.filter("headline", question="curve", domain="macro")
    assert stored["arm_a", "arm_b"].rows() == [("m_balanced_32M_pruned", "m_balanced_2M_pruned")]


def test_the_baselines_answer_names_the_winner_and_the_domain_that_it_costs():
    evidence = planted(balanced_wins_overall, baseline=NATURAL)
    found = answer(evidence, "baseline")
    assert f"against the baseline {NATURAL}: {BALANCED} is clearly better (+0.06" in found.sentence
    assert "but it is worse in council" in found.sentence
    assert not found.is_open


def with_tables(evidence, **tables):
    def read(table, keys):
        if table not in tables:
            return evidence.read(table, keys)
        rows = frame(table, tables[table])
        return rows.filter(pl.col("system").is_in(list(keys))) if "system" in rows.columns else rows

    return replace(evidence, read=read)


def minutes_of(evidence, **columns):
    meetings = [{"domain": domain, "meeting_id": name} for domain, name in evidence.board.panel.meetings]
    return [
        {"system": key, "text": "We met.", **meeting, **columns} for key in evidence.systems for meeting in meetings
    ]


def cautions(blocks):
    return [block.text for block in blocks if isinstance(block, Caution)]


def test_minutes_that_were_cut_off_are_named_beside_the_verdict_that_they_weaken(gaps):
    minutes = [row | {"finish_reason": "length" if "zero" in row["system"] else "stop"} for row in minutes_of(gaps)]
    evidence = with_tables(gaps, predictions=minutes)
    [said] = cautions(question_section(evidence, answer(evidence, "zero-shot")).blocks)
    assert said.startswith("All 123 minutes of m_zero-shot were cut off")
    assert cautions(question_section(evidence, answer(evidence, "rq1")).blocks) == []
    assert conclusion(evidence)[1:3] == [ANY, f"  {said}"]


def test_a_failed_check_of_the_severity_error_stands_beside_the_answer(gaps):
    failed = {"partition": f"adapters/{BALANCED}_s2", "check": "dev_loss_fell", "severity": "error"}
    [said] = cautions(choice_section(replace(gaps, failed_checks=[failed])).blocks)
    assert said.startswith(f"For {BALANCED}, a check of the severity error failed: dev_loss_fell.")


@pytest.fixture(scope="module")
def reversing(gaps):
    """One seed of the leader reverses two decisions, in its best meeting. One of them has a figure."""
    best = f"{gaps.board.scores['rougeLsum'][f'{BALANCED}_s2'][:40].argmax():02}"
    wrong = {"system": f"{BALANCED}_s2", "domain": "council", "meeting_id": best, "outcome": "contradicted"}
    wrong |= {"fact": "The bid was refused.", "passage": "We met."}
    outcomes = [wrong | {"kind": kind, "fact_id": n} for n, kind in enumerate(("decision", "decision", "figure"))]
    outcomes.append(wrong | {"domain": "design", "outcome": "recorded"})
    references = [row | {"text": "The reference."} for row in minutes_of(gaps)[:123]]
    references = [{column: row[column] for column in ("domain", "meeting_id", "text")} for row in references]
    return with_tables(gaps, predictions=minutes_of(gaps), fact_outcomes=outcomes, reference_minutes=references), best


def test_the_leaders_contradictions_are_counted_beside_the_answer(reversing):
    said = (
        f"The judge finds that {BALANCED} contradicts 2 facts of the reference minutes, including 2 decisions, in 1 of "
        "the 2 minutes that it read."
    )
    assert cautions(choice_section(reversing[0]).blocks) == [said]
    assert said in conclusion(reversing[0])


def test_a_meeting_with_contradictions_comes_first_among_the_worst_whatever_its_score(reversing):
    evidence, meeting_id = reversing
    reference, leader, _ = minutes_section(evidence).blocks[1].cells[0][0]
    assert reference.detail.startswith(f"{meeting_id}: 2 contradicted facts")
    assert "The reference has: The bid was refused." in leader.detail


def test_the_typical_meeting_shows_its_reference(reversing):
    assert specimen_section(reversing[0]).blocks[1].cells[0][0][0].text == "The reference."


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
