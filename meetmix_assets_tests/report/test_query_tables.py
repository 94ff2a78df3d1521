"""A query's result as a LaTeX table. These queries bring their own rows, so no study has to be built."""

import re
import shutil
import subprocess
from dataclasses import replace

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.report.best_scores import Bold, QueryResult, Vocabulary, best_scores
from meetmix_assets.report.latex import characters_that_need_a_font, to_floats
from meetmix_assets.report.partial_scores import ScoredSystem
from meetmix_assets.report.query_table import query_table
from meetmix_assets.study.metrics import BUILT_IN_METRICS, Metric

KNOWN = Vocabulary(
    BUILT_IN_METRICS | {"errors": Metric("errors", "errors", lower_is_better=True)},
    ["ami", "epm", "macro", "micro"],
    ["balanced", "natural", "zero-shot"],
)
DATABASE = duckdb.connect()
HOSTILE = r"""[1] *a* 50% & #$ ~^ _ {\input{x}} <b> | ` -- '' ,, "q" """


def table(columns, rows, bold=None, query="", digits=None, known=KNOWN, is_bundled=False):
    result = QueryResult(query, columns.split() if isinstance(columns, str) else columns, rows, known)
    return query_table(result, "t", "Scores.", best_scores(result, bold) if bold else None, digits, is_bundled)


def texts(made):
    return [[cell.text for cell in row] for group in made.cells for row in group]


def bold_in(columns, rows, bold=Bold(), **options):  # noqa: B008
    made = table(columns, rows, bold, **options)
    return [cell.text for group in made.cells for row in group for cell in row if cell.style == "best"]


def of_query(query, **options):
    found = DATABASE.execute(query)
    return table([column[0] for column in found.description], found.fetchall(), query=query, **options)


def test_a_small_result_is_a_plain_booktabs_table():
    rows = [("balanced", 42, 2_000_000, 0.31249), ("natural", 12345, None, -0.2)]
    assert to_floats(table("scheme seed n rouge1", rows, Bold())).splitlines() == [
        r"\begin{table}",
        r"\centering",
        r"\caption{Scores. Bold marks the highest value among the rows.}\label{tab:t}",
        r"\small",
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"scheme & seed & n & ROUGE-1 \\",
        r"\midrule",
        r"balanced & 42 & 2,000,000 & \textbf{0.312} \\",
        r"natural & 12345 & -- & $-$0.200 \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("p_value", [0.0, 0.0007, 0.001, 1.0], ["<0.001", "<0.001", "0.001", "1.000"]),
        ("p_adjusted", [1e-9], ["<0.001"]),
        ("significance", [1e-9, 0.2], ["<0.001", "0.200"]),
        ("difference", [-0.0001, 0.0001, -0.25], ["0.000", "0.000", "−0.250"]),
        ("rate", [1e-4, 2.5e-5], ["1.0×10⁻⁴", "2.5×10⁻⁵"]),
        ("mean", [1234.56, 45678.9], ["1,235", "45,679"]),
        ("median", [7.0, 1200.0], ["7", "1,200"]),
        ("score", [1.0, 0.0], ["1.000", "0.000"]),
        ("score", [float("nan"), float("-inf"), None, 0.5], ["NaN", "−∞", "–", "0.500"]),
        ("budgets", [[2000, 4000], [], [1, None]], ["2,000; 4,000", "", "1, –"]),
        ("other", [{"a": [0.12345, 1.5], "b": True}], ["a: (0.123, 1.500); b: yes"]),
    ],
)
def test_numbers_are_rounded_by_column(name, values, shown):
    assert [row[0] for row in texts(table(name, [(value,) for value in values]))] == shown


def test_a_rounded_column_gains_no_zeros_and_digits_overrides_it():
    query = "SELECT round(100 / 3, 1) AS a, round(1 / 3, 5) AS b, 1 / 3 AS c, 0.50 AS d"
    assert texts(of_query(query)) == [["33.3", "0.33333", "0.333", "0.50"]]
    assert texts(of_query(query, digits=1)) == [["33.3", "0.3", "0.3", "0.5"]]


def test_each_figure_of_the_papers_layouts_is_rounded_by_itself():
    assert texts(table("figure 2000000", [("tokens", 399_000.0), ("oversampling", 2.3456)])) == [
        ["tokens", "399,000"],
        ["oversampling", "2.346"],
    ]


def test_each_metric_has_its_own_best_in_its_own_direction():
    rows = [("rouge1", "a", 0.3, 0.1), ("rouge1", "b", 0.2, 0.4), ("errors", "a", 5.5, 1.5), ("errors", "b", 2.5, 7.5)]
    assert (
        bold_in("metric system ami epm", rows)
        == bold_in("m system ami epm", rows)
        == ["0.300", "0.400", "1.500", "2.500"]
    )


