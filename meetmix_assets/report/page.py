"""Writing a report's folder."""

import base64
import json
from pathlib import Path

import jinja2
import matplotlib

from meetmix_assets.core.formats.spreadsheets import write_csv
from meetmix_assets.core.progress import printable
from meetmix_assets.report.answers import ResearchAnswer, answers
from meetmix_assets.report.blocks import Chart, ReportSection, ReportTable
from meetmix_assets.report.caveats import caveats_section, warnings_of
from meetmix_assets.report.comparisons import comparisons_section
from meetmix_assets.report.curves import curve_sections
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.opening import opening_sections
from meetmix_assets.report.latex import to_latex
from meetmix_assets.report.minutes import minutes_section
from meetmix_assets.report.plotting import STYLE
from meetmix_assets.report.scores import judge_section, scores_section, screen_section
from meetmix_assets.report.search import search_section
from meetmix_assets.report.specimen import specimen_section
from meetmix_assets.report.training import losses_section, mixtures_section
from meetmix_assets.report.trust import trust_section

PAGE_WITHOUT_MEETING_TEXT = "report-without-meeting-text.html"

_TEMPLATE = Path(__file__).with_name("page.html")


def write_report(evidence: Evidence, with_text: Evidence, page: Path) -> list[ResearchAnswer]:
    """Write the report as one self-contained HTML page, and return its answers to the research questions.

    `tables/`, `figures/`, `record.json` and the page without meeting text are written beside it. That page is
    made from `evidence` alone, which holds no such text.
    """
    with matplotlib.rc_context(STYLE):
        opening, early, late = opening_sections(evidence), _early_sections(evidence), _late_sections(evidence)
        quoting = [minutes_section(with_text), specimen_section(with_text)]
        sections = [section for section in (*early, *quoting, *late, caveats_section(with_text)) if section.blocks]
        to_share = [section for section in (*early, *late, caveats_section(evidence)) if section.blocks]
        blocks = [block for section in (*opening, *sections) for block in section.blocks]
        images = {
            chart.name: _write_chart(chart, page.parent / "figures") for chart in blocks if isinstance(chart, Chart)
        }
    for table in (block for block in blocks if isinstance(block, ReportTable)):
        _write_table(table, page.parent / "tables")
    record = json.dumps(with_text.record, indent=2, ensure_ascii=False)
    page.with_name("record.json").write_text(record + "\n", encoding="utf-8")

    found = answers(evidence)
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = jinja.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    shared = {
        "evidence": evidence,
        "warnings": warnings_of(evidence),
        "opening": opening,
        "answers": found,
        "images": images,
    }
    page.write_text(printable(template.render(**shared, sections=sections, record=record)), encoding="utf-8")
    without_text = template.render(**shared, sections=to_share, record=None)
    page.with_name(PAGE_WITHOUT_MEETING_TEXT).write_text(printable(without_text), encoding="utf-8")
    return found


def _early_sections(evidence: Evidence) -> list[ReportSection]:
    return [*curve_sections(evidence), search_section(evidence)]


def _late_sections(evidence: Evidence) -> list[ReportSection]:
    return [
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
