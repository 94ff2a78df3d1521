"""`meetmix rehearse` finds in minutes what a run would find after hours."""

import json
from types import SimpleNamespace

import pytest

from meetmix_assets import open_study
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.rehearsal import measuring
from meetmix_assets.engine.forecast.rehearsal.training import time_steps
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import completion, serve_api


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


def test_a_rehearsal_stores_no_result_and_its_speeds_reach_the_plan(study):
    def respond(body, _headers):
        prompt, schema = body["messages"][0]["content"], body["response_format"]["json_schema"]["schema"]
        return completion(json.dumps({"delete": []} if "delete" in schema["properties"] else literal_judge(prompt)))

    study.edit("resamples = 200", "resamples = 200\nlikelihood = true")
    with serve_api(respond) as address:
        serve_pruner_and_judge(study, address)
        before = study.to_do()
        result = study.cli("rehearse", "--json")
    assert result.returncode == 0, result.stderr
    trials = {trial["task"]: trial for trial in json.loads(result.stdout)}
    assert list(trials) == ["pruning", "training", "minutes", "likelihood", "judging"]
    assert "with the adapter reloaded" in trials["minutes"]["tried"]
    assert min(trials["training"]["peak_gb"], trials["training"]["tokens_per_second"]) > 0
    assert study.to_do() == before
    kept = {file.parent.name for file in study.workspace.folder.root.rglob("*") if file.is_file()}
    assert kept <= {"small", "locks", "speeds"}
    assert not study.workspace.folder.pins.exists()

    assert [bases(study)[asset] for asset in ("adapters", "predictions")] == ["rehearsed"] * 2
    study.edit("r = 4", "r = 8")
    assert [bases(study)[asset] for asset in ("adapters", "predictions")] == ["assumed,", "rehearsed"]


def test_every_fault_is_reported_with_its_cure_in_one_rehearsal(study):
    study.edit('models = ["tiny"]', 'models = ["tiny", "misnamed", "huge", "short"]')
    study.append('[models.misnamed]\nlike = "tiny"\ntraining = { target_modules = ["q_prj"] }')
    study.append('[models.huge]\nlike = "tiny"\ntraining = { r = 1_000_000_000_000 }')
    study.append('[models.short]\nlike = "tiny"\ngeneration = { window = 4000 }')
    with serve_api(lambda *_: (400, {"error": {"message": "response_format is not supported"}}, {})) as address:
        serve_pruner_and_judge(study, address)
        found = problems(study)
        result = study.cli("rehearse", "--only", "misnamed_b*")
    assert (found["tiny", "training"], found["tiny", "minutes"], found["huge", "minutes"]) == (None, None, None)
    assert "no module named 'q_prj'. Choose from down_proj" in found["misnamed", "training"]
    assert "Memory ran out. Lower" in found["huge", "training"]
    assert "is 2,048 tokens, under models.short.generation.window" in found["short", "minutes"]
    assert all("can follow a JSON schema" in found["api", task] for task in ("pruning", "judging"))
    assert (result.returncode, "FAILED" in result.stdout, "Traceback" in result.stderr) == (2, True, False)


def test_a_servers_short_context_is_found(study):
    with serve_api(lambda *_: (400, {"error": {"code": "context_length_exceeded", "message": ""}}, {})) as address:
        serve_pruner_and_judge(study, address)
        study.edit('["tiny"]\nschemes = ["zero-shot", "balanced"]', '["api"]\nschemes = ["zero-shot"]')
        found = problems(study)
    assert "Start its server with a longer one" in found["api", "minutes"]
    assert "Give its server a longer context" in found["api", "judging"]


def test_a_corpus_that_is_not_downloaded_is_rehearsed_with_meetings_that_fill_the_window(study):
    study.append("[corpora.ami]")
    results = open_study(study.file, study.home).rehearse()
    assert results["problem"].null_count() == len(results)
    assert results["tried"][0].startswith("a step on 400 tokens")


@pytest.mark.parametrize(
    ("seconds_of_steps", "tokens_per_second"),
    [([8, 2, 2], 300 / 12), ([40, 20, 1], 200 / 60), ([100, 1, 1], 100 / 100)],
)
def test_the_training_speed_is_that_of_all_steps_in_the_first_minute(monkeypatch, seconds_of_steps, tokens_per_second):
    passed = []
    monkeypatch.setattr(measuring, "time", SimpleNamespace(perf_counter=lambda: sum(passed)))
    steps = [[SimpleNamespace(tokens=100, seconds=seconds)] for seconds in seconds_of_steps]
    speed = time_steps(steps, lambda step: passed.append(step[0].seconds), lambda: passed.append(0.5))
    assert speed == pytest.approx((tokens_per_second, 0.5))
