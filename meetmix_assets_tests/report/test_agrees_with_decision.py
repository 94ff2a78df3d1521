"""Random studies with weights, prices, a margin, a baseline and a partial vendor, whose reports fit their decisions.

Each picture's numbers are also worked out again from the meetings' scores.
"""

import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from benchmarks.paper_size import evidence_of
from meetmix_assets.api.advise import Advice
from meetmix_assets.cli.advise import print_advice, print_advice_as_json
from meetmix_assets.decision.costs import Cost
from meetmix_assets.report.answers import answers
from meetmix_assets.report.blocks import Chart, Dots, ReportTable, within
from meetmix_assets.report.comparisons import comparisons_section
from meetmix_assets.report.conclusion import conclusion
from meetmix_assets.report.curves import curve_sections
from meetmix_assets.report.opening import choice_section, reasons_section
from meetmix_assets.report.pictures import trade_offs_section
from meetmix_assets.report.questions import question_section
from meetmix_assets.report.scores import judge_section, scores_section
from meetmix_assets.study import Study, systems_of

DOMAINS, MEETINGS, SEEDS = ("council", "design", "standup"), 12, range(8)
PARTIAL = "external_skipper"
WORDS = {"higher": "better", "lower": "worse", "equivalent": "within the margin", "cannot tell": "unclear"}

each_study = pytest.mark.parametrize("seed", SEEDS)


def random_study(seed, random):
    vendors = [f"v{n}" for n in range(12 if seed % 4 == 1 else 1)]
    external = {name: {"path": name} for name in ("skipper", *vendors, "in-use")}
    # With labels, a vendor also takes part in the questions and the charts.
    external["skipper"] |= {"model": "m", "scheme": "balanced", "budget": "2M", "seed": 1} if seed % 2 else {}
    weights = dict(zip(DOMAINS, random.permutation([8, 1, 1]).tolist(), strict=True))
    grid = {"models": ["m"], "schemes": ["zero-shot", "balanced", "natural"], "budgets": ["2M"], "seeds": [1, 2]}
    return Study.model_validate(
        {
            "name": "s",
            "corpora": {domain: {"path": domain} for domain in DOMAINS},
            "models": {name: {"id": name} for name in ("m", "qwen2.5-72b")},
            "grid": [grid],
            "external": external,
            "baseline": "m_natural_2M_pruned_s1" if seed == 6 else "external_in-use",
            "decision": {"weights": "micro" if seed == 7 else weights, "margin": 0.03},
        }
    )


