"""`meetmix ui` in headless Chromium. Screenshots go to the test's temporary folder."""

import re
import shutil
import socket

import dagster as dg
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.report_server import serving_report
from meetmix_assets_tests.defs.terminating import ENDLESS, training_runs
from meetmix_assets_tests.forked_commands import started_command
from meetmix_assets_tests.servers import free_port
from meetmix_assets_tests.studies import BALANCED, builds_on, eventually
from meetmix_assets_tests.ui_server import serving_ui

ADAPTER = f"/assets/adapters?view=partitions&partition={BALANCED}"


@pytest.fixture
def page(built, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    built.add_external(
        lambda row: row["source"][:200], name="whole"
    )  # Its minutes pass the check that the others fail.
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    built.build(rebuild=True)
    with serving_ui(built, free_port()) as ui, sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_loopback])
        page = browser.new_page(base_url=ui.address, viewport={"width": 1280, "height": 900})
        page.set_default_timeout(120_000)
        yield page
        page.screenshot(path=tmp_path / "last.png")


def shows(page, path, text):
    """Returns the page's text once it has `text`. A sensor has to run first, so the page is loaded more than once."""
    for _ in range(12):
        page.goto(path)
        try:
            expect(page.locator("body")).to_contain_text(text, timeout=8_000)
        except AssertionError:
            continue
        return page.locator("body").inner_text()
    pytest.fail(f"{path} does not show {text}")


def fits_the_window(page, text, margin=0):
    box = page.get_by_text(text).last.bounding_box()
    return box["x"] + box["width"] <= page.viewport_size["width"] - margin


def finish(study, launch):
    """Clicks the button, and returns the status of the run that it launches, and the partitions that were built."""
    with open_instance(study.workspace.folder) as instance:
        earlier = set(instance.get_run_ids())
        launch.click()

        def finished():
            runs = [run for run in builds_on(instance) if run.run_id not in earlier]
            return runs if runs and all(run.is_finished for run in runs) else None

        runs = eventually(finished, 600)
        logs = [instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION) for run in runs]
    events = [entry.asset_materialization for log in logs for entry in log]
    return runs[-1], {f"{event.asset_key.path[0]}/{event.partition or 'study'}" for event in events}


def launch_job(study, page, name):
    page.goto("/jobs")
    page.get_by_text(name, exact=True).first.click()
    page.get_by_text("Launchpad", exact=True).first.click()
    return finish(study, page.get_by_role("button", name="Launch Run"))


@pytest.mark.services
def test_a_study_can_be_followed_and_built_from_the_browser_alone(built, page, tmp_path):
    """One test, because the server is slow to start."""

    def dev_loss():
        return str(built.sql("SELECT dev_loss FROM training_epochs WHERE selected")[0][0])[:9]

    # A failed check shows, although the newest partition passes it. Scores have their n and interval.
    shows(page, "/assets/predictions?view=checks", re.compile(r"no_capped_minutes\s*Failed"))
    assert "warning" in shows(page, "/assets/predictions?view=checks&checkDetail=no_capped_minutes", "were cut at")
    shows(page, "/assets/metric_scores", re.compile(r"\d\.\d{4} \(95% interval \d\.\d{4} to \d\.\d{4}; n = 4\)"))
    assert "Unsynced" not in shows(page, ADAPTER, rebuilt := dev_loss())

    shows(page, "/assets/mixtures?view=partitions&partition=balanced_2K_pruned_s42", "token_share")
    page.screenshot(path=tmp_path / "shares.png")
    assert fits_the_window(page, "token_share")

    # Undoing a change shows the earlier output's numbers again.
    built.edit("learning_rate = 0.02", "learning_rate = 0.01")
    assert rebuilt not in shows(page, ADAPTER, dev_loss())

    # A changed setting marks the partition, with the reason, and nothing runs.
    built.edit("learning_rate = 0.01", "learning_rate = 0.03")
    assert "OUTDATED" in shows(page, ADAPTER, re.compile(r"training.learning_rate\s*changed from 0.01"))
    page.screenshot(path=tmp_path / "outdated.png")
    assert fits_the_window(page, "changed from 0.01")
    shows(page, "/assets/metric_scores?view=checks", re.compile(r"up_to_date\s*Failed"))
    shows(page, "/assets/predictions?view=checks&checkDetail=up_to_date", "Execution history")
    page.get_by_text("Partitions", exact=True).last.click()
    expect(page.locator("body")).to_contain_text(re.compile(r"Failed \(1\).*Passed \(2\)", re.DOTALL), timeout=60_000)
    assert built.run_statuses() == []

    # Materializing it retrains nothing, and says what to click.
    page.goto(ADAPTER)
    page.get_by_role("button", name="Materialize").first.click()
    run, partitions = finish(built, page.get_by_role("button", name="Launch 1 run"))
    assert (run.is_failure, partitions) == (True, set())
    assert "--rebuild" not in shows(page, f"/runs/{run.run_id}", "click Jobs, retrain_outdated_adapters")

    # One job builds a new seed through to the report, and leaves the other new seed alone.
    built.edit("learning_rate = 0.03", "learning_rate = 0.01")
    built.edit("seeds = [42]", "seeds = [42, 7, 8]")
    built.build(until="audit")
    built.build(until="pruner_probes")
    page.goto("/asset-groups")
    page.get_by_role("button", name="Reload definitions").click()
    page.get_by_text("reloaded").first.wait_for()
    run, partitions = launch_job(built, page, "build_seed_7")
    new = {f"{asset}/{BALANCED.replace('s42', 's7')}" for asset in ("adapters", "predictions", "metric_scores")}
    assert run.is_success
    assert partitions == {*new, "mixtures/balanced_2K_pruned_s7", "contrasts/study", "report/study"}
    assert "epoch 2: train loss" in built.run_logs()
    assert "OUTDATED" not in shows(page, ADAPTER, "Materialized (2)")

    shows(page, "/assets/report", "If all domains matter")
    assert fits_the_window(page, "If all domains matter", margin=340)  # The page has a side bar.
    page.goto(page.get_by_role("link", name="Open the report").first.get_attribute("href"))
    expect(page.locator("#section-choice")).to_contain_text("whole (external)")

    # A command's run can be terminated too.
    built.edit("num_train_epochs = 2", ENDLESS)
    arguments = ["run", "--until", "adapters", "--seed", "8", "--skip-checks"]
    with open_instance(built.workspace.folder) as instance, started_command(arguments, built.environment) as (_, said):
        [run] = eventually(lambda: training_runs(instance))
        page.goto(f"/runs/{run.run_id}")
        page.get_by_role("button", name="Terminate").first.click()
        page.get_by_role("button", name="Terminate 1 run").click()
        assert eventually(lambda: instance.get_run_by_id(run.run_id).is_finished, 60)
        assert any("terminated in the UI" in line for line in said)
        assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.CANCELED


def test_the_report_is_served_only_while_it_is_current_and_only_to_this_machine(built):
    with serving_report(built.workspace, free_port()) as address:
        assert "click Jobs, build_what_is_missing" in requests.get(address, timeout=60).text
        built.build(until="report")
        assert "Which system to use" in requests.get(address, timeout=60).text
        assert requests.get(address, headers={"Host": "example.test"}, timeout=60).status_code == 404
        assert requests.get(address.replace("report.html", "record.json"), timeout=60).status_code == 404
        built.edit("learning_rate = 0.01", "learning_rate = 0.02")
        assert requests.get(address, timeout=60).text.startswith("The report is outdated")


def test_a_port_that_is_taken_is_named(built):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot be used" in built.cli("ui", "--port", str(taken.getsockname()[1])).stderr
