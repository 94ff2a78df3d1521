import json
import shutil

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from meetmix_assets import open_study
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets_tests import tiny_models
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT


@pytest.fixture
def scored(built):
    built.edit("[metrics]", "[metrics]\nlikelihood = true")
    return built


def test_turning_it_on_redoes_nothing_and_gives_transformers_own_log_probability(scored, tiny_model):
    assert scored.build() == [f"likelihood_scores/{system}" for system in (ZERO_SHOT, BALANCED)]
    [(name, transcript, summary)] = scored.sql(
        "SELECT meeting_id, transcript, summary FROM meetings WHERE split = 'test' ORDER BY tokens LIMIT 1"
    )
    tokenizer, chat = (
        AutoTokenizer.from_pretrained(tiny_model.location),
        load_prompt("summary").chat(transcript=transcript),
    )
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    reply = [*tokenizer.encode(summary, add_special_tokens=False), tokenizer.eos_token_id]
    assert len(prompt) <= 400
    model = AutoModelForCausalLM.from_pretrained(tiny_model.location)
    for system in (ZERO_SHOT, BALANCED):
        if system == BALANCED:
            model = PeftModel.from_pretrained(model, next(scored.home.glob("small/partitions/adapters/*/*/adapter")))
        loss = model(input_ids=torch.tensor([prompt + reply]), labels=torch.tensor([[-100] * len(prompt) + reply])).loss
        where = f"system = '{system}' AND meeting_id = '{name}' AND metric = 'likelihood'"
        assert scored.sql(f"SELECT score FROM meeting_scores WHERE {where}") == [
            (pytest.approx(-loss.item(), abs=1e-4),)
        ]

    scored.edit("max_new_tokens = 12", "max_new_tokens = 13")
    assert not any("likelihood" in partition for partition in scored.to_do())


def test_it_reaches_contrasts_advice_and_the_report_and_no_external_system_is_missing(scored):
    scored.add_external(lambda _: "The team met.")
    run = scored.cli("run")
    assert run.returncode == 0, run.stderr
    assert "Likelihood" in run.stdout
    assert "Not shown" not in run.stdout
    assert scored.sql("SELECT passed FROM checks WHERE name = 'every_system_scored'") == [(True,)]
    assert scored.sql(
        "SELECT arm_a, difference > 0 FROM contrasts WHERE metric = 'likelihood' AND domain = 'macro'"
    ) == [(BALANCED, True)]
    for table in ("scores_likelihood", "recipes_likelihood", "zero-shot_likelihood"):
        written = (scored.home / f"small/report/tables/{table}.tex").read_text()
        assert "missing" not in written
        assert "external" not in written

    study = open_study(scored.file, home=scored.home)
    advice = study.advise(metric="Likelihood", floors={"design": -50})
    assert [candidate.name for candidate in advice.ranking] == [BALANCED, ZERO_SHOT]
    assert "have no likelihood: external_baseline" in advice.notes[0]
    with pytest.raises(MeetMixError, match="0 or less"):
        study.advise(metric="likelihood", floors={"design": 0.4})


def test_only_models_that_share_a_tokenizer_are_ranked_together(scored, tiny_model):
    tiny_models.save_chat_model(scored.folder / "sibling", seed=1)
    stranger = shutil.copytree(tiny_model.location, scored.folder / "stranger")
    spec = json.loads((stranger / "tokenizer.json").read_text())
    spec["model"]["merges"] = spec["model"]["merges"][:200]
    (stranger / "tokenizer.json").write_text(json.dumps(spec))
    scored.append(
        '[models.sibling]\nid = "./sibling"\n[models.stranger]\nid = "./stranger"\n'
        '[models.api]\nid = "x"\nengine = "openai"\nbase_url = "http://127.0.0.1:1"\n'
        '[[grid]]\nmodels = ["sibling", "stranger", "api"]\nschemes = ["zero-shot"]'
    )
    assert len(scored.build(until="likelihood_scores")) == 4
    advice = open_study(scored.file, home=scored.home).advise(metric="likelihood")
    assert {candidate.name for candidate in advice.ranking} == {BALANCED, ZERO_SHOT, "sibling_zero-shot"}
    assert "share a tokenizer: stranger_zero-shot" in advice.notes[0]


def test_a_reference_past_the_context_is_scored_in_part_and_named(scored):
    name = scored.edit_meeting("design", "test", summary="The handle is too hot. " * 600)
    scored.build(until="likelihood_scores", only=[ZERO_SHOT])
    [(message,)] = scored.sql("SELECT message FROM checks WHERE name = 'references_fit_context' AND NOT passed")
    assert f"design/{name}" in message
    assert scored.sql("SELECT count(score) FROM meeting_scores WHERE metric = 'likelihood'") == [(4,)]
