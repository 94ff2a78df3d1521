"""The meetmix command, run as users run it."""

import csv
import io
import json
import re
import shlex
import signal
import subprocess

import dagster as dg
import duckdb
import pytest

from meetmix_assets.api.run import build_partitions
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows


def test_run_ends_with_scores_by_domain_and_a_second_run_computes_nothing(study):
    first = study.cli("run")
    assert first.returncode == 0, first.stderr
    assert all(
        text in first.stdout for text in ("ROUGE-Lsum", "design (n=2)", "macro", "report.html", BALANCED, ZERO_SHOT)
    )
    assert "14 built, 0 already current." in first.stderr
    second = study.cli("run")
    assert (second.stdout, second.stderr.splitlines()[-1]) == (first.stdout, "0 built, 14 already current.")
    assert study.run_statuses() == [dg.DagsterRunStatus.SUCCESS]


def test_a_quiet_run_shows_warnings_but_no_progress_and_ends_with_the_answer(built):
    run = built.cli("run", "--quiet")
    said = [line for line in run.stderr.splitlines() if not re.match(r"warning: |\d+ of 14 done", line)]
    assert said == ["4 built, 10 already current."]
    assert "too few test meetings" in run.stderr
    answer, lines = " ".join(run.stdout.split()), run.stdout.splitlines()
    assert answer.startswith(json.loads(built.cli("advise", "--json").stdout)["headline"])
    for caution in ("Whether fine-tuning helps needs more seeds", "Only wording was compared", "With one seed"):
        assert caution in answer
    assert lines[-1].endswith("report.html")
    assert max(len(line) for line in lines[:-1] if "--study" not in line) <= 100
    [suggested] = [line for line in lines if "FROM checks" in line]
    assert shlex.split(suggested[suggested.index("meetmix") :])[-2:] == ["--study", str(built.file)]


def test_a_long_name_in_a_wide_script_is_cut_to_what_a_file_system_takes(built):
    new = write_rows(built.folder / "new.jsonl", [{"id": "会議" * 45, "source": "A: Hello."}])
    built.open().summarize(ZERO_SHOT, new, built.folder / "drafts")
    assert [file.name for file in (built.folder / "drafts").iterdir()] == ["会議" * 33 + ".draft.md"]


def test_a_runs_mixtures_reach_the_database_file_with_no_later_step(study):
    study.edit("seeds = [42]", "seeds = [42, 7]")
    workspace = study.workspace
    build_partitions(workspace, select_partitions(workspace, until="mixtures"))
    with duckdb.connect(workspace.folder.database, read_only=True) as database:
        assert database.execute("SELECT count(DISTINCT mixture) FROM mixture_items").fetchall() == [(2,)]


@pytest.mark.services
def test_one_failed_partition_does_not_stop_the_unrelated_ones(built):
    file = built.add_external(lambda _: "The team met.", name="twice")
    write_rows(file, 2 * read_rows(file))
    built.add_external(lambda _: "The team met.", name="whole")
    result = built.cli("run", "--jobs", "2")
    assert result.returncode == 2
    assert "duplicate id 'design/design-06'" in result.stderr
    assert "6 built, 10 already current, 1 failed, 1 skipped" in result.stderr
    assert "Traceback" not in result.stderr
    assert "external_whole" in result.stdout


@pytest.mark.services
def test_a_run_interrupted_while_it_holds_the_model_slot_needs_no_repair(built):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    with built.start("run", stderr=subprocess.PIPE) as run:
        assert any("dev loss before training" in line for line in run.stderr)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode != 0
    built.build()
    assert built.to_do() == {}
    assert dg.DagsterRunStatus.STARTED not in built.run_statuses()


def test_plan_says_what_run_would_do_and_writes_nothing(study):
    plan = json.loads(study.cli("plan", "--json", "--until", "mixtures").stdout)
    assert plan[-1] == {
        "asset": "mixtures",
        "partition": "balanced_2K_pruned_s42",
        "status": "missing",
        "reason": "not built yet for seed 42",
    }
    paper = json.loads(study.cli("plan", "--json", "--study", "paper", "--seed", "15").stdout)
    assert [sum(row["asset"] == asset for row in paper) for asset in ("adapters", "predictions")] == [8, 8 + 6]
    assert not study.home.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--until", "mixture"], "Did you mean 'mixtures'?"),
        (["run", "--seed", "3"], "no seed 3 (its seeds: 42)"),
        (["run", "--only", "*natural*"], "no partition matches"),
        (["plan", "--study", "nowhere.toml"], "neither a file nor a preset"),
        (["sql", "FROM scores", "--study", "laptop"], "has no results"),
        (["sql", "FROM score"], "scores"),
        (["sql", "DELETE FROM meetings"], "read-only"),
        (["sql", "absent.sql"], "absent.sql cannot be read"),
        (["sql", " "], "empty"),
        (["sql", "missing_seed"], "Did you mean 'missing_seeds'?"),
        (["report", "--study", "laptop"], "has no current scores"),
        (["advise", "--weights", "desing=1"], "Did you mean 'design'?"),
    ],
)
def test_a_users_mistake_exits_2_without_a_traceback(built, arguments, message):
    result = built.cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_sql_prints_each_format_and_text_stays_text(built):
    query = "SELECT '=1+1' AS a, '[red]' || chr(27) || '[2J' AS a, -1.5 AS b, 'nan'::DOUBLE AS c, NULL AS d;"
    (built.folder / "query.sql").write_text(f"-- A comment.\r\n{query}", encoding="utf-8-sig")
    as_json = json.loads(built.cli("sql", str(built.folder / "query.sql"), "--format", "json").stdout)
    assert as_json == [{"a": "=1+1", "a_1": "[red]\x1b[2J", "b": -1.5, "c": None, "d": None}]
    _, row = csv.reader(io.StringIO(built.cli("sql", query, "--format", "CSV").stdout))
    assert (row[0], row[2]) == ("'=1+1", "-1.5")
    table = built.cli("sql", query).stdout
    assert "[red]" in table
    assert "\x1b" not in table
