from dataclasses import replace

import pytest

from meetmix_assets.core.turns import turns_in
from meetmix_assets.evaluation.facts import Facts, extract_facts
from meetmix_assets.evaluation.judge import Case, ChatJudge
from meetmix_assets.llm.engine import Answer
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets_tests.scripted import CUT, ScriptedEngine, listed_facts, literal_judge

TRANSCRIPT = "Chair: The roof leaks. Repairs cost 900. Work starts in May. Tea was cold. The hall shuts."
REFERENCE = "The roof leaks. Repairs cost 900. Work starts in May. The hall shuts."
MINUTES = "The roof leaks. Tea was cold. Repairs cost 500. Work starts in May. The hall shuts."
FORTY = " ".join(f"Item number {n} was passed." for n in range(40))


def facts_of(text, script=literal_judge):
    return extract_facts(ScriptedEngine(script), load_prompt("facts"), [text], 100)[0]


def case_of(minutes=MINUTES, reference=REFERENCE):
    return Case(turns_in(TRANSCRIPT), reference, facts_of(reference), minutes, facts_of(minutes))


def judge(case, script=literal_judge, facts_per_call=40):
    engine = ScriptedEngine(script)
    return {
        d: ChatJudge(engine, load_prompt, 512, facts_per_call).judge(d, [case])[0] for d in JUDGED_METRICS
    }, engine.prompts


@pytest.mark.parametrize("facts_per_call", [1, 2, 40])
def test_a_worked_example_gives_the_three_scores_of_appendix_k(facts_per_call):
    judged, _ = judge(case_of(), facts_per_call=facts_per_call)
    assert judged["completeness"].score == 3 / 4  # Of the reference's facts, the minutes lack the price.
    assert judged["faithfulness"].score == 4 / 5  # Of the minutes' facts, the transcript contradicts the price.
    assert judged["conciseness"].score == 3 / 5  # The reference records neither that price nor the tea.
    assert [fact for fact, verdict in judged["conciseness"].verdicts if not verdict] == [
        "Tea was cold.",
        "Repairs cost 500.",
    ]


def test_each_task_sees_only_its_own_material():
    _, prompts = judge(case_of())
    seen = [[text in prompt for text in (MINUTES, TRANSCRIPT, REFERENCE)] for prompt in prompts]
    assert seen == [[True, False, False], [False, True, False], [False, False, True]]


@pytest.mark.parametrize("empty", ["", " ... "])
def test_empty_minutes_are_incomplete_and_otherwise_unscored_without_a_call(empty):
    judged, prompts = judge(case_of(minutes=empty))
    assert [(j.score, j.failure) for j in judged.values()] == [(0.0, None), (None, None), (None, None)]
    assert [verdict for _, verdict in judged["completeness"].verdicts] == [False] * 4
    assert prompts == []


def test_forty_facts_cut_at_the_token_limit_are_asked_for_in_halves():
    facts = facts_of(FORTY, lambda prompt: CUT if prompt.count("Item number") > 10 else literal_judge(prompt))
    assert " ".join(facts.items) == FORTY


@pytest.mark.parametrize("bad", [CUT, {"facts": []}, {"facts": [" "]}, {"facts": ["Again."] * 500}, "No."])
def test_facts_that_keep_failing_are_a_failure_and_not_a_shorter_list(bad):
    facts = facts_of(FORTY, lambda prompt: bad if "number 39" in prompt else literal_judge(prompt))
    assert facts.items == ()
    assert facts.problem


def test_long_minutes_are_read_in_passages_that_lose_nothing():
    text, engine = " ".join([FORTY] * 10), ScriptedEngine(literal_judge)
    [facts] = extract_facts(engine, load_prompt("facts"), [text], 100)
    assert (" ".join(facts.items), len(engine.prompts)) == (text, 4)


def test_39_verdicts_for_40_facts_are_retried_smaller():
    def drops_one_of_forty(prompt):
        verdicts = literal_judge(prompt)
        return dict(list(verdicts.items())[:39])

    judged, prompts = judge(case_of(minutes=FORTY, reference=FORTY), drops_one_of_forty)
    assert [len(listed_facts(prompt)) for prompt in prompts[:3]] == [40, 20, 20]
    assert (judged["completeness"].score, len(judged["completeness"].verdicts)) == (1.0, 40)


@pytest.mark.parametrize("bad", [CUT, Answer("", 9000, 0, "overflow"), {}, {"1": "perhaps"}])
def test_a_failed_call_gives_null_and_not_zero(bad):
    def fails_on_the_price(prompt):
        return bad if "Repairs cost 900." in listed_facts(prompt).values() else literal_judge(prompt)

    judged, _ = judge(case_of(), fails_on_the_price)
    assert (judged["completeness"].score, judged["faithfulness"].score) == (None, 4 / 5)
    assert judged["completeness"].failure
    assert [verdict for _, verdict in judged["completeness"].verdicts] == [True, None, True, True]


def test_a_failed_extraction_leaves_only_its_own_scores_null():
    judged, _ = judge(replace(case_of(), minutes_facts=Facts(problem="cut")))
    assert [j.score for j in judged.values()] == [3 / 4, None, None]
    assert "cut" in judged["faithfulness"].failure
