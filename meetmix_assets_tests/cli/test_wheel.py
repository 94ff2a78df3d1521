import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from meetmix_assets import __version__

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.services
def test_the_wheel_works_away_from_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT], check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    bundled = Path(python("-c", "from meetmix_assets.core.bundled import BUNDLED; print(BUNDLED)").strip())
    assert bundled.is_relative_to(tmp_path)
    assert (bundled.parent / "py.typed").is_file()
    assert (bundled / "workspace.yaml").is_file()
    assert python("-m", "meetmix_assets", "--version") == f"meetmix {__version__}\n"
    assert wheel.name.startswith(f"meetmix-{__version__}-")
    python("-m", "meetmix_assets", "run", "--until", "mixtures")
    rows = python("-m", "meetmix_assets", "sql", "SELECT count(*) AS n FROM mixture_domains", "--format", "json")
    assert json.loads(rows) == [{"n": 2 * 3 * 3}]  # Schemes, seeds and domains.
