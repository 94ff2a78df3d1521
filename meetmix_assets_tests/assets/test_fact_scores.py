"""The metrics decisions, actions and figures, from the judge's verdicts to the answer."""

import pytest

from meetmix_assets.assets import engines
from meetmix_assets_tests.scripted import ScriptedEngine, listed_facts, literal_judge
from meetmix_assets_tests.studies import read_rows, write_rows

pytestmark = pytest.mark.services

RIGHT = "The board approved the purchase of van {n}. Ana will order the winter tyres. The old van has 7 dents."
WRONG = "The board rejected the purchase of van {n}. Bo will order the winter tyres. The old van has 9 dents."


@pytest.fixture
def judged(study, monkeypatch):
    """The references of `design` have every kind of fact, and those of `standup` have none."""
    for domain, summary in (("design", RIGHT), ("standup", "Tea was served. It rained.")):
        rows = [row for row in read_rows(study.folder / f"{domain}.jsonl") if row["split"] != "test"]
        tests = [
            {"id": f"{n}", "split": "test", "source": f"Chair: {domain} {n}.", "summary": summary.format(n=n)}
            for n in range(10, 20)
        ]
        write_rows(study.folder / f"{domain}.jsonl", rows + tests)
    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    study.add_external(lambda row: RIGHT.format(n=row["id"]), "right")
    study.add_external(lambda row: WRONG.format(n=row["id"]), "wrong")
    study.append(
        '[judge]\neven_if_unreliable = true\nmodel = "tiny"\nsystems = ["*"]\n[decision]\nmetric = "decisions"'
    )
    study.engine = ScriptedEngine(literal_judge)
    monkeypatch.setattr(engines, "open_engine", lambda *_: study.engine)
    return study


def test_each_references_kinds_are_asked_for_once_however_many_systems_are_judged(judged):
    judged.build()
    asked = [prompt for prompt in judged.engine.prompts if "What kind" in prompt and RIGHT.format(n=10) in prompt]
    assert len(asked) == 1
    kinds = "SELECT kind, has_figure FROM fact_kinds WHERE domain = 'design' AND meeting_id = '10' ORDER BY fact_id"
    assert judged.sql(kinds) == [("decision", True), ("action", False), ("other", True)]


def failing_at(words):
    return lambda prompt: "no JSON" if words in prompt and "van 10" in prompt else literal_judge(prompt)


def test_a_reference_without_kinds_has_no_scores_and_fails_a_check(judged):
    judged.engine = ScriptedEngine(failing_at("What kind is each fact"))
    judged.build()
    where = "metric IN ('decisions', 'actions', 'figures') AND domain = 'design' AND meeting_id = '10'"
    found = judged.sql(f"SELECT DISTINCT score, caveat FROM meeting_scores WHERE {where}")
    assert found == [(None, "a call to the judge failed")]
    assert judged.sql("SELECT partition FROM checks WHERE asset = 'fact_kinds' AND NOT passed") == [("design",)]


def test_a_failed_call_about_contradictions_costs_no_score(judged):
    judged.engine = ScriptedEngine(failing_at("contradict each fact"))
    judged.build()
    where = "system = 'external_wrong' AND domain = 'design' AND meeting_id = '10'"
    assert judged.sql(f"SELECT DISTINCT outcome FROM fact_outcomes WHERE {where}") == [(None,)]
    assert judged.sql(f"SELECT score FROM meeting_scores WHERE {where} AND metric = 'actions'") == [(0,)]


def test_the_judges_yes_stands_whatever_the_words(judged):
    def lenient(prompt):
        agrees = "Do the minutes above contain" in prompt
        return dict.fromkeys(listed_facts(prompt), "yes") if agrees else literal_judge(prompt)

    judged.engine = ScriptedEngine(lenient)
    judged.build()
    assert judged.sql("SELECT DISTINCT outcome FROM fact_outcomes") == [("recorded",)]


def test_a_new_prompt_for_kinds_keeps_the_verdicts(judged):
    judged.build()
    (judged.folder / "kinds.txt").write_text("{reference}\nWhat kind is each fact?\nFacts:\n{facts}")
    judged.append('[prompts]\nkinds = "kinds.txt"')
    assert {name.partition("/")[0] for name in judged.to_do()} == {"fact_kinds", "fact_scores"}


def test_the_kinds_reach_the_scores_the_answer_and_the_report(judged):
    judged.build()
    macro = "SELECT metric, score, n FROM scores WHERE domain = 'macro' AND system = 'external_{}' ORDER BY 1"
    assert {("decisions", 1, 10), ("actions", 1, 10), ("figures", 1, 10)} <= set(judged.sql(macro.format("right")))
    assert {("decisions", 0, 10), ("actions", 0, 10), ("figures", 0, 10)} <= set(judged.sql(macro.format("wrong")))
    assert judged.sql("FROM checks WHERE asset = 'fact_scores' AND NOT passed") == []

    advice = judged.cli("advise").stdout
    assert "use external_right: it is clearly best on Decisions" in advice
    assert "Left out, as their references have no decisions: standup." in advice
    assert "usable score on only" not in advice
    assert "same owner and deadline" in judged.open().report().read_text()

    listed = judged.open().sql("contradicted_facts").filter(meeting_id="10")
    assert listed["system", "kind", "passage"].rows() == [
        ("external_wrong", "decision", "The board rejected the purchase of van 10."),
        ("external_wrong", "action", "Bo will order the winter tyres."),
        ("external_wrong", "other", "The old van has 9 dents."),
    ]


def test_a_meeting_without_minutes_is_not_taken_for_one_without_decisions(judged):
    rows = read_rows(judged.folder / "wrong.jsonl")
    write_rows(judged.folder / "wrong.jsonl", [row for row in rows if row["domain"] != "design"])
    judged.build()
    where = "system = 'external_wrong' AND metric = 'decisions'"
    assert judged.sql(f"SELECT DISTINCT domain, caveat FROM meeting_scores WHERE {where} ORDER BY 1") == [
        ("design", "the system has no minutes for this meeting"),
        ("standup", "the reference has no fact of this kind"),
    ]
