"""The example of docs/own-idea.md, run from the page's own code blocks."""

import re
import shutil

import pytest

import meetmix_assets as mm
from meetmix_assets_tests.test_docs import DOCS, bash

ON_ANOTHER_MODEL = '[tokens]\ntokenizer = "{0}"\n[models."smollm2-135m"]\nid = "{0}"\n'


def follow_own_idea(folder, settings=""):
    """Save each block under the name that the sentence before it gives, and run the commands."""
    (folder / "docs").symlink_to(DOCS)
    exported = printed = ""
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", (DOCS / "own-idea.md").read_text(), re.S):
        if language == "sh":
            printed += bash(exported + code, folder)
            exported += "".join(re.findall(r"^export .*\n", code, re.M))
        elif name := re.search(r"Save this [\w ]*as `(.*?)`", prose):
            (folder / name[1]).write_text(code + (settings if language == "toml" else ""))
    return printed


@pytest.mark.services
def test_the_worked_example_ends_in_a_table_that_compiles(tmp_path, tiny_model):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH")
    follow_own_idea(tmp_path, ON_ANOTHER_MODEL.format(tiny_model.location))
    study = mm.open_study(tmp_path / "idea.toml", home=tmp_path / "data")
    ratings = study.sql(
        "SELECT split_part(mixture, '_', 1), min(attributes->>'quality') "
        "FROM mixture_items JOIN meetings USING (domain, meeting_id) GROUP BY ALL"
    )
    assert dict(ratings.rows()) == {"well-rated": "5", "balanced": "1"}
    [(gap, seeds)] = study.sql(
        "SELECT difference, seeds FROM contrasts WHERE question = 'schemes' AND metric = 'rougeLsum' AND headline "
        "AND domain = 'macro' AND arm_a LIKE '%well-rated%'"
    ).rows()
    assert seeds in (2, 3)
    assert f"{abs(gap):.3f}" in re.search(r"(?i)macro &.*", (tmp_path / "quality.tex").read_text())[0]
    assert (tmp_path / "paper.pdf").read_bytes().startswith(b"%PDF")
