import polars as pl
import pytest

from benchmarks.paper_size import evidence_of, generated_tables
from meetmix_assets.reporting.answers import answers
from meetmix_assets.reporting.conclusion import conclusion
from meetmix_assets.reporting.scores import screen_section
from meetmix_assets.study import load_study, systems_of


@pytest.fixture(scope="module")
def paper():
    study = load_study("paper")
    return study.model_copy(update={"metrics": study.metrics.model_copy(update={"resamples": 100})})


def evidence(study, keep):
    tables = generated_tables(study, 0.5, [key for key in systems_of(study) if not keep(key)])
    tables["meeting_scores"] = tables["meeting_scores"].filter(pl.col("metric").is_in(["rougeLsum", "bertscore_f1"]))
    return evidence_of(study, tables)


def test_the_papers_findings_come_out_of_scores_like_its_own(paper):
    found = evidence(paper, lambda key: "_s42" in key or "zero-shot" in key)
    by_question = {answer.question: answer for answer in answers(found)}
    rq1 = by_question["rq1"]
    higher, lower = rq1.sentence.split("lower in")
    assert "32M, pruned, 1 of 3 seeds" in higher
    assert all(domain in higher for domain in ("ami", "elitr", "macro"))
    assert all(domain in lower for domain in ("mb", "micro"))
    assert any("With one seed" in detail for detail in rq1.details)
    assert "natural leads in epm, mb" in by_question["rq5"].sentence
    assert by_question["rq4"].sentence.startswith("Cannot tell yet. Not scored yet: mistral-7b_example")
    assert "selects" in screen_section(found).blocks[0]


def test_a_question_that_the_grid_does_not_ask_is_not_shown(paper):
    found = answers(evidence(paper.model_copy(update={"grid": paper.grid[:1]}), lambda _: True))
    assert [answer.question for answer in found] == ["models"]


def test_the_conclusion_names_each_domains_better_mixture_and_the_system_to_use(paper):
    training, title, rouge, choice, *_ = conclusion(evidence(paper, lambda key: "_s42" in key or "zero-shot" in key))
    assert "zero-shot" in training
    assert title.startswith("The balanced mixture against the natural one (mistral-7b, 32M, pruned")
    balanced, natural = rouge.split("natural is better in")
    assert "ami (by" in balanced
    assert "mb (by" in natural
    assert "balanced" in choice
