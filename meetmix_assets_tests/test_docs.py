"""The manual: its generated pages, its links, and the tutorial's commands."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import meetmix_assets as mm
from meetmix_assets.core.bundled import BUNDLED

DOCS = BUNDLED / "docs"
MANUAL = [BUNDLED / "README.md", *sorted(DOCS.glob("*.md"))]
# Ollama may call out, so it is started where only loopback exists.
WITH_OLLAMA = """
ip link set lo up
ollama serve > ollama.log 2>&1 &
trap "kill $!" EXIT
for _ in $(seq 100); do ollama list > /dev/null 2>&1 && break; sleep 0.3; done
echo "PARAMETER num_thread 1" >> Modelfile
{prepare}
for file in *.transcript; do cp "$file" transcript.txt; {ask} > "$file.minutes" < /dev/null; done
"""


def test_the_reference_is_up_to_date():
    pages = runpy.run_path(str(DOCS / "write_reference.py"))["pages"]()
    stored = {file: file.read_text(encoding="utf-8") for file in (DOCS / "reference").iterdir()}
    assert stored == pages, "Run: python docs/write_reference.py"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*MANUAL, BUNDLED / "CHANGELOG.md", BUNDLED / "CONTRIBUTING.md"], ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def bash(script, folder, *before, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MEETMIX_HOME": str(folder / "data")} | variables
    done = subprocess.run(
        [*before, "bash", "-ec", script], cwd=folder, env=environment, text=True, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def apply_diff(diff, file):
    text = file.read_text()
    for old, new in re.findall(r"^-(.*)\n\+(.*)", diff, re.M):
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory, smollm2):
    """The folder in which the tutorial was followed, and all that its commands printed."""
    folder, exported, printed = tmp_path_factory.mktemp("tutorial"), "", ""
    (folder / "docs").symlink_to(DOCS)
    for language, code in re.findall(r"```(sh|diff)\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.S):
        if language == "diff":
            apply_diff(code, folder / "exports.toml")
        else:
            printed += bash(exported + code, folder)
            exported += "".join(re.findall(r"^export .*\n", code, re.M))
    return folder, printed


@pytest.mark.services
def test_the_tutorial_reaches_a_verdict_and_an_exported_model(tutorial):
    folder, printed = tutorial
    advice = mm.open_study(folder / "exports.toml", home=folder / "data").advise()
    assert advice.leader.scheme in ("balanced", "natural")
    assert advice.headline in " ".join(printed.split())
    assert (folder / "served/model.safetensors").exists()


@pytest.mark.services
def test_ollama_writes_the_scored_minutes_with_the_model_cards_commands(tutorial):
    if not (shutil.which("ollama") and shutil.which("unshare") and os.environ.get("LLAMA_CPP")):
        pytest.skip("it needs ollama and unshare on the PATH, and llama.cpp's sources in LLAMA_CPP")
    folder, _ = tutorial
    card = (folder / "served/README.md").read_text()
    *prepare, ask = re.search(r"```sh\n(python .*?)\n```", card, re.S)[1].splitlines()
    system = re.search(r"smollm2-135m_\w+_s\d+", card)[0]
    scored = mm.open_study(folder / "exports.toml", home=folder / "data").sql(
        f"SELECT transcript, text FROM predictions JOIN meetings USING (domain, meeting_id) WHERE system = '{system}'"
    )
    for number, transcript in enumerate(scored["transcript"]):
        (folder / f"served/{number}.transcript").write_text(transcript)
    script = WITH_OLLAMA.format(prepare="\n".join(prepare), ask=ask)
    isolated = ("unshare", "--map-root-user", "--net")
    bash(script, folder / "served", *isolated, HOME=str(folder), OLLAMA_HOST="127.0.0.1:11434")
    served = [(folder / f"served/{number}.transcript.minutes").read_text().strip() for number in range(len(scored))]
    assert sum(map(str.__eq__, scored["text"], served)) >= 0.8 * len(served) > 0
