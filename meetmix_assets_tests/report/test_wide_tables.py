import polars as pl

from meetmix_assets.report.blocks import ReportTable
from meetmix_assets.report.latex import to_latex
from meetmix_assets.report.markup import Typesetter

DOMAINS = [f"domain{n}" for n in range(20)]
WIDE = ReportTable("wide", "Scores.", ["system", *DOMAINS], [[["a", *map(str, range(20))]]], pl.DataFrame())


def test_a_wide_table_is_split_into_tables_that_repeat_the_labels_and_lose_no_column():
    parts = Typesetter({}, "s").split(WIDE)
    assert [part.cells[0][0][0].text for part in parts] == ["a"] * 3
    assert [title for part in parts for title in part.header[1:]] == DOMAINS
    assert [cell.text for part in parts for cell in part.cells[0][0][1:]] == list(map(str, range(20)))


def test_a_wide_table_is_split_in_latex():
    assert to_latex(WIDE).count("system &") == 2
