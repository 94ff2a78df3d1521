"""From transcripts without minutes to a model in service, and on to the next week's verdict."""

import json
import re
import shutil

import polars as pl
import pytest

import meetmix_assets as mm
from meetmix_assets.api.init import write_study_file
from meetmix_assets.core.progress import log
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import completion, serve_script
from meetmix_assets_tests.studies import BALANCED, SmallStudy, read_rows, write_rows

MARKER = "zqxmarker"
PEOPLE = "tiny_people_2K_pruned_s42"
METRIC = """
def where(minutes, references, transcript, domain, meeting_id, language):
    return len(references) + 10 * (domain == "design" and meeting_id.startswith("bare") and language == "en")
"""
SETTINGS = """
[models.teacher]
id = "teacher"
engine = "openai"
base_url = "{address}"
price_in = 2
price_out = 10
generation = {{ window = 4000 }}
[judge]
model = "teacher"
systems = ["*"]
max_meetings = 5
even_if_unreliable = true
[schemes.people]
kind = "temperature"
alpha = 0
model_written = false
[[grid]]
models = ["tiny"]
schemes = ["people"]
budgets = ["2K"]
[[grid]]
models = ["teacher"]
schemes = ["zero-shot"]
[metrics.custom.where]
function = "mine.py:where"
needs_reference = false
[prices]
gpu_hour = 2.5
[decision]
margin = 0.9
"""


def teacher(prompt):
    if "Facts:\n" in prompt or prompt.startswith("List the atomic facts"):
        return literal_judge(prompt)
    if "Item cut" in prompt:
        return completion("The minutes stop in the mid", "length")
    return (
        "" if "Item empty" in prompt else "so it goes on " * 40 if "Item loop" in prompt else f"It is agreed, {MARKER}."
    )


def meeting(name, split, **more):
    return {"id": name, "split": split, "source": f"A: Item {name} is up, {MARKER}.\nB: Let us do it today."} | more


def add_meetings(study, domain, rows):
    write_rows(study.folder / f"{domain}.jsonl", read_rows(study.folder / f"{domain}.jsonl") + rows)


@pytest.fixture(scope="module")
def story(tmp_path_factory, tiny_model):
    """The first week's study is run and exported. Then meetings arrive, and it is run again beside that export."""
    study = SmallStudy.create(tmp_path_factory.mktemp("story"), tiny_model)
    for domain in ("design", "standup"):
        rows = read_rows(study.folder / f"{domain}.jsonl")
        marked = [row | {key: f"{row[key]} Then {MARKER}." for key in ("source", "summary")} for row in rows]
        more = [meeting(f"{domain}-more-{n}", "test", summary=f"Item {n} is done, {MARKER}.") for n in range(3)]
        write_rows(study.folder / f"{domain}.jsonl", marked + more)
    bare = [meeting(name, "train", summary="") for name in ("good", "fine", "cut", "empty", "loop")]
    add_meetings(study, "standup", bare)
    add_meetings(study, "design", [meeting("bare-test", "test")])
    study.edit('"design.jsonl"', '"design.jsonl"\nkeep_unlabelled = true')
    study.edit('"standup.jsonl"', '"standup.jsonl"\nminutes_from = "teacher"')
    study.edit("max_new_tokens = 12", "max_new_tokens = 12\nbatch_size = 1")
    study.edit("num_train_epochs = 2", "num_train_epochs = 1")
    (study.folder / "mine.py").write_text(METRIC)
    with serve_script(teacher) as (address, requests):
        study.append(SETTINGS.format(address=address))
        forecast = study.open().cost("h100")
        study.build()
        first_week = study.sql(f"SELECT meeting_id, text FROM predictions WHERE system = '{BALANCED}'")
        study.open().export(BALANCED, study.folder / "served")

        [(learnt,)] = study.sql(
            "SELECT transcript FROM meetings JOIN mixture_items USING (domain, meeting_id) "
            "WHERE mixture LIKE 'balanced%' AND domain = 'design' LIMIT 1"
        )
        add_meetings(study, "design", [meeting("again", "test", source=learnt.upper(), summary="Again.")])
        add_meetings(study, "standup", [meeting("new", "train"), meeting("new-dev", "dev")])
        study.edit('name = "small"', 'name = "small"\nbaseline = "frozen_live"')
        study.append('[frozen.live]\npath = "served"')
        asked_before = len(requests)
        study.build(rebuild=True, until="report")
        yield study, dict(first_week), requests[asked_before:], forecast