def test_ids_counts_and_spreads_are_never_bold():
    rows = [("a", 1, 10, 0.3, 0.01, 0.2, 0.04), ("b", 2, 20, 0.2, 0.02, 0.1, 0.5)]
    assert bold_in("system seed n mean std ci_low p_value", rows, query="WHERE metric = 'rouge1'") == ["0.300"]
    assert bold_in("system seed n mean std ci_low p_value", rows, query="WHERE metric = 'errors'") == ["0.200"]


def test_scores_that_are_printed_alike_tie_and_missing_ones_never_win():
    rows = [("a", float("nan")), ("b", None), ("c", 0.31249), ("d", 0.3116), ("e", 0.311)]
    assert bold_in("system rouge1", rows) == ["0.312", "0.312"]


def test_domains_and_sources_are_not_compared_with_each_other():
    rows = [("a", "ami", 0.1), ("b", "ami", 0.2), ("a", "epm", 0.4), ("b", "epm", 0.3)]
    assert bold_in("system corpus rouge1", rows) == bold_in("system source rouge1", rows) == ["0.200", "0.400"]
    assert bold_in("system corpus rouge1", rows, Bold(within=["none"])) == ["0.400"]
    assert bold_in("system corpus rouge1", rows[:1]) == []


def test_an_outdated_score_never_wins():
    rows = [("a", "outdated", 0.9), ("b", "current", 0.2), ("c", "current", 0.1)]
    assert bold_in("system status rouge1", rows) == ["0.200"]


def test_where_systems_are_columns_each_row_has_a_best():
    rows = [("rouge1", 0.3, 0.2, 0.1, 0.9), ("errors", 3.5, 2.5, 9.5, 0.9)]
    assert bold_in("metric balanced natural zero_shot difference", rows) == ["0.300", "2.500"]
    assert bold_in("metric a b c d", rows, Bold(["a", "c"], across=True)) == ["0.300", "3.500"]


def test_a_mean_with_its_spread_counts_as_the_mean():
    rows = [("rouge1", "a", "0.300 ± 0.900"), ("rouge1", "b", "0.400"), ("rouge1", "c", "0.400 ± 0.001")]
    assert bold_in("metric system ami", rows) == ["0.400", "0.400 ± 0.001"]


def test_the_user_can_name_columns_directions_and_groups():
    rows = [("2M", 0.1, 5), ("2M", 0.2, 6), ("8M", 0.4, 9), ("8M", 0.3, 8)]
    asked = Bold.asked_for(False, ["Gain:max, cost:MIN"], ["budget"], False)
    assert bold_in("budget gain cost", rows, asked) == ["5", "0.200", "0.400", "8"]


@pytest.mark.parametrize(
    ("columns", "bold", "query", "message"),
    [
        ("system gain", Bold(), "", "which columns hold scores"),
        ("figure completeness", Bold(), "", "which columns hold scores"),
        ("system rouge1", Bold(), "PIVOT contrasts ON metric USING any_value(p_value)", "which columns hold scores"),
        ("system score", Bold(), "", "higher or lower is better in 'score'"),
        ("system score", Bold(), "WHERE metric = 'rouge1' OR metric IN ('errors')", "higher or lower"),
        ("system score", Bold(), "WHERE metric != 'errors'", "higher or lower"),
        ("metric score", Bold(), "", "higher or lower"),
        ("system std", Bold(["std"]), "WHERE metric = 'rouge1'", "'std:min'"),
        ("system rouge1", Bold(), "", "rows 1 and 3 have the same labels"),
        ("system score", Bold(["scor:max"]), "", "Did you mean 'score'?"),
        ("system score", Bold(["system:max"]), "", "does not hold numbers"),
    ],
)
def test_what_is_ambiguous_is_refused(columns, bold, query, message):
    with pytest.raises(MeetMixError, match=re.escape(message)):
        table(columns, [("a", 0.1), ("b", 0.2), ("a", 0.3)], bold, query)


def test_likelihoods_under_different_tokenizers_are_not_compared():
    known = Vocabulary(KNOWN.metrics, KNOWN.domains, KNOWN.systems, likelihoods_are_comparable=False)
    rows = [("a", 1, -2.0), ("a", 2, -1.5), ("b", 1, -1.25)]
    for bold in (Bold(), Bold(within=["seed"]), Bold(within=["none"])):
        with pytest.raises(MeetMixError, match="tokenizers"):
            table("model seed likelihood", rows, bold, known=known)
    assert bold_in("model seed likelihood", rows, Bold(within=["model"]), known=known) == ["−1.500"]


@given(st.lists(st.floats(-50, 5000), min_size=2, max_size=8), st.sampled_from(["rouge1", "errors"]))
def test_exactly_the_cells_that_are_printed_as_the_best_are_bold(scores, metric):
    rows = [(str(n), score) for n, score in enumerate(scores)]
    shown = [row[1] for row in texts(table(["system", metric], rows))]
    best = shown[scores.index(min(scores) if metric == "errors" else max(scores))]
    assert bold_in(["system", metric], rows) == [best] * shown.count(best)


