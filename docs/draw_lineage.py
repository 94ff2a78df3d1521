"""Redraw lineage.png: a screenshot of the Dagster UI, on a study that has every kind of asset.

    python docs/draw_lineage.py

It needs `chromium` on the PATH and the `dev` extra. Nothing is trained, and no model is downloaded.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

HOST = "127.0.0.1"
STUDY = """
extends = "short-meetings"
corpora = { mb = {}, epm = {} }
pruning = { method = "lexicon" }
metrics.custom.brevity = { function = "mine.py:brevity" }
schemes.best = { kind = "search" }

[[grid]]
models = ["smollm2-135m"]
schemes = ["zero-shot", "best", "balanced", "natural"]
budgets = ["24K"]
"""


def wait_for(port: int, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(1)
    sys.exit("meetmix ui did not start.")


def take_screenshot(port: int, file: Path) -> None:
    with sync_playwright() as playwright:
        only_loopback = f"--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE {HOST}"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[only_loopback])
        page = browser.new_page(viewport={"width": 3000, "height": 1100})
        page.goto(f"http://{HOST}:{port}/asset-groups")
        page.get_by_text("Global asset lineage").wait_for()
        page.wait_for_timeout(5000)
        page.keyboard.press("Alt+e")  # Expands every group.
        page.get_by_text("searched_shares").first.wait_for()
        page.wait_for_timeout(3000)
        page.screenshot(path=file)


def main() -> None:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "everything.toml")).write_text(STUDY)
        Path(folder, "mine.py").write_text("def brevity(minutes, references, transcript):\n    return -len(minutes)\n")
        command = [sys.executable, "-m", "meetmix_assets", "ui", "--study", str(study), "--port", str(port)]
        with subprocess.Popen(command, env=os.environ | {"MEETMIX_HOME": folder}) as server:
            try:
                wait_for(port, server)
                take_screenshot(port, Path(__file__).with_name("lineage.png"))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
