"""`meetmix rehearse` finds in minutes what a run would find after hours."""

import json

import pytest

from meetmix_assets import open_study
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.rehearsal.small_study import SmallStudies
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import completion, serve_api, serve_script
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows

pytestmark = pytest.mark.services

JUDGING = ("reference_facts", "fact_kinds", "judge_scores", "fact_scores")


def problems(study):
    results = open_study(study.file, study.home).rehearse()
    return {(model, task): problem for model, task, problem in results["model", "task", "problem"].rows()}


def serve_pruner_and_judge(study, address):
    study.edit('method = "lexicon"', 'method = "llm"\nmodel = "api"')
    study.append(
        f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"\n[judge]\nmodel = "api"\nsystems = ["*"]'
    )


def bases(study):
    costs = Estimator(study.workspace, Sizes(study.workspace), None).remaining(select_partitions(study.workspace))
    return {cost.asset: cost.basis.split()[0] for cost in costs}


def respond(body, _headers):
    prompt, schema = body["messages"][0]["content"], body["response_format"]["json_schema"]["schema"]
    return completion(json.dumps({"delete": []} if "delete" in schema["properties"] else literal_judge(prompt)))


def test_a_rehearsal_builds_every_step_that_uses_a_model(study):
    study.edit("resamples = 200", "resamples = 200\nlikelihood = true")
    with serve_api(respond) as address:
        serve_pruner_and_judge(study, address)
        result = study.cli("rehearse", "--json")
    assert result.returncode == 0, result.stderr
    trials = {trial["task"]: trial for trial in json.loads(result.stdout)}
    assert list(trials) == ["pruned_transcripts", "adapters", "predictions", "likelihood_scores", *JUDGING]
    assert trials["predictions"]["tried"] == trials["adapters"]["tried"]
    assert min(trials["adapters"]["peak_gb"], trials["adapters"]["tokens_per_second"]) > 0


def test_a_rehearsal_keeps_nothing_but_its_speeds(study):
    before = study.to_do()
    study.open().rehearse()
    assert study.to_do() == before
    kept = {file.parent.name for file in study.workspace.folder.root.rglob("*") if file.is_file()}
    assert kept <= {"small", "locks", "speeds"}
    assert not study.workspace.folder.pins.exists()


def test_the_plan_uses_a_rehearsed_speed_until_its_settings_change(study):
    study.open().rehearse()
    assert [bases(study)[asset] for asset in ("adapters", "predictions")] == ["rehearsed"] * 2
    study.edit("r = 4", "r = 8")
    assert [bases(study)[asset] for asset in ("adapters", "predictions")] == ["assumed,", "rehearsed"]


def test_a_rehearsal_of_some_systems_calls_no_other_model(study):
    with serve_script(lambda _: "They met.") as (address, requests):
        study.add_served(address)
        assert study.open().rehearse(only=ZERO_SHOT)["model", "task"].rows() == [("tiny", "predictions")]
    assert not [request for request in requests if "Manager" in json.dumps(request)]


def test_a_study_with_only_test_meetings_is_rehearsed(study):
    study.edit('.jsonl"', '.jsonl"\ntest_only = true')
    study.edit('["zero-shot", "balanced"]', '["zero-shot"]')
    study.edit('[pruning]\nmethod = "lexicon"', "")
    for domain in ("design", "standup"):
        file = study.folder / f"{domain}.jsonl"
        write_rows(file, [row for row in read_rows(file) if row["split"] == "test"])
    assert problems(study) == {("tiny", "predictions"): None}


def test_a_frozen_system_is_rehearsed_with_its_adapter(built):
    built.open().export(BALANCED, built.folder / "served")
    built.append('[frozen.live]\npath = "served"')
    assert built.open().rehearse(only="frozen_live")["tried", "problem"].rows() == [("frozen_live", None)]


def test_the_model_of_a_searchs_pilots_is_trained_too(study):
    study.edit('"balanced"', '"found"')
    study.append('[models.proxy]\nlike = "tiny"\n[schemes.found]\nkind = "search"\nmodel = "proxy"')
    assert problems(study) == dict.fromkeys([("proxy", "adapters"), ("tiny", "adapters"), ("tiny", "predictions")])


def test_a_model_that_writes_the_training_minutes_is_tried(study):
    study.edit_meeting("design", "train", summary="")
    study.edit('path = "design.jsonl"', 'path = "design.jsonl"\nminutes_from = "api"')
    with serve_script(lambda _: "They met.") as (address, requests):
        study.append(f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"')
        assert problems(study)["api", "written_minutes"] is None
    assert any("kettle handle" in json.dumps(request) for request in requests)


def test_every_fault_is_reported_with_its_cure_in_one_rehearsal(study):
    study.edit('models = ["tiny"]', 'models = ["tiny", "misnamed", "huge", "short"]')
    study.append('[models.misnamed]\nlike = "tiny"\ntraining = { target_modules = ["q_prj"] }')
    study.append('[models.huge]\nlike = "tiny"\ntraining = { r = 1_000_000_000_000 }')
    study.append('[models.short]\nlike = "tiny"\ngeneration = { window = 4000 }')
    with serve_api(lambda *_: (400, {"error": {"message": "response_format is not supported"}}, {})) as address:
        serve_pruner_and_judge(study, address)
        found = problems(study)
        result = study.cli("rehearse", "--only", "misnamed_b*")
    assert (found["tiny", "adapters"], found["tiny", "predictions"], found["huge", "predictions"]) == (None, None, None)
    assert "no module named 'q_prj'. Choose from down_proj" in found["misnamed", "adapters"]
    assert "Memory ran out. Lower" in found["huge", "adapters"]
    assert "is 2,048 tokens, under models.short.generation.window" in found["short", "predictions"]
    assert all("can follow a JSON schema" in found["api", task] for task in ("pruned_transcripts", *JUDGING))
    assert (result.returncode, "FAILED" in result.stdout, "Traceback" in result.stderr) == (2, True, False)


def test_a_servers_short_context_is_found(study):
    with serve_api(lambda *_: (400, {"error": {"code": "context_length_exceeded", "message": ""}}, {})) as address:
        serve_pruner_and_judge(study, address)
        study.edit('["tiny"]\nschemes = ["zero-shot", "balanced"]', '["api"]\nschemes = ["zero-shot"]')
        found = problems(study)
    assert "Start its server with a longer context" in found["api", "predictions"]
    assert "give its server a longer context" in found["api", "reference_facts"]


def test_a_corpus_that_is_not_downloaded_is_rehearsed_with_meetings_that_fill_the_window(study):
    study.append("[corpora.ami]")
    small = SmallStudies(study.workspace, study.partitions()).hardest()
    lengths = Sizes(small).examples("ami", "train", "unpruned").values()
    assert max(example["tokens"] for example in lengths) == 400
    assert set(problems(study).values()) == {None}
