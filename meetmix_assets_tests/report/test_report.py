"""The report of a stored study, whose minutes hold what HTML, LaTeX and spreadsheets would act on."""

import csv
import html
import json
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

import meetmix_assets as mm
from meetmix_assets.assets import engines
from meetmix_assets.meetings.corpora.public.catalogue import bibliography
from meetmix_assets_tests.pages import sentences_of
from meetmix_assets_tests.scripted import ScriptedEngine, literal_judge
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, SmallStudy

LONG_NAME = "a-vendor-with-a-very-long-name-" + "x" * 30
OTHER_SCRIPTS = "قرر المجلس تأجيل الميزانية.\n" + "会议决定推迟预算" * 40
HOSTILE = "=1+1 <script>document.title = 'run'</script> 50%&_ #$ ~^ {\\input{x}}.\n[1] *Next* <img src=x> line."

CUT_OFF = """selector => [...document.querySelectorAll(selector)]
    .filter(element => element.getBoundingClientRect().right > innerWidth + 1)
    .map(element => element.tagName + element.id)"""

# A word's boxes are on two lines only if it was broken. Hyphens and underscores are fair places, and so is a word
# that is wider than the line.
BROKEN = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (let node; node = walker.nextNode();) {
        for (const match of node.data.matchAll(/(?<![\\w.])(?:[+−]?\\d[\\d.,]*%?|[A-Za-z]{2,20})(?!\\w)/g)) {
            const range = new Range();
            range.setStart(node, match.index);
            range.setEnd(node, match.index + match[0].length);
            const boxes = [...range.getClientRects()].filter(box => box.width);
            if (new Set(boxes.map(box => Math.round(box.top))).size > 1) broken.push(match[0]);
        }
    }
    return broken;
}"""
SMALLEST_POINTS = """Math.min(...[...document.querySelectorAll('table *')]
    .map(element => parseFloat(getComputedStyle(element).fontSize) * 72 / 96))"""
OPEN_ALL = "document.querySelectorAll('details').forEach(details => details.open = true)"


@pytest.fixture(scope="module")
def reported(tmp_path_factory, _built_once):
    study = SmallStudy(shutil.copytree(_built_once.folder, tmp_path_factory.mktemp("report") / "s", symlinks=True))
    for scheme, text_of in (
        ("balanced", lambda row: f"{HOSTILE} {row['summary'] * 3}\n{OTHER_SCRIPTS}"),
        ("natural", lambda _: HOSTILE),
    ):
        study.add_external(text_of, scheme, f'model = "tiny"\nscheme = "{scheme}"\nbudget = "2K"\nseed = 1')
    study.add_external(lambda row: row["source"][:80], LONG_NAME)
    study.append('[judge]\neven_if_unreliable = true\nmodel = "tiny"\nsystems = ["external_*"]')
    study.edit('name = "small"', 'name = "small"\nnotice = "<b>Note</b>"')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engines, "open_engine", lambda *_: ScriptedEngine(literal_judge))
        study.build(until="contrasts")
    study.edit("seeds = [42]", "seeds = [42, 7]")
    study.result = study.cli("report", "--out", str(study.folder / "out"))
    assert study.result.returncode == 0, study.result.stderr
    return study


def test_report_trains_nothing_and_records_what_it_was_made_from(reported):
    assert reported.result.stdout == f"{reported.folder / 'out' / 'report.html'}\n"
    assert "adapters/tiny_balanced_2K_pruned_s7" in reported.to_do()
    record = json.loads((reported.home / "small/report/record.json").read_text())
    assert (record["settings"]["training"]["r"], "{transcript}" in record["prompts"]["summary"]) == (4, True)
    assert "adapters" in next(iter(record["model_revisions"].values()))
    assert record["versions"]["torch"]
    assert (reported.folder / "out/references.bib").read_text() == record["bibtex"] == bibliography([])
    figures = reported.folder / "out/figures"
    assert (
        {f.stem for f in figures.glob("*.pdf")} == {f.stem for f in figures.glob("*.svg")} > {"mixtures", "losses_tiny"}
    )


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (1280, "dark"), (390, "light"), (390, "dark")])
@pytest.mark.services
def test_the_page_opens_offline_fits_the_window_and_runs_nothing(reported, tmp_path, width, theme):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    alone = shutil.copy(reported.folder / "out/report.html", tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page, asked = browser.new_page(viewport={"width": width, "height": 800}, bypass_csp=True), []
        page.on("request", lambda request: asked.append(request.url))
        page.emulate_media(color_scheme=theme)
        page.goto(f"file://{alone}")
        picture = page.locator("#section-choice .dots").bounding_box()
        assert picture["y"] + picture["height"] <= 800
        page.screenshot(path=tmp_path / "report.png", full_page=True)
        page.evaluate(OPEN_ALL)
        assert page.evaluate(BROKEN) == []
        is_light = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        assert is_light == (theme == "light")
        assert all(page.locator(link.get_attribute("href")).count() for link in page.locator("a[href^='#']").all())
        assert "NULL" not in " ".join(page.locator("td.number").all_inner_texts())
        assert "`" not in page.locator("body").inner_text()
        assert [url for url in asked if not url.startswith("data:")] == [f"file://{alone}"]
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert (page.title(), page.locator("script, b").count()) == ("MeetMix report: small", 0)
        assert HOSTILE in page.locator("#minutes").inner_text()
        assert "unsupported" in page.locator("#facts_of_minutes").inner_text()
        assert "Some scores are" in page.locator("#section-choice").inner_text()
        assert "1 of 2 seeds" in page.locator("#zero-shot_rougeLsum").inner_text()
        assert "Cannot tell yet" in page.locator("#rq1").inner_text()
        assert page.evaluate(CUT_OFF, "#section-choice *, .prose *, figure *") == []
        assert "unsupported by the transcript" in page.locator("#extremes_design").inner_text()
        assert page.locator("#extremes_design tbody").first.locator("td").first.bounding_box()["width"] > 300


@pytest.mark.services
def test_printing_keeps_every_column_and_the_folded_tables(reported, tmp_path):
    if not (chromium := shutil.which("chromium")) or not shutil.which("pdftotext"):
        pytest.skip("chromium and pdftotext are not both on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page(viewport={"width": 640, "height": 800}, bypass_csp=True)  # A4, less its margins.
        page.goto((reported.folder / "out/report.html").as_uri())
        page.emulate_media(media="print")
        assert page.evaluate(CUT_OFF, "body *") == []
        assert page.evaluate(BROKEN) == []
        assert page.evaluate(SMALLEST_POINTS) >= 7
        page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = " ".join(subprocess.check_output(["pdftotext", "report.pdf", "-"], cwd=tmp_path, text=True).split())
    assert "Oversampling is the draws per distinct meeting" in printed  # The caption of a folded table.
    assert "Checks that failed on the partitions" in printed


def test_the_page_for_sharing_has_no_meeting_text(reported):
    shared = mm.open_study(reported.file, home=reported.home).report(reported.folder / "shared", meeting_text=False)
    assert list(shared.parent.iterdir()) == [shared]
    page, whole = (html.unescape(file.read_text()) for file in (shared, reported.folder / "out/report.html"))
    texts = reported.sql(
        "SELECT text FROM reference_minutes UNION SELECT fact FROM fact_verdicts UNION SELECT text FROM predictions"
    )
    starts = [text[:25] for (text,) in texts if len(text) > 25]
    assert any(start in whole for start in starts)
    assert [start for start in starts if start in page] == []
    assert "Which system to use" in page


def test_a_report_whose_every_score_is_outdated_is_replaced(built):
    built.build(until="report")
    page = built.workspace.folder.root / "report/report.html"
    assert 'id="scores_rougeLsum"' in page.read_text()
    built.edit("window = 400", "window = 390")
    with pytest.raises(mm.MeetMixError, match="has been replaced"):
        mm.open_study(built.file, home=built.home).report()
    text = sentences_of(page)
    assert 'id="scores_rougeLsum"' not in text
    assert "No system can be recommended" in text
    assert f"affects training: {BALANCED}. Undo the change, or run `meetmix run --rebuild --study study.toml`" in text
    assert f"since scoring: {ZERO_SHOT}. Run `meetmix run --study study.toml`" in text


def test_minutes_stay_text_in_csv(reported):
    with (reported.folder / "out/tables/minutes.csv").open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["text"].startswith(f"'{HOSTILE}")


def test_minutes_stay_text_in_latex(reported):
    written = (reported.folder / "out/tables/minutes.tex").read_text()
    assert r"50\%\&\_ \#\$ \textasciitilde{}\textasciicircum{} \{\textbackslash{}input\{x\}\}" in written
    assert r"\textless{}script\textgreater{}" in written


@pytest.mark.services
def test_every_table_compiles(reported, tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not on the PATH")
    tables = "\n".join(f"{file.read_text()}\\clearpage" for file in (reported.folder / "out/tables").glob("*.tex"))
    tables = tables.translate({ord(letter): None for letter in OTHER_SCRIPTS if not letter.isascii()})  # Needs XeLaTeX.
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,longtable}"
    (tmp_path / "all.tex").write_text(f"{preamble}\\begin{{document}}{tables}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert "50%&_" in subprocess.check_output(["pdftotext", "all.pdf", "-"], cwd=tmp_path, text=True)


def test_advise_names_what_it_leaves_out(reported):
    advice = json.loads(reported.cli("advise", "--json", "--weights", "design=3,standup=1").stdout)
    assert (advice["best"]["name"], advice["verdict"]) == (f"external_{LONG_NAME}", "cannot tell")
    assert "tiny_balanced_2K_pruned_s7" in advice["notes"][0]
    query = f"SELECT domain, score FROM scores WHERE system = 'external_{LONG_NAME}' AND metric = 'rougeLsum'"
    scores = dict(reported.sql(query))
    assert advice["best"]["score"] == pytest.approx(0.75 * scores["design"] + 0.25 * scores["standup"])
    assert "too few test meetings" in reported.cli("advise").stdout
