import re
import shutil
import subprocess
import sys

import polars as pl
import pytest

import meetmix_assets as mm
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows


def test_the_examples_of_the_python_page_run_in_order(built, monkeypatch, capsys):
    monkeypatch.chdir(built.folder)
    monkeypatch.setenv("MEETMIX_HOME", str(built.home))
    built.file.rename("ours.toml")
    (built.folder / "meeting.txt").write_text("Ana: We agreed to ship on Monday.\nLi: I will write the notes.\n")
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (BUNDLED / "docs/python.md").read_text(), re.S):
        exec(code, names)
    assert "Whether fine-tuning helps" in capsys.readouterr().out
    assert names["shared"].sql(names["query"]).equals(names["study"].sql(names["query"]))
    assert (built.folder / "our-summariser/adapter_config.json").exists()
    assert names["minutes"]["id"].to_list() == ["meeting"]


def test_the_methods_print_nothing_and_return_frames(built, capfd):
    study = mm.open_study(built.file, home=built.home)
    plan = study.plan(until="metric_scores", seeds=42, only=BALANCED)
    assert plan.columns == ["asset", "partition", "status", "reason"]
    assert plan.row(-1) == ("metric_scores", BALANCED, "current", "up to date")
    result = study.run()
    assert {"contrasts/study", "report/study"} <= set(result.built)
    assert f"adapters/{BALANCED}" in result.current
    assert result.report == study.report() == study.folder / "report/report.html"
    assert study.sql("SELECT 1 AS a, 2 AS a").to_dicts() == [{"a": 1, "a_1": 2}]
    assert isinstance(study.sql("rq1"), pl.DataFrame)
    assert study.advise({"design": 3, "standup": 1}).goal.weights == {"design": 0.75, "standup": 0.25}
    assert study.audit().columns == ["name", "domain", "files", "message", "severity", "to_exclude"]
    assert capfd.readouterr().out == ""


def test_mistakes_raise_the_projects_error(built):
    study = mm.open_study(built.file, home=built.home)
    mistakes = {
        "neither a file nor a preset": lambda: mm.open_study("no-such-study"),
        "Did you mean 'mixtures'": lambda: study.plan(until="mixture"),
        "The query failed": lambda: study.sql("FROM nowhere"),
        "Did you mean 'design'": lambda: study.advise({"desing": 1}),
        "must be a domain and a number": lambda: study.advise({"design": None}),
        "jobs must be 1 or more": lambda: study.run(jobs=0),
        "nothing to summarise": lambda: study.summarize(BALANCED, []),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(mm.MeetMixError, match=message):
            mistake()


def test_a_failed_partition_raises_after_the_rest_is_built(built):
    built.add_external(lambda _: "The team met.").write_text("not JSON\n")
    with pytest.raises(mm.RunFailedError, match="predictions/external_baseline") as failed:
        mm.open_study(built.file, home=built.home).run()
    assert failed.value.result.skipped == ["metric_scores/external_baseline"]
    assert "report/study" in failed.value.result.built


@pytest.mark.services
def test_a_script_without_a_main_guard_can_run_partitions_in_parallel(built):
    built.add_external(lambda _: "The team met.")
    script = built.folder / "script.py"
    script.write_text(
        "import meetmix_assets as mm\nprint('started')\n"
        f"print(mm.open_study({str(built.file)!r}).run(until='predictions', jobs=2).built)"
    )
    printed = subprocess.check_output([sys.executable, script], env=built.environment, text=True)
    assert printed == "started\n['predictions/external_baseline']\n"


@pytest.fixture
def copied(built, tiny_model, tmp_path):
    """The study's folder alone, with its links turned into files as a zip would, after everything else is deleted."""
    (built.folder / "mine.py").write_text(
        f"open({str(tmp_path / 'ran')!r}, 'w')\ndef words(minutes, references, transcript): return len(minutes)"
    )
    built.edit(tiny_model.location, str(shutil.copytree(tiny_model.location, built.folder / "model")))
    built.append('[metrics.custom.words]\nfunction = "mine.py:words"')
    minutes = built.add_external(lambda _: "The team met.")
    built.build(rebuild=True)
    (tmp_path / "ran").unlink()
    write_rows(minutes, [row | {"text": "Edited."} for row in read_rows(minutes)])
    study = mm.open_study(built.file, home=built.home)
    before = study.sql("FROM scores ORDER BY ALL"), study.advise(metric="words"), study.plan()
    return shutil.copytree(study.folder, tmp_path / "elsewhere/renamed"), before


def test_a_copied_folder_answers_as_before_and_runs_none_of_its_code(copied, built, tmp_path):
    folder, (scores, advice, plan) = copied
    (folder / "dagster").mkdir(exist_ok=True)
    (folder / "dagster/dagster.yaml").write_text("instance_class: {module: mine, class: Mine}")
    folder.with_suffix(".toml").write_text(built.file.read_text())
    shutil.rmtree(built.home)
    shutil.rmtree(built.folder / "model")
    for file in built.folder.glob("*.jsonl"):
        file.unlink()

    study = mm.open_study(folder)
    assert study.sql("FROM scores ORDER BY ALL").equals(scores)
    assert set(scores.filter(status="outdated")["system"]) == {"external_baseline"}
    assert study.advise(metric="words") == advice
    assert study.plan().equals(plan)
    assert "words" in study.report().read_text()
    assert len(study.sql("FROM contrasts WHERE metric = 'words' AND status = 'current'")) == 4
    for refused in (study.run, study.audit, lambda: study.export(BALANCED, tmp_path / "out")):
        with pytest.raises(mm.MeetMixError, match="opened without its study file"):
            refused()

    result = built.cli("sql", "--study", folder, "SELECT count(*) FROM scores", "--format", "csv")
    assert result.stdout.split()[-1] == str(len(scores))
    assert "could not be checked again" in result.stderr
    assert built.cli("run", "--study", folder).returncode == 2
    assert not (tmp_path / "ran").exists()


def test_a_score_that_was_lost_in_the_copy_is_missing_and_not_current(copied):
    folder, _ = copied
    next(folder.glob(f"partitions/metric_scores/{ZERO_SHOT}/*/meeting_scores.parquet")).unlink()
    study = mm.open_study(folder)
    assert study.plan().filter(asset="metric_scores", partition=ZERO_SHOT)["status"].item() == "missing"
    assert study.sql(f"FROM scores WHERE system = '{ZERO_SHOT}' AND metric = 'rouge1'").is_empty()


def test_a_folder_that_cannot_be_opened_says_why(built):
    with pytest.raises(mm.MeetMixError, match=r"not a study's folder.*These are: .*small"):
        mm.open_study(built.home)
    (record := built.home / "small/last_check.json").write_text("{")
    with pytest.raises(mm.MeetMixError, match="is damaged"):
        mm.open_study(record.parent)
    record.unlink()
    with pytest.raises(mm.MeetMixError, match="run `meetmix report --study FILE` once"):
        mm.open_study(record.parent)
    mm.open_study(built.file, home=built.home).sql("FROM scores")
    assert mm.open_study(record.parent).name == "small"
