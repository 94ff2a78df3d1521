import re

import pytest

from meetmix_assets.assets import engines
from meetmix_assets_tests.scripted import CUT, ScriptedEngine, literal_judge
from meetmix_assets_tests.studies import ZERO_SHOT, read_rows, write_rows


@pytest.fixture
def scripted(built, tiny_model, monkeypatch):
    """Adds the model `scripted`, and returns a way to give it its script."""
    built.append(f'[models.scripted]\nid = "{tiny_model.location}"')
    open_engine = engines.open_engine

    def use(script):
        engine = ScriptedEngine(script)
        monkeypatch.setattr(
            engines,
            "open_engine",
            lambda job, name, *rest: engine if name == "scripted" else open_engine(job, name, *rest),
        )
        return engine

    return use


@pytest.fixture
def judged(built):
    """Every test meeting is the same worked example."""
    for domain in ("design", "standup"):
        rows = read_rows(built.folder / f"{domain}.jsonl")
        for row in rows:
            if row["split"] == "test":
                row["source"] = f"Chair: It is {row['id']}. It rains. Tea is cold. We stop."
                row["summary"] = f"It is {row['id']}. It rains. We stop."
        write_rows(built.folder / f"{domain}.jsonl", rows)
    built.add_external(lambda _: "It rains. Tea is cold. We stop. It snows. Cake is free.")
    built.append('[judge]\neven_if_unreliable = true\nmodel = "scripted"\nsystems = ["external_*"]')
    return built


def test_sql_goes_from_a_score_down_to_its_facts(judged, scripted):
    scripted(literal_judge)
    judged.build()
    macro = dict(judged.sql("SELECT metric, score FROM scores WHERE domain = 'macro' AND metric LIKE '%ness'"))
    assert macro == pytest.approx({"completeness": 2 / 3, "faithfulness": 3 / 5, "conciseness": 2 / 5})
    assert judged.sql(
        "SELECT DISTINCT fact FROM fact_verdicts WHERE dimension = 'faithfulness' AND NOT verdict ORDER BY 1"
    ) == [("Cake is free.",), ("It snows.",)]
    assert judged.sql(
        "SELECT count(*) FROM fact_verdicts JOIN reference_facts USING (domain, meeting_id, fact_id, fact) "
        "WHERE dimension = 'completeness'"
    ) == [(4 * 3,)]


def test_changing_a_judge_prompt_redoes_that_judging_alone(judged, scripted):
    engine = scripted(literal_judge)
    judged.build()
    (judged.folder / "strict.txt").write_text("Be strict. {transcript}\nFacts:\n{facts}")
    judged.append('[prompts]\nfaithfulness = "strict.txt"')
    assert list(judged.to_do()) == ["judge_scores/external_baseline", "fact_scores/external_baseline"]
    assert judged.to_do()["judge_scores/external_baseline"] == ("outdated", "faithfulness prompt changed")
    assert judged.sql("SELECT DISTINCT metric LIKE 'rouge%', status FROM scores ORDER BY 1") == [
        (False, "outdated"),
        (True, "current"),
    ]
    judged.build(until="judge_probes")
    engine.prompts.clear()
    assert judged.build() == ["judge_scores/external_baseline", "fact_scores/external_baseline"]
    assert [prompt.startswith("Be strict.") for prompt in engine.prompts] == [True] * 4


def test_failed_calls_are_null_counted_and_shown_by_checks(judged, scripted):
    scripted(lambda prompt: CUT if prompt.startswith("List") and "design-06" in prompt else literal_judge(prompt))
    judged.build()
    failed = dict(judged.sql("SELECT asset, message FROM checks WHERE name = 'no_failed_calls' AND NOT passed"))
    assert "design-06 (the answer was cut at the token limit)" in failed["reference_facts"]
    assert "1 of 12 scores are missing" in failed["judge_scores"]
    assert judged.sql("SELECT n, round(score, 3) FROM scores WHERE metric = 'completeness' AND domain = 'design'") == [
        (1, 0.667)
    ]
    assert "(n=1) 0.6667" in judged.cli("run").stdout


