"""The metrics decisions, actions and figures, from the judge's verdicts to the answer."""

import pytest

from meetmix_assets.assets import engines
from meetmix_assets_tests.scripted import ScriptedEngine, literal_judge
from meetmix_assets_tests.studies import read_rows, write_rows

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


def test_the_kinds_cost_no_call_and_reach_the_scores_the_answer_and_the_report(judged):
    judged.build(until="judge_scores")
    judged.engine.prompts.clear()
    assert "fact_scores/external_right" in judged.build()
    assert judged.engine.prompts == []

    macro = "SELECT metric, score, n FROM scores WHERE domain = 'macro' AND system = 'external_{}' ORDER BY 1"
    assert {("decisions", 1, 10), ("actions", 1, 10), ("figures", 1, 10)} <= set(judged.sql(macro.format("right")))
    assert {("decisions", 0, 10), ("actions", 0, 10), ("figures", 0.5, 10)} <= set(judged.sql(macro.format("wrong")))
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