@pytest.mark.services
def test_usable_model_written_minutes_are_trained_on_and_marked_but_are_never_references(story):
    study, _, second_week, forecast = story
    assert dict(study.sql("SELECT meeting_id, problem FROM written_minutes")) == {
        **dict.fromkeys(("good", "fine", "new", "new-dev")),
        "cut": "cut off",
        "empty": "empty",
        "loop": "looping",
    }
    drawn = study.sql("SELECT DISTINCT mixture, meeting_id FROM mixture_items WHERE model_written")
    assert {mixture for mixture, _ in drawn} == {"balanced_2K_pruned_s42"}
    assert {name for _, name in drawn} <= {"good", "fine", "new"}
    assert not study.sql("FROM reference_minutes JOIN written_minutes USING (domain, meeting_id)")
    assert study.sql(f"FROM contrasts WHERE question = 'schemes' AND arm_a = '{PEOPLE}' AND arm_b = '{BALANCED}'")
    assert not any("Item good" in request["messages"][-1]["content"] for request in second_week)
    assert next(stage for stage in forecast.stages if stage.asset == "written_minutes").money.low > 0
    assert "model-written minutes" in (study.folder / "served/README.md").read_text()
    assert "model-written" in study.open().report().read_text()


@pytest.mark.services
def test_a_test_meeting_without_minutes_gets_only_the_scores_that_need_none(story):
    study = story[0]
    query = (
        "SELECT metric, score FROM meeting_scores WHERE meeting_id = 'bare-test' AND score IS NOT NULL AND system = "
    )
    assert dict(study.sql(f"{query} 'teacher_zero-shot'")) == {"where": 10}
    study.edit("max_meetings = 5", "max_meetings = 7")
    try:
        study.build(only=["teacher_zero-shot"])
        assert dict(study.sql(f"{query} 'teacher_zero-shot'")).keys() == {"where", "faithfulness"}
    finally:
        study.edit("max_meetings = 7", "max_meetings = 5")


@pytest.mark.services
def test_the_judge_scores_one_sample_for_every_system_and_micro_weighs_whole_domains(story):
    study = story[0]
    judged = (
        "SELECT list(meeting_id ORDER BY 1) FROM meeting_scores WHERE metric = 'completeness' AND score IS NOT NULL"
    )
    samples = {tuple(sorted(names)) for (names,) in study.sql(f"{judged} AND system LIKE '%zero-shot' GROUP BY system")}
    assert list(map(len, samples)) == [10]
    means = dict(study.sql("SELECT domain, score FROM scores WHERE metric = 'faithfulness' AND model = 'teacher'"))
    assert means["micro"] == pytest.approx((7 * means["design"] + 5 * means["standup"]) / 12)
    assert "a sample of 10 of the 12 test meetings" in " ".join(study.open().advise().notes)


@pytest.mark.services
def test_the_frozen_export_writes_its_adapters_minutes_except_where_it_learnt_the_meeting(story):
    study, first_week, _, _ = story
    assert dict(study.sql("SELECT meeting_id, text FROM predictions WHERE system = 'frozen_live'")) == first_week
    [(message,)] = study.sql("SELECT message FROM checks WHERE name = 'test_meetings_unseen' AND NOT passed")
    assert "design/again" in message
    assert MARKER not in (study.folder / "served/meetmix.json").read_text()
    assert ("frozen_live",) not in study.sql("SELECT system FROM training_runs")
    (study.folder / "one.txt").write_text(meeting("design-more-0", "test")["source"])
    again = study.open().summarize("frozen_live", study.folder / "one.txt")
    assert again["text"].to_list() == [first_week["design-more-0"]]