def test_the_judge_sees_the_transcript_as_the_summariser_saw_it(built, scripted):
    engine = scripted(literal_judge)
    built.edit_meeting("design", "test", source="Chair: HEAD. " + "We talk and talk. " * 200 + "TAIL.")
    built.append(f'[judge]\neven_if_unreliable = true\nmodel = "scripted"\nsystems = ["{ZERO_SHOT}"]')
    built.build(until="judge_probes")
    engine.prompts.clear()
    built.build()
    [prompt] = [prompt for prompt in engine.prompts if "HEAD" in prompt]
    assert "TAIL" not in prompt


def test_the_guards_overrides_and_distrusted_chunks_are_counted(built, scripted):
    def prunes(prompt):
        numbers = [int(number) for number in re.findall(r"^\[(\d+)\] ", prompt, re.MULTILINE)]
        return {"delete": [1, 2] if "MARKED" in prompt else numbers}

    scripted(prunes)
    built.edit('method = "lexicon"', 'method = "llm"\nmodel = "scripted"')
    built.edit_meeting("design", "train", source="A: MARKED.\nB: It costs 12.\nA: So.\nB: Well.")
    built.build(until="pruned_transcripts")
    assert built.sql(
        "SELECT lines_deleted, guard_saved, chunks, chunks_distrusted FROM pruning_statistics WHERE domain = 'design'"
    ) == [(1, 1, 5, 4)]
    assert built.sql("SELECT count(*) FROM checks WHERE name = 'pruner_answers_used' AND NOT passed") == [(2,)]


@pytest.mark.services
def test_a_real_small_model_prunes_and_judges_a_real_meeting(study, smollm2, corpora_folder, monkeypatch):
    monkeypatch.setenv("MEETMIX_CORPORA", str(corpora_folder))
    study.file.write_text('extends = "demo"\n[corpora.mb]')
    study.build(until="corpora")
    [(transcript, summary)] = study.sql("SELECT transcript, summary FROM meetings ORDER BY tokens, meeting_id LIMIT 1")
    rows = [{"id": split, "split": split, "source": transcript, "summary": summary} for split in ("train", "test")]
    write_rows(study.folder / "item.jsonl", rows)
    write_rows(study.folder / "own.jsonl", [{"domain": "item", "meeting_id": "test", "text": summary}])
    study.file.write_text(
        'extends = "demo"\n[corpora.item]\npath = "item.jsonl"\n[external.own]\npath = "own.jsonl"\n'
        '[pruning]\nmethod = "llm"\nmodel = "smollm2-135m"\n[metrics]\nbertscore_model = ""\n'
        '[judge]\nmodel = "smollm2-135m"\nsystems = ["*"]\nmax_new_tokens = 64\neven_if_unreliable = true'
    )
    study.build()
    assert study.sql("SELECT chunks > 0, chunks_failed FROM pruning_statistics") == [(True, 0)]
    scored = study.sql("SELECT score IS NULL = (caveat IS NOT NULL) FROM meeting_scores WHERE metric NOT LIKE 'rouge%'")
    assert scored == [(True,)] * 6


def test_a_new_domain_or_meeting_is_all_that_is_pruned_or_read_for_facts(judged, scripted):
    engine = scripted(lambda prompt: {"delete": []} if prompt.startswith("Below is part") else literal_judge(prompt))
    judged.edit('method = "lexicon"', 'method = "llm"\nmodel = "scripted"')
    for asset in ("pruned_transcripts", "reference_facts"):
        judged.build(until=asset)
    new = [
        {"id": split, "split": split, "source": f"A: NEW {split}.\nB: So.", "summary": "NEW."}
        for split in ("train", "test")
    ]
    write_rows(
        judged.folder / "design.jsonl",
        [*read_rows(judged.folder / "design.jsonl"), new[0] | {"source": "A: NEW.\nB: Ah."}],
    )
    write_rows(judged.folder / "extra.jsonl", new)
    judged.append('[corpora.extra]\npath = "extra.jsonl"')
    judged.build(until="judge_probes")
    engine.prompts.clear()
    for asset in ("pruned_transcripts", "reference_facts"):
        judged.build(until=asset)
    assert ["NEW" in prompt for prompt in engine.prompts] == [True] * 3
