"""A new step that calls a model is forecast, checked and rehearsed by what it declares."""

from dataclasses import replace

import pytest

from meetmix_assets.api.plan import forecast
from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Built, Needs, every_system, needs_to_ask, step
from meetmix_assets.assets.workloads import FixedCost, Workload, minutes_tokens, scored_meetings
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.before_running import problems_before_running
from meetmix_assets.engine.forecast.cap import Hours
from meetmix_assets.llm.engine import Request
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.studies import BALANCED

# Two systems, each with four minutes of 12 tokens that get a title of 5.
TOKENS = 2 * 4 * (12 + 5)


def _workload(sizes, _key):
    lengths = minutes_tokens(sizes, scored_meetings(sizes))
    return Workload(read=lengths.sum(), written=5 * len(lengths), context=lengths.mean())


def _preflight(job):
    if job.study.generation.max_new_tokens < 10:
        raise MeetMixError("Minutes this short need no title.")


@step(
    version=1,
    keys=every_system,
    upstream=lambda _workspace, key: [Partition("predictions", key)],
    fingerprint=lambda job: engine_fields(job, "tiny") | job.reads("predictions", [job.key], "minutes"),
    needs=lambda workspace, _key: needs_to_ask(workspace.study, "tiny"),
    workload=_workload,
    preflight=_preflight,
)
def titles(job, draft):
    """A partition is a system, whose minutes each get a title."""
    minutes = job.input("predictions", job.key).read("predictions")["text"]
    with answering(job, draft, "tiny") as engine:
        engine.answer([Request([{"role": "user", "content": text}], 5) for text in minutes], "titles")
    return Built()


@pytest.fixture(autouse=True)
def _with_titles(monkeypatch):
    monkeypatch.setitem(STEPS, "titles", titles)


def quoted(study):
    [stage] = [stage for stage in study.open().cost("h100", price=2).stages if stage.asset == "titles"]
    return stage


def test_the_plan_counts_its_tokens(study):
    costs = forecast(study.workspace, study.partitions()).costs
    assert [(cost.model, cost.tokens) for cost in costs if cost.asset == "titles"] == [("tiny", TOKENS)]


def test_the_cost_follows_its_workload(study, monkeypatch):
    few = quoted(study)
    monkeypatch.setitem(STEPS, "titles", replace(titles, workload=lambda *_: Workload(1e9, 1e8, 1000)))
    assert 0 < 10 * few.money.high < quoted(study).money.low


def test_the_cap_keeps_hours_for_it(study, monkeypatch):
    study.append("[stopping]\ngpu_hours = 1")
    training = Partition("adapters", BALANCED)
    assert Hours(study.workspace, None).why_not(training, []) is None
    monkeypatch.setitem(STEPS, "titles", replace(titles, workload=lambda *_: Workload(1e10, 0, 100)))
    assert "Raise the cap" in Hours(study.workspace, None).why_not(training, [])


def test_its_check_is_made_before_a_run(study):
    assert problems_before_running(study.workspace, study.partitions()) == []
    study.edit("max_new_tokens = 12", "max_new_tokens = 8")
    assert problems_before_running(study.workspace, study.partitions()) == ["Minutes this short need no title."]


def test_a_rehearsal_builds_it(study):
    assert study.open().rehearse().filter(task="titles")["model", "device", "problem"].rows() == [("tiny", "cpu", None)]


def test_a_step_that_loads_a_model_of_its_own_is_priced_by_its_fixed_cost(study, monkeypatch):
    own = replace(titles, needs=lambda *_: Needs(gpus=1), workload=lambda *_: FixedCost("mine", (3600, 7200)))
    monkeypatch.setitem(STEPS, "titles", own)
    assert quoted(study).gpu_hours == pytest.approx((2, 4), rel=0.02)


def test_a_step_that_needs_a_model_cannot_be_declared_without_a_workload():
    with pytest.raises(TypeError, match="titles has needs, so it must declare its workload"):
        replace(titles, workload=None)


@pytest.mark.parametrize("wrong", [{"workload": lambda *_: FixedCost()}, {"needs": lambda *_: Needs(gpus=1)}])
def test_a_workload_that_does_not_suit_the_needs_is_refused(study, monkeypatch, wrong):
    monkeypatch.setitem(STEPS, "titles", replace(titles, **wrong))
    with pytest.raises(TypeError, match="workload must be a"):
        quoted(study)