@pytest.mark.services
def test_the_verdict_is_against_the_model_in_service_and_has_costs(story):
    study = story[0]
    by_domain = study.sql(f"SELECT domain FROM contrasts WHERE arm_a = '{BALANCED}' AND arm_b = 'frozen_live'")
    assert {("design",), ("standup",)} <= set(by_domain)
    advice = study.open().advise()
    costs = {candidate.name: candidate.cost for candidate in advice.ranking}
    assert costs["teacher_zero-shot"].money == pytest.approx(1000 * (7 * 2 + 2 * 10) / 1e6)
    assert costs["frozen_live"].money == pytest.approx(2.5 * costs["frozen_live"].hours)
    assert "CPU" in costs["frozen_live"].basis
    assert advice.cheapest.cost.money == min(cost.money for cost in costs.values())
    printed = study.cli("advise").stdout
    assert re.search(f"cheapest system .* is {advice.cheapest.name}", printed)
    assert "A thousand meetings" in printed


@pytest.mark.services
def test_exported_scores_open_alone_and_hold_no_text(story, tmp_path):
    study = story[0].open()
    folder = study.export("scores", tmp_path / "shared")
    shared = mm.open_study(folder)
    assert shared.advise().summary == study.advise().summary
    assert shared.compare(BALANCED, "frozen_live").contrasts.equals(study.compare(BALANCED, "frozen_live").contrasts)
    for query in ("FROM meeting_scores ORDER BY ALL", "FROM contrasts ORDER BY ALL", "FROM scores ORDER BY ALL"):
        assert shared.sql(query).equals(study.sql(query))
    assert BALANCED in shared.report().read_text()
    assert "torch" in json.loads((folder / "versions.json").read_text())
    for file in (file for file in folder.rglob("*") if file.is_file()):
        unpacked = str(pl.read_parquet(file).rows()).encode() if file.suffix == ".parquet" else b""
        assert MARKER.encode() not in (file.read_bytes() + unpacked).lower(), file
    assert not list(folder.rglob("*.safetensors"))


@pytest.mark.services
def test_any_peft_folder_can_be_frozen_and_a_wrong_folder_is_named(story, study):
    shutil.copytree(story[0].folder / "served", study.folder / "theirs", ignore=shutil.ignore_patterns("meetmix.json"))
    study.append('[frozen.theirs]\npath = "theirs"')
    study.build(only=["frozen_theirs"])
    assert "does not say" in study.sql("SELECT message FROM checks WHERE name = 'test_meetings_unseen'")[0][0]
    (study.folder / "theirs/adapter_config.json").unlink()
    with pytest.raises(mm.MeetMixError, match=r"frozen\.theirs: .* has no adapter_config\.json"):
        study.open()


def test_init_counts_transcripts_without_minutes_and_names_no_api(tmp_path, monkeypatch, caplog):
    for domain, labelled in (("sales", 6), ("legal", 0)):
        (tmp_path / "ours" / domain).mkdir(parents=True)
        for n in range(9):
            (tmp_path / "ours" / domain / f"m{n}.txt").write_text(meeting(f"{domain} {n}", "")["source"])
            if n < labelled:
                (tmp_path / "ours" / domain / f"m{n}.minutes.txt").write_text("Agreed.")
    monkeypatch.setattr("meetmix_assets.api.starting.fitting.measure_cpu", lambda *_: None)
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    caplog.set_level("INFO", log.name)
    write_study_file(tmp_path / "ours", tmp_path / "ours.toml")
    assert "12 transcripts without minutes can be used in two ways" in caplog.text
    assert "The run will take about" in caplog.text
    corpora = mm.open_study(tmp_path / "ours.toml")._latest.study.corpora
    assert {name: (c.keep_unlabelled, c.minutes_from) for name, c in corpora.items()} == dict.fromkeys(
        ("legal", "sales"), (True, None)
    )
