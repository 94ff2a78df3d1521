"""`meetmix ui` in headless Chromium. Screenshots go to the test's temporary folder."""

import shutil
import socket
import subprocess
from contextlib import suppress

import dagster as dg
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.defs.instance import open_instance
from meetmix_assets_tests.servers import free_port
from meetmix_assets_tests.studies import BALANCED, eventually


@pytest.fixture
def page(built, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with open_instance(built.workspace.folder) as instance:  # The fixture was built without Dagster.
        for asset, key in built.sql("SELECT asset, partition FROM partitions"):
            partition = key if STEPS[asset].is_partitioned else None
            instance.report_runless_asset_event(dg.AssetMaterialization(asset, partition=partition))
    address = f"http://127.0.0.1:{(port := free_port())}"

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"{address}/server_info", timeout=60).ok

    with built.start("ui", "--port", str(port), stdout=subprocess.DEVNULL) as server, sync_playwright() as playwright:
        try:
            assert eventually(is_up)
            only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
            browser = playwright.chromium.launch(executable_path=chromium, args=[only_loopback])
            page = browser.new_page(base_url=address, viewport={"width": 1500, "height": 900})
            page.set_default_timeout(120_000)
            yield page
            page.screenshot(path=tmp_path / "last.png")
        finally:
            server.terminate()


@pytest.mark.services
def test_a_new_seed_is_reloaded_materialized_and_backfilled_from_the_browser(built, page, tmp_path):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    page.goto("/asset-groups")
    page.get_by_role("button", name="Reload definitions").click()
    page.get_by_text("reloaded").first.wait_for()

    page.goto("/assets/mixtures?view=partitions&partition=balanced_2K_pruned_s7")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("button", name="Launch 1 run").click()
    assert eventually(lambda: built.run_statuses() == [dg.DagsterRunStatus.SUCCESS])
    assert built.sql("SELECT status FROM mixtures WHERE seed = 7") == [("current",)]
    assert built.sql("FROM scores WHERE seed = 7") == []
    page.screenshot(path=tmp_path / "materialized.png")

    page.goto("/asset-groups~key%3A%22adapters%22%2B/")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_role("button", name="Missing", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text(BALANCED.replace("s42", "s7"))
    page.screenshot(path=tmp_path / "backfill.png")
    page.get_by_role("button", name="Launch backfill").click()
    assert eventually(lambda: built.run_statuses() == [dg.DagsterRunStatus.SUCCESS] * 5, 600)

    assert built.sql("SELECT DISTINCT seed FROM scores WHERE scheme = 'balanced' ORDER BY 1") == [(7,), (42,)]
    assert built.to_do() == {}
    assert built.sql("SELECT max(seeds) FROM contrasts WHERE status = 'current'") == [(2,)]
    assert "epoch 2: train loss" in built.run_logs()
    page.goto("/runs")
    page.get_by_text("Backfill").first.wait_for()


def test_a_port_that_is_taken_is_named(built):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot be used" in built.cli("ui", "--port", str(taken.getsockname()[1])).stderr
