import polars as pl
import pytest

from benchmarks.paper_size import evidence_of, generated_tables
from meetmix_assets.decision.statistics.noise import Noise
from meetmix_assets.report.answers import answers
from meetmix_assets.report.conclusion import conclusion
from meetmix_assets.report.page import write_report
from meetmix_assets.report.scores import screen_section
from meetmix_assets.study import load_study, systems_of


@pytest.fixture(scope="module")
def paper():
    study = load_study("paper")
    return study.model_copy(update={"metrics": study.metrics.model_copy(update={"resamples": 100})})


def evidence(study, keep):
    tables = generated_tables(study, 0.5, [key for key in systems_of(study) if not keep(key)])
    tables["meeting_scores"] = tables["meeting_scores"].filter(pl.col("metric").is_in(["rougeLsum", "bertscore_f1"]))
    return evidence_of(study, tables)


def three_seeds_at_8m_and_below(key):
    return "zero-shot" in key or (key.startswith("mistral-7b") and ("_8M_pruned" in key or "_2M_pruned" in key))


def test_the_papers_findings_come_out_of_scores_like_its_own(paper):
    found = evidence(paper, three_seeds_at_8m_and_below)
    by_question = {answer.question: answer for answer in answers(found)}
    higher, lower = by_question["rq1"].sentence.split("worse in")
    assert "8M, pruned, 3 seeds" in higher
    assert all(domain in higher for domain in ("ami", "elitr", "macro"))
    assert "epm" in lower
    assert by_question["rq4"].sentence.startswith("Cannot tell yet. Left out, as not scored yet: ")
    assert "mistral-7b_example_pruned_s2" in by_question["rq4"].sentence
    assert "selects" in screen_section(found).blocks[0]


def test_with_one_seed_no_question_about_recipes_is_answered(paper):
    found = evidence(paper, lambda key: "_s42" in key or "zero-shot" in key)
    by_question = {answer.question: answer for answer in answers(found)}
    assert all(answer.is_open for answer in by_question.values())
    for question in ("rq1", "rq2", "rq3", "rq5", "zero-shot"):
        assert "needs more seeds" in by_question[question].sentence
    assert "describes the systems at hand and not their recipes" in by_question["rq1"].sentence


def test_a_question_that_the_grid_does_not_ask_is_not_shown(paper):
    found = answers(evidence(paper.model_copy(update={"grid": paper.grid[:1]}), lambda _: True))
    assert [answer.question for answer in found] == ["models"]


def test_the_conclusion_names_each_domains_better_mixture_and_the_system_to_use(paper):
    choice, training, title, rouge, *_ = conclusion(evidence(paper, three_seeds_at_8m_and_below))
    assert "zero-shot" in training
    assert title.startswith("The balanced mixture against the natural one (mistral-7b, 8M, pruned")
    balanced, natural = rouge.split("but worse in")
    assert "ami (+" in balanced
    assert "epm (\N{MINUS SIGN}" in natural
    assert "balanced" in choice


def test_the_report_runs_no_test_and_computes_no_interval(paper, tmp_path, monkeypatch):
    study = paper.model_copy(update={"baseline": "mistral-7b_zero-shot"})
    found = evidence(study, lambda key: "zero-shot" in key or ("mistral-7b_balanced" in key and "_pruned_s42" in key))
    monkeypatch.setattr(Noise, "__init__", None)  # Every p-value and interval starts from one.
    monkeypatch.setattr("meetmix_assets.report.page._write_chart", lambda *_: "")
    said = " ".join(answer.sentence for answer in write_report(found, found, tmp_path / "report.html"))
    assert "Over the whole curve, from 2M to 32M" in said
    assert "the baseline mistral-7b_zero-shot" in conclusion(found)[0]
    assert "The screen selects" in (tmp_path / "report.html").read_text()
