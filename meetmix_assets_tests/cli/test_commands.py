"""The meetmix command, run as users run it."""

import csv
import io
import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import dagster as dg
import pytest
import requests

from meetmix_assets.bundled import BUNDLED
from meetmix_assets.defs.instance import open_instance
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows


def start(study, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "meetmix_assets", *arguments],
        env=study.environment,
        # Tests that run in a shell's background would otherwise hand on an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


def run_statuses(study):
    with open_instance(study.workspace.folder) as instance:
        return [run.status for run in instance.get_runs()]


def test_run_ends_with_scores_by_domain_and_a_second_run_computes_nothing(study):
    first = study.cli("run")
    assert first.returncode == 0, first.stderr
    assert all(text in first.stdout for text in ("ROUGE-Lsum", "design (n=2)", "macro", BALANCED, ZERO_SHOT))
    assert "10 built, 0 already current." in first.stderr
    second = study.cli("run")
    assert (second.stdout, second.stderr.splitlines()[-1]) == (first.stdout, "0 built, 10 already current.")
    assert run_statuses(study) == [dg.DagsterRunStatus.SUCCESS] * 10


def test_one_failed_partition_does_not_stop_the_unrelated_ones(built):
    file = built.add_external(lambda _: "The team met.", name="partial")
    write_rows(file, read_rows(file)[1:])
    built.add_external(lambda _: "The team met.", name="whole")
    result = built.cli("run", "--jobs", "2")
    assert result.returncode == 2
    assert "partial.jsonl lacks 1 of the 4 test meetings: design/design-06" in result.stderr
    assert "2 built, 10 already current, 1 failed, 1 skipped" in result.stderr
    assert "Traceback" not in result.stderr
    assert "external_whole" in result.stdout


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_stopped_while_it_holds_the_model_slot_needs_no_repair(built, stop):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    with start(built, "run", stderr=subprocess.PIPE, text=True) as run:
        assert any("dev loss before training" in line for line in run.stderr)
        run.send_signal(stop)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode != 0
    assert built.cli("run").returncode == 0
    assert built.to_do() == {}
    assert dg.DagsterRunStatus.STARTED not in run_statuses(built)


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


def test_every_example_query_runs(built):
    queries = sorted((BUNDLED / "sql").glob("*.sql"))
    assert len(queries) >= 3
    assert [built.cli("sql", str(query)).stderr for query in queries] == [""] * len(queries)


def test_a_backfill_through_the_ui_server_builds_a_missing_seed(built):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        assert "cannot be used" in built.cli("ui", "--port", str(port)).stderr

    def graphql(query):
        return requests.post(f"http://127.0.0.1:{port}/graphql", json={"query": query}, timeout=60).json()["data"]

    def eventually(condition):
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                if condition():
                    return True
            time.sleep(2)
        return False

    built.edit("seeds = [42]", "seeds = [42, 7]")
    system = BALANCED.replace("s42", "s7")
    wanted = {"mixtures": "balanced_2K_pruned_s7"} | dict.fromkeys(["adapters", "predictions", "metric_scores"], system)
    ranges = ", ".join(
        f'{{assetKey: {{path: ["{asset}"]}}, partitions: {{range: {{start: "{key}", end: "{key}"}}}}}}'
        for asset, key in wanted.items()
    )
    with start(built, "ui", "--port", str(port)) as server:
        try:
            assert eventually(lambda: len(graphql("{ assetNodes { id } }")["assetNodes"]) == 6)
            backfill = f"launchPartitionBackfill(backfillParams: {{partitionsByAssets: [{ranges}]}})"
            launched = graphql(f"mutation {{ {backfill} {{ __typename }} }}")
            assert launched["launchPartitionBackfill"]["__typename"] == "LaunchBackfillSuccess"
            assert eventually(lambda: built.sql("FROM scores WHERE seed = 7"))
        finally:
            server.terminate()
    assert built.to_do() == {}
