import shutil
import subprocess

import pytest

from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE, bibliography

DOCUMENT = (
    r"\documentclass{article}\begin{document}\nocite{*}\bibliographystyle{abbrv}\bibliography{references}\end{document}"
)


def test_only_the_paper_and_the_named_corpora_are_cited():
    entries = [line for line in bibliography(["icsi"]).splitlines() if line.startswith("@")]
    assert entries == ["@misc{sood2026token,", "@inproceedings{janin2003icsi,"]


@pytest.mark.services
def test_every_entry_compiles_without_a_warning(tmp_path):
    if not all(map(shutil.which, ("pdflatex", "bibtex", "pdftotext"))):
        pytest.skip("pdflatex, bibtex or pdftotext is not on the PATH")
    (tmp_path / "references.bib").write_text(bibliography(CATALOGUE), encoding="ascii")
    (tmp_path / "paper.tex").write_text(DOCUMENT)

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("pdflatex", "-halt-on-error", "paper")
    assert "Warning" not in run("bibtex", "paper")
    run("pdflatex", "-halt-on-error", "paper")
    text = run("pdftotext", "paper.pdf", "-")
    assert all(name in text for name in ("2608.15935", "AMI", "ICSI", "ELITR", "AutoMin", "MeetingBank"))