def test_a_bundled_querys_constant_labels_move_to_the_caption():
    made = table("model external scheme ami", [("m", None, "a", 0.1), ("m", None, "b", 0.1)], is_bundled=True)
    assert (made.caption, made.header) == ("Scores. All rows have model m.", ["scheme", "ami"])


def test_a_wide_and_long_result_becomes_floats_that_repeat_the_labels_and_lose_no_cell():
    rows = [(f"row{r}", *(r + c / 100 + 0.001 for c in range(30))) for r in range(90)]
    latex = to_floats(table(["system", *(f"c{n}" for n in range(30))], rows))
    assert sorted(map(float, re.findall(r"& (\d+\.\d+)", latex))) == pytest.approx(
        sorted(v for r in rows for v in r[1:])
    )
    assert latex.count("row89 &") == 3
    assert len(set(re.findall(r"\\label\{.*\}", latex))) == latex.count(r"\begin{table") == 9


def test_only_other_scripts_need_a_font():
    assert characters_that_need_a_font(to_floats(table("κ", [("Hledíková, Ondřej ≤ “会”",)]))) == ["会"]


@pytest.mark.services
@pytest.mark.parametrize(
    "preamble", [r"\documentclass{article}", r"\documentclass[twocolumn]{article}\usepackage{graphicx}"]
)
def test_any_result_compiles(tmp_path, preamble):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not on the PATH")
    odd = [HOSTILE, "*\r\n[a]\n\n\x1b\x00", "会议 قرر Совет 😀 κ Ondřej ħ e\u0301", "x" * 500, "word " * 2000, ""]
    latin_1 = "".join(map(chr, range(256)))
    tables = [
        table([HOSTILE, "[b]\nκ"], [(text, 1e-7) for text in (*odd, latin_1)]),
        table("empty result", []),
        table([f"c{n}" for n in range(60)], [[n / 7 for n in range(60)]] * 300, Bold(["c1:min"])),
        table([f"text{n}" for n in range(12)], [["some words " * 8] * 12]),
        of_query("SELECT [1, 2] AS l, {'a': 'b'} AS s, DATE '2026-01-02' AS d, 'a'::BLOB AS b, 1e300, 'inf'::DOUBLE"),
    ]
    body = "\\clearpage\n".join(map(to_floats, tables))
    packages = r"\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
    (tmp_path / "all.tex").write_text(f"{preamble}{packages}\\begin{{document}}{body}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "all.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    assert "Float too large" not in log
    assert "graphicx" not in preamble or "Overfull" not in log
    printed = subprocess.check_output(["pdftotext", "all.pdf", "-"], cwd=tmp_path, text=True)
    assert all(piece in printed for piece in (r"{\input{x}}", "50%", "--", "U+4F1A"))
    assert printed.count("word") >= 2000


def test_a_table_compiles_in_a_paper_that_loads_only_booktabs(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH")
    odd = ['a "quote"', "«a»", "„a“", "Wałęsa", "Þór", "Đorđe"]
    body = "".join(to_floats(replace(table("text", [(text,)]), caption=text)) for text in odd)
    paper = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(paper, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


WITH_A_PARTIAL = replace(
    KNOWN,
    systems=["a", "b", "c", "m", "balanced", "natural", "zero-shot"],
    coverage={
        "rouge1": [
            ScoredSystem(key, key, frozenset(["m", scheme]), {"seed": 1}, key == "c", [score])
            for key, scheme, score in [("a", "balanced", 0.4), ("b", "zeroshot", 0.5), ("c", "natural", 0.8123)]
        ]
    },
)


@pytest.mark.parametrize(
    ("columns", "rows", "marked"),
    [
        ("who rouge1", [("a", 0.4), ("b", 0.5), ("c", 0.8)], "c (partial)"),
        ("scheme rouge1", [("balanced", 0.4), ("zero-shot", 0.5), ("natural", 0.8)], "natural (partial)"),
        ("metric a b c", [("rouge1", 0.4, 0.5, 0.8)], "c (partial)"),
        ("metric a b c", [("rouge1", 0.4, 0.5, 0.8), ("rouge2", None, None, 0.1)], "0.800 (partial)"),
        ("system rouge1 rouge2", [("a", 0.4, None), ("b", 0.5, None), ("c", 0.8, 0.1)], "0.800 (partial)"),
    ],
)
def test_a_partial_system_is_marked_and_never_bold_however_the_result_names_it(columns, rows, marked):
    assert bold_in(columns, rows, known=WITH_A_PARTIAL) == ["0.500"]
    made = table(columns, rows, known=WITH_A_PARTIAL)
    assert [text for row in [made.header, *texts(made)] for text in row if "partial" in text] == [marked]


def test_a_best_score_that_may_be_a_partial_system_s_is_refused():
    assert bold_in("label rouge1", [("Ours", 0.4), ("Base", 0.5)], known=WITH_A_PARTIAL) == ["0.500"]
    with pytest.raises(MeetMixError, match="partial on rouge1"):
        bold_in("label rouge1", [("Ours", 0.4), ("Theirs", 0.81)], known=WITH_A_PARTIAL)
