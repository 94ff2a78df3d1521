"""A server's passing trouble is asked again by the next run, and nothing else is."""

import json
from types import SimpleNamespace

import pytest

from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import completion, serve_api

LOADING = completion("The model is loading.")
OVERFLOW = 400, {"error": {"message": "This model's maximum context length is 512 tokens"}}, {}


@pytest.fixture
def server(study):
    """Answers with `trouble` where the prompt holds `troubled_by`."""
    state = SimpleNamespace(prompts=[], trouble=None, troubled_by="", answer=lambda p: json.dumps(literal_judge(p)))

    def respond(request, _headers):
        state.prompts.append(prompt := request["messages"][-1]["content"])
        return state.trouble if state.trouble and state.troubled_by in prompt else completion(state.answer(prompt))

    with serve_api(respond) as address:
        study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
        study.append(f'[models.served]\nid = "served"\nengine = "openai"\nbase_url = "{address}"\nmax_retries = 0')
        yield state


@pytest.mark.parametrize("trouble", [LOADING, OVERFLOW], ids=["prose", "overflow"])
def test_failed_judge_calls_are_asked_again_and_reach_the_contrasts(study, server, trouble, caplog):
    study.add_external(lambda row: f"It is {row['id']}. It rains.")
    study.append('[judge]\neven_if_unreliable = true\nmodel = "served"\nsystems = ["*"]')
    nulls = "SELECT count(*) FROM meeting_scores WHERE score IS NULL AND metric LIKE '%ness'"
    server.trouble, server.troubled_by = trouble, "design-06"
    study.build()
    study.build(until="contrasts")
    assert study.sql(nulls) == [(3,)]
    assert study.build() == []  # The trouble lasts.

    server.trouble = 500, {"error": {"message": "down"}}, {}
    assert study.build() == []
    assert "is kept as it is" in caplog.text

    server.trouble, server.prompts = None, []
    assert study.build() == ["judge_scores/external_baseline", "fact_scores/external_baseline"]
    assert study.sql(nulls) == [(0,)]
    assert server.prompts
    assert all("design-06" in prompt for prompt in server.prompts)
    assert Planner(study.workspace).state(Partition("contrasts", "study")).status == "outdated"


def test_empty_minutes_from_a_server_are_asked_again(study, server):
    study.append('[[grid]]\nmodels = ["served"]\nschemes = ["zero-shot"]')
    study.edit_meeting("design", "test", source="Ana: Unlucky.")
    server.trouble, server.troubled_by, server.answer = completion(""), "Unlucky", lambda _: "We met."
    study.build()
    server.trouble, server.prompts = None, []
    assert study.build() == ["predictions/served_zero-shot", "metric_scores/served_zero-shot"]
    assert (len(server.prompts), study.sql("SELECT DISTINCT text FROM predictions")) == (1, [("We met.",)])


@pytest.mark.parametrize("selection", [{"until": "judge_scores"}, {"only": ["external_*"]}])
def test_the_judge_is_probed_whenever_it_scores(study, server, selection):
    from meetmix_assets.engine.selection import select_partitions

    study.add_external(lambda _: "It rains.")
    study.append('[judge]\neven_if_unreliable = true\nmodel = "served"\nsystems = ["*"]')
    assert Partition("judge_probes", "study") in select_partitions(study.workspace, **selection)
