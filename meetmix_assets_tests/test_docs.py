"""The manual: its generated pages, its links, and the tutorial's commands."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import meetmix_assets as mm
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets_tests import card_servers

DOCS = BUNDLED / "docs"
MANUAL = [BUNDLED / "README.md", *sorted(DOCS.glob("*.md"))]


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


def bash(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MEETMIX_HOME": str(folder / "data")}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, text=True, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_shows_a_meeting_as_it_is_exported(tmp_path):
    runpy.run_path(str(DOCS / "sample_exports.py"))["main"](tmp_path)
    page = (DOCS / "tutorial.md").read_text()
    for file in ("council-01.vtt", "council-01.minutes.md"):
        assert (tmp_path / "council/train" / file).read_text()[:200] in page


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory, smollm2):
    """The folder in which the tutorial was followed in half of its hours, and all that its commands printed."""
    folder, exported, printed = tmp_path_factory.mktemp("tutorial"), "", ""
    (folder / "docs").symlink_to(DOCS)
    for code in re.findall(r"```sh\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.S):
        printed += bash(exported + code.replace("--hours 0.2", "--hours 0.1"), folder)
        exported += "".join(re.findall(r"^export .*\n", code, re.M))
    return folder, printed


@pytest.mark.services
def test_the_tutorial_reaches_a_verdict_and_an_exported_model(tutorial):
    folder, printed = tutorial
    advice = mm.open_study(folder / "exports.toml", home=folder / "data").advise()
    assert advice.leader.scheme in ("balanced", "natural")
    assert advice.headline in " ".join(printed.split())
    assert advice.max_loss is not None
    assert (folder / "served/model.safetensors").exists()


@pytest.mark.services
def test_the_tutorial_measures_the_cpu_and_judges_every_system(tutorial):
    folder, printed = tutorial
    assert "The speeds were measured on this CPU." in " ".join(printed.split())
    study = mm.open_study(folder / "exports.toml", home=folder / "data")
    assert study.sql("SELECT system FROM systems EXCEPT SELECT system FROM fact_verdicts").is_empty()


@pytest.fixture(scope="module")
def served(tutorial):
    """The tutorial's export, and every third test meeting's transcript with its scored minutes."""
    folder, _ = tutorial
    system = re.search(r"smollm2-135m_\w+_s\d+", (folder / "served/README.md").read_text())[0]
    scored = mm.open_study(folder / "exports.toml", home=folder / "data").sql(
        f"SELECT transcript, text FROM predictions JOIN meetings USING (domain, meeting_id) WHERE system = '{system}' "
        "ORDER BY domain, meeting_id"
    )
    return folder / "served", dict(scored.rows()[::3])


@pytest.mark.services
@pytest.mark.parametrize("server", card_servers.SERVERS)
def test_the_cards_commands_serve_the_scored_tokens_and_minutes(served, smollm2, server):
    folder, scored = served
    answers = card_servers.follow_card(folder, server, list(scored))
    encoder, prompt = ChatEncoder.load(smollm2), load_prompt("summary", folder / "prompt.txt")
    assert [answer.tokens for answer in answers] == [encoder.encode_prompt(prompt.chat(transcript=t)) for t in scored]
    assert sum(a.minutes == text for a, text in zip(answers, scored.values(), strict=True)) >= 0.8 * len(scored) > 0
