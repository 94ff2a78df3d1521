"""Both constraints files can be installed on each Python and platform that the README names."""

import os
import subprocess
import sys
import tomllib

import pytest

from meetmix_assets.core.bundled import BUNDLED

LINUX, MACOS = "x86_64-manylinux_2_31", "aarch64-apple-darwin"


@pytest.mark.services
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize(
    ("constraints", "platform"),
    [("constraints.txt", LINUX), ("constraints.txt", MACOS), ("constraints-gpu.txt", LINUX)],
)
def test_every_extra_resolves_to_wheels(constraints, platform, python):
    """The resolver reads only each package's metadata, so nothing is installed."""
    extras = set(tomllib.loads((BUNDLED / "pyproject.toml").read_text())["project"]["optional-dependencies"])
    if constraints == "constraints.txt":
        extras.remove("gpu")
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--constraint", constraints),
        *(f"--extra={extra}" for extra in extras),
        *("--python", sys.executable, "--python-version", python, "--python-platform", platform),
        *("--only-binary=:all:", "--no-binary=rouge-score"),  # It has no wheel, and needs no compiler.
    ]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    resolved = subprocess.run(command, cwd=BUNDLED, env=environment, capture_output=True, text=True)
    assert resolved.returncode == 0, resolved.stderr