@cache
def evidence_for(seed):
    random = np.random.RandomState(seed)
    study, rows, truths = random_study(seed, random), [], {}
    ease = {domain: np.sort(random.normal(0, 0.08, MEETINGS)) for domain in DOMAINS}
    spread, noise = ((0.06, 0.01), (0.06, 0.01), (0.004, 0.01), (0.01, 0.06))[seed % 4]
    for key, system in systems_of(study).items():
        for metric in ("rougeLsum", "faithfulness"):
            size = spread if metric == "rougeLsum" or seed == 4 else 0
            truth = truths.setdefault((system.external or system.scheme, metric), random.normal(0.5, size, 3))
            for domain, mean in zip(DOMAINS, truth, strict=True):
                scores = mean + ease[domain] + random.normal(0, noise, MEETINGS)
                scores[: MEETINGS // 2 * (key == PARTIAL)] = np.nan  # It skips the hard half.
                rows += [(key, metric, domain, f"{n:02}", score) for n, score in enumerate(scores)]
    scores = pl.DataFrame(rows, ["system", "metric", "domain", "meeting_id", "score"], orient="row").fill_nan(None)
    costs = {key: Cost(0.5 if key == PARTIAL else random.uniform(1, 9), None, "stated") for key in systems_of(study)}
    return evidence_of(study, {"meeting_scores": scores}, costs=costs)


def question(evidence, name):
    return question_section(evidence, next(found for found in answers(evidence) if found.question == name)).blocks


@cache
def blocks_for(seed):
    evidence = evidence_for(seed)
    parts = (choice_section, reasons_section, trade_offs_section, judge_section, comparisons_section, scores_section)
    sections = [*(part(evidence) for part in parts), *(question_section(evidence, a) for a in answers(evidence))]
    return list(within(block for section in (*sections, *curve_sections(evidence)) for block in section.blocks))


def first(kind, blocks):
    return next(block for block in blocks if isinstance(block, kind))


def key_in(label):
    return label.removesuffix(" (partial)")


def gaps_by_domain(evidence, a, b, metric="rougeLsum"):
    def scores(name):
        keys = [name] if name in evidence.systems else [key for key in evidence.systems if key.startswith(f"{name}_s")]
        return np.mean([evidence.board.scores[metric][key] for key in keys], axis=0)

    return dict(zip(DOMAINS, np.nanmean((scores(a) - scores(b)).reshape(3, MEETINGS), axis=1), strict=True))


def weighted(evidence, by_domain):
    return sum(weight * by_domain[domain] for domain, weight in evidence.decision.goal.weights.items())


def test_the_studies_reach_every_verdict():
    verdicts = {evidence_for(seed).decision.verdict for seed in SEEDS}
    assert verdicts == {"clear", "equivalent", "cannot tell", "metrics disagree"}


@each_study
def test_the_first_picture_has_the_pair_metric_and_weights_of_the_verdict(seed):
    evidence = evidence_for(seed)
    decision, picture = evidence.decision, first(Dots, choice_section(evidence).blocks)
    metric = "faithfulness" if decision.verdict == "metrics disagree" else "rougeLsum"
    assert decision.rival.name in f"{decision.headline} {decision.reason}"
    assert picture.caption.startswith(
        f"{evidence.board.metrics[metric].title}: {decision.leader.name} minus {decision.rival.name}"
    )
    gaps = gaps_by_domain(evidence, decision.leader.name, decision.rival.name, metric)
    assert {row.label: row.value for row in picture.rows} == pytest.approx(gaps | {"overall": weighted(evidence, gaps)})
    assert picture.rows[0].note == ("worse" if metric == "faithfulness" else WORDS[decision.rival.gap.verdict])


@each_study
def test_the_baselines_picture_has_the_gaps_and_verdicts_of_its_sentence(seed):
    evidence = evidence_for(seed)
    result, blocks = evidence.decision.baseline, question(evidence, "baseline")
    challengers = {challenger.name: challenger for challenger in result.challengers}
    for row in first(Dots, blocks).rows:
        challenger = challengers[key_in(row.label)]
        gap = weighted(evidence, gaps_by_domain(evidence, challenger.name, result.baseline))
        assert (row.value, row.low, row.note) == (pytest.approx(gap), challenger.gap.ci_low, WORDS[challenger.verdict])
    assert blocks[0] == result.sentence


@each_study
def test_the_baselines_grid_is_about_the_system_that_its_sentence_names_first(seed):
    evidence = evidence_for(seed)
    named, grid = evidence.decision.baseline.challengers[0], first(ReportTable, question(evidence, "baseline"))
    overall = grid.cells[0][0][1]
    assert grid.caption.startswith(f"How {named.name} does")
    assert (overall.text, overall.detail[1:]) == (WORDS[named.verdict], f"{abs(named.gap.difference):.3f}")


@each_study
def test_no_table_has_an_overall_gap_to_the_baseline_at_other_weights(seed):
    [table] = (block for block in blocks_for(seed) if getattr(block, "name", "") == "baseline_rougeLsum")
    assert [title.split()[0] for title in table.header[1:]] == list(DOMAINS)


@each_study
def test_the_baselines_picture_keeps_every_winner_and_counts_the_rest(seed):
    evidence = evidence_for(seed)
    challengers, picture = evidence.decision.baseline.challengers, first(Dots, question(evidence, "baseline"))
    drawn = {key_in(row.label) for row in picture.rows}
    assert {challenger.name for challenger in challengers if challenger.verdict == "higher"} <= drawn
    assert (f"Not shown: {len(challengers) - len(drawn)} " in picture.caption) == (len(drawn) < len(challengers))


@each_study
def test_the_picture_of_costs_keeps_the_systems_of_the_answer_with_their_weighted_scores(seed):
    evidence = evidence_for(seed)
    decision = evidence.decision
    picture = [block for block in trade_offs_section(evidence).blocks if isinstance(block, Dots)][-1]
    drawn, scores = {row.label: row.value for row in picture.rows}, {c.name: c.score for c in decision.ranking}
    baseline = next(c for c in decision.ranking if evidence.study.baseline in c.systems)
    assert drawn.items() <= scores.items()
    assert {c.name for c in (decision.leader, decision.cheapest, baseline) if c} <= drawn.keys()
    assert [row.label for row in picture.rows if row.style == "best"] == [c.name for c in [decision.cheapest] if c]
    assert f"Not shown, as partial: {PARTIAL}" in picture.caption
    assert ("ranked lower" in picture.caption) == (len(drawn) < len(scores) - 1)


@each_study
def test_a_questions_picture_has_the_places_and_verdicts_of_its_sentence(seed):
    evidence = evidence_for(seed)
    blocks, is_micro = question(evidence, "rq1"), evidence.decision.goal.weighting == "micro"
    rows, gaps = first(Dots, blocks).rows, gaps_by_domain(evidence, "m_balanced_2M_pruned", "m_natural_2M_pruned")
    mean = {"overall" if is_micro else "unweighted mean": np.mean(list(gaps.values()))}
    assert {row.label: row.value for row in rows} == pytest.approx(gaps | mean)
    clauses = blocks[0].partition("balanced is ")[2].split(", but ")
    said = {
        row.label: word
        for row in rows
        for word in WORDS.values()
        for c in clauses
        if c.startswith(word) and row.label in c
    }
    assert said == {row.label: row.note for row in rows if row.note != "unclear"}


@each_study
def test_every_picture_and_table_labels_the_partial_vendor_or_leaves_it_out(seed):
    labels = []
    for block in blocks_for(seed):
        if isinstance(block, Dots):
            labels += [row.label for row in block.rows]
        elif isinstance(block, ReportTable):
            labels += [*block.header, *(row[0].text for group in block.cells for row in group)]
    assert {label for label in labels if "skipper" in label} == {f"{PARTIAL} (partial)"}
    assert [label for label in labels if "external" in label and "_m_" in label and "(partial)" not in label] == []


@pytest.mark.parametrize("seed", SEEDS[1::2])
def test_no_chart_draws_the_partial_vendor(seed):
    [vendor] = (c for c in evidence_for(seed).decision.ranking if c.is_partial)
    figures = [block.figure for block in blocks_for(seed) if isinstance(block, Chart)]
    drawn = [y for figure in figures for axes in figure.axes for line in axes.lines for y in line.get_ydata()]
    assert drawn
    assert not np.isclose(drawn, vendor.by_domain["design"], rtol=0, atol=1e-9).any()


@each_study
def test_nothing_but_the_decision_calls_two_systems_equivalent_or_says_null(seed):
    decision, texts = evidence_for(seed).decision, []
    for block in blocks_for(seed):
        texts += [block] if isinstance(block, str) else [getattr(block, "caption", "")]
        texts += [row.note for row in block.rows] if isinstance(block, Dots) else []
        texts += [c.text for g in block.cells for row in g for c in row] if isinstance(block, ReportTable) else []
    assert {text for text in texts if re.search("equivalent|NULL", text)} <= {decision.headline}


@each_study
def test_the_run_and_advise_open_with_the_baseline_and_give_the_whole_decision(seed, capsys):
    evidence = evidence_for(seed)
    decision = evidence.decision
    print_advice(Advice(**vars(decision), notes=decision.cautions), None)
    for said in (capsys.readouterr().out, "\n".join(conclusion(evidence))):
        assert said.startswith(decision.baseline.sentence)
        assert [line for line in decision.answer if line not in said] == []


@each_study
def test_the_tables_of_advise_keep_the_baseline_and_label_the_partial_vendor(seed, capsys):
    evidence = evidence_for(seed)
    print_advice(Advice(**vars(evidence.decision), notes=[]), None)
    tables = capsys.readouterr().out.partition("\n\n")[2]
    assert tables.count(evidence.study.baseline.removesuffix("_s1")) >= 2
    assert not re.search(rf"{PARTIAL}(?! \(partial\))", tables)


@each_study
def test_the_page_and_advise_say_the_most_that_the_choice_can_lose(seed, capsys):
    evidence = evidence_for(seed)
    print_advice(Advice(**vars(evidence.decision), notes=[]), None)
    card = " ".join(block for block in choice_section(evidence).blocks if isinstance(block, str))
    for said in (capsys.readouterr().out, card):
        bounds = [float(bound or 0) for bound in re.findall(r"at most (\d\.\d+)|loses nothing", said)]
        assert bounds == pytest.approx(
            [loss + 0.0005 for loss in [evidence.decision.max_loss] if loss is not None], abs=0.00051
        )


def evidence_with_a_vendor_that_is_not_quite_partial(seed):
    """`sly` skips the hardest fifth, so its means are the highest. It is really ahead only in design, on odd seeds."""
    random, rows = np.random.RandomState(seed), []
    names = ("premium", "sly", "poor")
    study = Study.model_validate(
        {
            "name": "s",
            "corpora": {domain: {"path": domain} for domain in DOMAINS},
            "external": {name: {"path": name} for name in names},
        }
    )
    for domain in DOMAINS:
        ease = np.linspace(0.2, 0.8, 15)
        for name, gap in zip(names, (0, 0.01 if seed % 2 and domain == "design" else -0.02, -0.1), strict=True):
            scores = ease + gap + random.normal(0, 0.002, 15)
            scores[: 3 * (name == "sly")] = np.nan
            rows += [(f"external_{name}", "rougeLsum", domain, f"{n:02}", score) for n, score in enumerate(scores)]
    scores = pl.DataFrame(rows, ["system", "metric", "domain", "meeting_id", "score"], orient="row").fill_nan(None)
    costs = {key: Cost(1.0 + n, None, "stated") for n, key in enumerate(systems_of(study))}
    return evidence_of(study, {"meeting_scores": scores}, costs=costs)


@pytest.mark.parametrize("seed", range(2))
def test_only_a_paired_gap_makes_a_vendor_that_lacks_meetings_the_best_in_a_domain(seed, capsys):
    evidence = evidence_with_a_vendor_that_is_not_quite_partial(seed)
    best = dict.fromkeys(DOMAINS, "external_premium") | ({"design": "external_sly"} if seed else {})
    print_advice_as_json(Advice(**vars(evidence.decision), notes=[]))
    rows = json.loads(capsys.readouterr().out)["domains"]
    assert {row["domain"]: row["best_there"] for row in rows} == best
    assert [row["cost"] for row in rows] == pytest.approx([0, 0.01 * seed, 0], abs=0.003)
    picture = first(Dots, trade_offs_section(evidence).blocks)
    assert [row.label.split()[0] for row in picture.rows if row.note] == list(best.values())


def test_a_vendor_that_lacks_meetings_has_its_count_beside_its_scores(capsys):
    evidence = evidence_with_a_vendor_that_is_not_quite_partial(1)
    pictures = [block for block in trade_offs_section(evidence).blocks if isinstance(block, Dots)]
    labels = [{row.label for row in picture.rows if "sly" in row.label} for picture in pictures]
    assert labels == [{"external_sly (36 of 45)"}] * 2
    assert all("cannot be compared" in picture.caption for picture in pictures)
    print_advice(Advice(**vars(evidence.decision), notes=[]), None)
    assert capsys.readouterr().out.count("external_sly (36 of 45)") == 3


@each_study
def test_the_cheapest_system_is_named_with_the_answer(seed):
    evidence = evidence_for(seed)
    assert (evidence.decision.on_cost in choice_section(evidence).blocks) == bool(evidence.decision.cheapest)


def test_the_first_picture_says_why_an_interval_inside_the_margin_is_unclear():
    evidence = evidence_for(2)
    gains, *others = evidence.decision.gains
    assert "number of rivals" not in first(Dots, choice_section(evidence).blocks).caption
    gains = replace(gains, overall=replace(gains.overall, ci_low=-0.01, ci_high=0.02, verdict="cannot tell"))
    analysis = replace(evidence.analysis, decision=replace(evidence.decision, gains=[gains, *others]))
    assert "number of rivals" in first(Dots, choice_section(replace(evidence, analysis=analysis)).blocks).caption
