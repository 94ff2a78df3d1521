"""Word files, Markdown and PDFs give the text that a person sees in them."""

import io

import docx
import matplotlib
import pytest
from docx.enum.style import WD_STYLE_TYPE
from matplotlib.figure import Figure

from meetmix_assets.meetings.corpora.transcripts import document_text


def text_of(document, is_minutes=True):
    document.save(file := io.BytesIO())
    return document_text("a.docx", file.getvalue(), is_minutes=is_minutes)


@pytest.mark.parametrize("is_minutes", [True, False])
@pytest.mark.parametrize("switch", ["strike", "double_strike", "hidden"])
@pytest.mark.parametrize("set_on", ["run", "character style", "paragraph style"])
def test_struck_and_hidden_text_is_left_out(switch, set_on, is_minutes):
    document = docx.Document()
    paragraph = document.add_paragraph()
    before, old, new = map(paragraph.add_run, ("Pay ", "90", " 60 euros."))
    if set_on == "run":
        setattr(old.font, switch, True)
    else:
        kind = WD_STYLE_TYPE.CHARACTER if set_on == "character style" else WD_STYLE_TYPE.PARAGRAPH
        base, style = (document.styles.add_style(name, kind) for name in ("Old", "Older"))
        setattr(base.font, switch, True)
        style.base_style = base
        (old if set_on == "character style" else paragraph).style = style
        for run in (before, new):
            setattr(run.font, switch, False)
    assert text_of(document, is_minutes) == "Pay 60 euros."


def test_struck_markdown_is_left_out():
    text = "Pay ~~90~~ 60 euros by <del>May</del>June, for ~5 or ~6 days.\n~~~\ncode\n~~~"
    assert document_text("a.md", text.encode()) == "Pay 60 euros by June, for ~5 or ~6 days.\n~~~\ncode\n~~~"


def table_with(rows, *merges):
    document = docx.Document()
    table = document.add_table(len(rows), len(rows[0]))
    for first, last in merges:
        table.cell(*first).merge(table.cell(*last))
    for number, row in enumerate(rows):
        for column, text in enumerate(row):
            if text:
                table.cell(number, column).text = text
    return document


def test_a_merged_cell_keeps_its_rows_and_its_column():
    rows = [["Action", "Owner", "Due"], ["Paint", "Li", "May"], ["Sweep", "", ""], ["Close", "", ""], ["Pay", "", ""]]
    document = table_with(rows, ((1, 2), (3, 2)), ((3, 0), (3, 1)))
    assert text_of(document).split("\n")[1:] == ["Paint | Li | May", "Sweep |  | May", "Close |  | May", "Pay"]


def test_a_row_that_is_struck_out_leaves_no_owner_behind():
    document = table_with([["Li", "Paint"], ["", "Sweep"]], ((0, 0), (1, 0)))
    document.tables[0].cell(1, 1).paragraphs[0].runs[0].font.strike = True
    assert text_of(document) == "Li | Paint"


def test_a_transcripts_merged_cell_names_the_speaker_in_each_row():
    assert text_of(table_with([["Li", "Yes."], ["", "No."]], ((0, 0), (1, 0))), False) == "Li | Yes.\nLi | No."


def test_a_pdf_from_right_to_left_is_read_in_order():
    lines = [
        "יואב יתקשר אל Acme Ltd עד 12 במרץ (יום שני), בשעה 10:30.",
        "3 הצעות התקבלו, ועוד 25% נדחו.",
        "כולם 😀 הסכימו.",
        "الميزانية هي 450 دينارا على الأكثر، ولا تزيد.",
        "The owner is יואב כהן and the cost is 450.",
    ]
    figure, file = Figure((12, 3)), io.BytesIO()
    for number, line in enumerate(lines):
        figure.text(0.05, 0.9 - 0.2 * number, line)
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(file, format="pdf")
    assert document_text("a.pdf", file.getvalue()).split("\n") == lines
