"""Writing a report's folder."""

import base64
import json
from functools import partial
from pathlib import Path

import jinja2
import matplotlib

from meetmix_assets.core.formats.spreadsheets import write_csv
from meetmix_assets.core.progress import printable
from meetmix_assets.report.answers import ResearchAnswer, answers
from meetmix_assets.report.blocks import Chart, ReportSection, ReportTable, within
from meetmix_assets.report.caveats import caveats_section, checks_warning, warnings_of
from meetmix_assets.report.comparisons import comparisons_section
from meetmix_assets.report.curves import curve_sections
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.latex import to_latex
from meetmix_assets.report.markup import Typesetter, marked
from meetmix_assets.report.minutes import minutes_section
from meetmix_assets.report.opening import choice_section, reasons_section, terms_section, what_was_compared
from meetmix_assets.report.pictures import trade_offs_section
from meetmix_assets.report.plotting import STYLE
from meetmix_assets.report.questions import question_section
from meetmix_assets.report.scores import judge_section, scores_section, screen_section
from meetmix_assets.report.search import search_section
from meetmix_assets.report.specimen import specimen_section
from meetmix_assets.report.training import losses_section, mixtures_section
from meetmix_assets.report.trend import trend_section
from meetmix_assets.report.trust import trust_section

PAGE_WITHOUT_MEETING_TEXT = "report-without-meeting-text.html"


def write_report(evidence: Evidence, with_text: Evidence, page: Path) -> list[ResearchAnswer]:
    """Write the report as one self-contained HTML page, and return its answers to the research questions.

    `tables/`, `figures/`, `record.json`, `references.bib` and the page without meeting text are written beside it.
    That page is made from `evidence` alone, which holds no such text.
    """
    found = answers(evidence)
    with matplotlib.rc_context(STYLE):
        choice, reasons = choice_section(evidence), reasons_section(evidence)
        questions = [question_section(evidence, answer) for answer in found]
        trade_offs, details = trade_offs_section(evidence), _details(evidence)
        terms, quoting = terms_section(evidence), [specimen_section(with_text), minutes_section(with_text)]
        caveats, trend = caveats_section(with_text), trend_section(evidence)
        every = [choice, reasons, trend, *questions, trade_offs, *quoting, *details, caveats, terms]
        blocks = list(within(block for section in every for block in section.blocks))
        images = {
            chart.name: _write_chart(chart, page.parent / "figures") for chart in blocks if isinstance(chart, Chart)
        }
    for table in (block for block in blocks if isinstance(block, ReportTable)):
        _write_table(table, page.parent / "tables")
    record = json.dumps(with_text.record, indent=2, ensure_ascii=False)
    page.with_name("record.json").write_text(record + "\n", encoding="utf-8")
    page.with_name("references.bib").write_text(evidence.record["bibtex"], encoding="utf-8")

    render = partial(
        _template(evidence).render,
        compared=what_was_compared(evidence),
        choice=choice,
        reasons=reasons,
        trend=trend,
        questions=questions,
        evidence=evidence,
        warnings=warnings_of(evidence),
        checks=checks_warning(evidence),
        trade_offs=trade_offs,
        details=details,
        terms=terms,
        images=images,
    )
    page.write_text(printable(render(minutes=quoting, caveats=caveats, record=record)), encoding="utf-8")
    without_text = render(minutes=[], caveats=caveats_section(evidence), record=None)
    page.with_name(PAGE_WITHOUT_MEETING_TEXT).write_text(printable(without_text), encoding="utf-8")
    return found


def _template(evidence: Evidence) -> jinja2.Template:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    setter = Typesetter(evidence.short_names, evidence.study_option)
    jinja.filters |= {
        "typeset": setter.typeset,
        "split": setter.split,
        "marked": marked,
        "kind": lambda block: type(block).__name__,
    }
    return jinja.get_template("page.html")


def _details(evidence: Evidence) -> list[ReportSection]:
    return [
        *curve_sections(evidence),
        search_section(evidence),
        losses_section(evidence),
        mixtures_section(evidence),
        screen_section(evidence),
        judge_section(evidence),
        trust_section(evidence),
        comparisons_section(evidence),
        scores_section(evidence),
    ]


def _write_chart(chart: Chart, folder: Path) -> str:
    """Save the chart as SVG and PDF, and return the SVG in base64."""
    folder.mkdir(exist_ok=True)
    svg = folder / f"{chart.name}.svg"
    chart.figure.savefig(svg, metadata={"Date": None})
    chart.figure.set_layout_engine("none")  # Laying it out again takes as long as drawing it.
    chart.figure.savefig(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
    return base64.b64encode(svg.read_bytes()).decode()


def _write_table(table: ReportTable, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / f"{table.name}.tex").write_text(to_latex(table), encoding="utf-8")
    with (folder / f"{table.name}.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv(file, table.data.columns, table.data.rows())
