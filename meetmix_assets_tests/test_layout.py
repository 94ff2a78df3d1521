"""Adding an asset, a metric or an executor takes one new module and one line, as CONTRIBUTING.md shows."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import meetmix_assets
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT

PACKAGE = Path(meetmix_assets.__file__).parent

USE_ALL_THREE = """
import json, meetmix_assets as mm
study = mm.open_study("study.toml", home="home")
result = study.run()
print(json.dumps({
    "built": result.built,
    "lines": study.sql("SELECT count(*) FROM minutes_lengths").item(),
    "contrasts": study.sql("SELECT count(*) FROM contrasts WHERE metric = 'compression' AND lower_is_better").item(),
    "ranked": [candidate.score for candidate in study.advise(metric="compression").ranking],
    "report": result.report.read_text(),
}))
"""


@pytest.mark.services
def test_the_examples_in_contributing_add_an_asset_a_metric_and_an_executor(built, tmp_path):
    checkout = tmp_path / "checkout"
    package = shutil.copytree(PACKAGE, checkout / PACKAGE.name)
    for name in ("sql", "data", "dagster.yaml"):
        (checkout / name).symlink_to(BUNDLED / name)
    blocks = re.findall(r"```\w+\n# (\S+\.py)(?:: add after ([^\n]+))?\n(.*?)```", _contributing(), re.DOTALL)
    assert [bool(after) for _, after, _ in blocks] == [False, True] * 3
    for name, after, code in blocks:
        if after:
            assert len(code.splitlines()) == 1
            code = (package / name).read_text().replace(f"{after}\n", f"{after}\n{code}")
        (package / name).write_text(code)

    built.append('[executor]\nkind = "logged"')
    built.edit("max_new_tokens = 12", "max_new_tokens = 11")  # So that the executor has minutes to write.
    environment = built.environment | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, "-c", USE_ALL_THREE]
    result = subprocess.run(command, cwd=built.folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert {f"minutes_lengths/{BALANCED}", f"compression_scores/{ZERO_SHOT}"} <= set(found["built"])
    assert found["lines"] == 2 * 4
    assert found["contrasts"] == 4
    assert found["ranked"] == sorted(found["ranked"])
    assert "Compression (lower is better)" in found["report"]
    assert f"the logged executor builds predictions/{BALANCED}" in result.stderr


def _contributing():
    return (BUNDLED / "CONTRIBUTING.md").read_text()
