"""The forecast of `meetmix init --hours`, beside the time that its study then takes on the tutorial's meetings.

    python -m benchmarks.init_hours FOLDER --hours 0.2

FOLDER keeps the meetings, the study and each command's output. Run it on an idle machine that has the models already,
because the forecast leaves out downloads. `overhead` is the time of the run outside its partitions' builds.
"""

import os
import runpy
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.measuring import options_parser, show
from meetmix_assets.api.plan import forecast
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.engine.forecast.cpu.speeds import measured_speeds
from meetmix_assets.engine.forecast.whole_run import OVERHEAD
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import select_partitions


def timed_command(folder: Path, *arguments: str) -> float:
    environment = os.environ | {"MEETMIX_HOME": str(folder / "data"), "MEETMIX_STUDY": "exports.toml"}
    command, started = [sys.executable, "-m", "meetmix_assets", *arguments], time.monotonic()
    with (folder / f"{arguments[0]}.log").open("w") as output:
        subprocess.run(command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT, check=True)
    return time.monotonic() - started


def seconds_by_asset(workspace: Workspace) -> dict[str, float]:
    planner, seconds = Planner(workspace), defaultdict[str, float](float)
    for partition in select_partitions(workspace):
        if output := planner.current(partition):
            seconds[partition.asset] += output.manifest.seconds
    return seconds


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--hours", type=float, default=0.2)
    options = parser.parse_args()
    folder = options.folder.absolute()
    folder.mkdir(parents=True)
    runpy.run_path(str(BUNDLED / "docs/sample_exports.py"))["main"](folder / "exports")

    init_seconds = timed_command(folder, "init", "exports", "--hours", str(options.hours))
    workspace = Workspace.open(folder / "exports.toml", folder / "data")
    expected = forecast(workspace, select_partitions(workspace)).run_time
    run_seconds = timed_command(folder, "run", "--quiet")

    taken = seconds_by_asset(workspace.reopened())
    taken[OVERHEAD] = run_seconds - sum(taken.values())
    asked_seconds, speeds = 3600 * options.hours, measured_speeds(workspace.folder)
    results = {
        "asked_seconds": round(asked_seconds),
        "forecast_seconds": round(3600 * expected.hours),
        "run_seconds": round(run_seconds),
        "run_over_asked": round(run_seconds / asked_seconds, 2),
        "run_over_forecast": round(run_seconds / (3600 * expected.hours), 2),
        "init_seconds": round(init_seconds),
        "by_asset": {
            asset: f"forecast {3600 * expected.by_asset.get(asset, 0):.1f} s, took {seconds:.1f} s"
            for asset, seconds in taken.items()
        },
        "speeds": speeds and vars(speeds),
    }
    show(results, options)


if __name__ == "__main__":
    main()
