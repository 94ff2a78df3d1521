"""The queries in sql/, on a study that has one of everything."""

import json
import shutil

import duckdb
import numpy as np
import pytest
from scipy import stats

from meetmix_assets.api.sql import bundled_queries, list_queries, run_query
from meetmix_assets.assets import engines
from meetmix_assets.engine.database import refresh_database
from meetmix_assets_tests.scripted import ScriptedEngine, literal_judge
from meetmix_assets_tests.studies import SmallStudy, read_rows, write_rows

TABLE_5 = {
    "ami": (0.122, 0.155, 0.018, 0.034),
    "icsi": (0.202, 0.141, 0.027, 0.040),
    "elitr": (0.089, 0.072, 0.010, 0.032),
    "epm": (-0.039, -0.178, -0.006, -0.031),
    "mb": (-0.039, -0.061, -0.007, -0.014),
}


@pytest.fixture(scope="module")
def full(tmp_path_factory, _built_once):
    """Its small domain is called ami, and its external minutes state the paper's labels."""
    study = SmallStudy(shutil.copytree(_built_once.folder, tmp_path_factory.mktemp("full") / "s", symlinks=True))
    study.edit("[corpora.design]", "[corpora.ami]")
    study.edit('name = "small"', 'name = "small"\nbaseline = "external_run-0"')
    study.edit("window = 400", "window = 330")
    runs = [("mistral-7b", "zero-shot", "")]
    runs += [
        (model, scheme, f'budget = "{budget}"\ncondition = "{condition}"\nseed = {seed}')
        for scheme in ("balanced", "natural")
        for model, budget, condition, seed in [
            ("mistral-7b", "2M", "pruned", 42),
            ("mistral-7b", "2M", "pruned", 2),
            ("mistral-7b", "4M", "pruned", 42),
            ("mistral-7b", "2M", "unpruned", 42),
            ("llama-3.2-3b", "2M", "pruned", 42),
        ]
    ]
    runs += [("mistral-7b", "example", 'condition = "pruned"\nseed = 1')]
    for n, (model, scheme, more) in enumerate(runs):
        stated = f'model = "{model}"\nscheme = "{scheme}"\n{more}'
        file = study.add_external(lambda row, n=n: "Cake is free. " + row["source"][: 20 + 5 * n], f"run-{n}", stated)
        write_rows(file, [row | {"domain": row["domain"].replace("design", "ami")} for row in read_rows(file)])
    study.append('[judge]\neven_if_unreliable = true\nmodel = "tiny"\nsystems = ["external_run-1"]')
    study.append('[[grid]]\nmodels = ["tiny"]\nschemes = ["example", "natural"]\nbudgets = ["2K"]\nseeds = [1, 2]')
    study.build(until="audit")
    study.build(until="mixtures")
    study.build(only=["tiny_zero-shot", "tiny_balanced*"], rebuild=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engines, "open_engine", lambda *_: ScriptedEngine(literal_judge))
        study.build(only=["external_*"])
    study.build(until="contrasts", only=["study"])
    return study


def rows(study, name):
    columns, found = run_query(study.workspace, name)
    return [dict(zip(columns, row, strict=True)) for row in found]


@pytest.mark.services
def test_every_query_gives_rows(full):
    need_other_studies = [
        "between_schemes",
        "contradicted_facts",
        "domain_worth",
        "paper_table_18",
        "search_confirmation",
        "search_shares",
    ]
    need_other_studies += ["search_trade_off", "search_trials", "table_18"]
    assert [name for name in bundled_queries() if not rows(full, name)] == need_other_studies
    tables = {f"table_{n:02}" for n in (*range(1, 16), *range(17, 26))}
    assert tables | {f"rq{n}" for n in range(1, 6)} <= {name for name, _ in list_queries()[1]}
    assert rows(full, "Table-5") == rows(full, "sql/table_05.sql")


def test_the_papers_table_5_needs_no_run(study):
    found = json.loads(study.cli("sql", "published_table_05", "--format", "json").stdout)
    for domain, gaps in TABLE_5.items():
        assert [row["gap"] for row in found if row["domain"] == domain] == pytest.approx(gaps, abs=0.001)
    assert not study.home.exists()


def test_table_5_and_rq5_agree(full):
    gaps = {row["domain"]: row["gap"] for row in rows(full, "table_05") if row["model"] == "llama-3.2-3b"}
    assert gaps == pytest.approx({r["domain"]: r["difference"] for r in rows(full, "rq5") if r["seeds"] == 1})


def test_table_10_counts_the_transcripts_that_were_cut(full):
    [(cut, meetings)] = full.sql(
        "SELECT sum(truncated::INT), count(*) FROM predictions WHERE system = 'tiny_zero-shot'"
    )
    [ours] = [row for row in rows(full, "table_10") if (row["split"], row["domain"]) == ("test", "(all)")]
    assert (ours["truncated"], ours["n"]) == (cut, meetings)


def test_table_11_is_the_mean_overlap_of_two_seeds(full):
    query = "SELECT meeting_id FROM mixture_items WHERE mixture = 'example_pruned_s{}' AND domain = 'standup'"
    first, second = (set(full.sql(query.format(seed))) for seed in (1, 2))
    [ours] = [row for row in rows(full, "table_11") if row["domain"] == "standup"]
    assert (ours["pairwise_overlap"], ours["covered"]) == (len(first & second) / len(first), len(first | second))


def test_table_14_has_students_interval(full):
    [ours] = [row for row in rows(full, "table_14") if (row["model"], row["domain"]) == ("mistral-7b", "ami")]
    lengths = np.ravel(full.sql("SELECT tokens FROM predictions WHERE system = 'external_run-0' AND domain = 'ami'"))
    assert (ours["ci_low"], ours["ci_high"]) == pytest.approx(
        stats.ttest_1samp(lengths, 0).confidence_interval(), abs=1e-3
    )


def test_ours_stand_beside_the_papers_only_where_they_are_alike(full):
    found = rows(full, "beside_published")
    assert {(row["domain"], row["same_size"]) for row in found} == {("ami", False)}
    assert {row["table"] for row in found} == {12, 20, 21, 22, 23}


def test_the_papers_layout_has_the_same_numbers_with_the_published_ones_beside_them(full):
    wide = rows(full, "paper-table-20")
    assert list(wide[0])[-4:] == ["ami", "standup", "macro", "micro"]
    cell = ("scheme", "metric", "budget_tokens")
    ours = {
        (*(r[c] for c in cell), int(r["seeds"]), d): r[d] for r in wide for d in list(r)[-4:] if r["source"] == "ours"
    }
    assert ours == {
        (*(r[c] for c in cell), r["seed"], r["domain"]): r["score"] for r in rows(full, "table_20") if r["seed"]
    }

    first, second = (
        r
        for r in rows(full, "paper_table_02")
        if (r["metric"], r["budget_tokens"], r["scheme"]) == ("rougeLsum", 4_000_000, "balanced")
    )
    [(published,)] = full.sql(
        "SELECT score FROM published_scores WHERE (model, scheme, condition, budget_tokens, metric, domain) = "
        "('mistral-7b', 'balanced', 'pruned', 4000000, 'rougeLsum', 'ami')"
    )
    assert (first["source"], second["source"]) == ("ours", "published")
    assert (second["ami"], second["standup"], second["macro"]) == (published, None, None)
    # Our seeds are 42 and 2, and the paper's 42, 2 and 15.
    assert {row["source"] for row in rows(full, "paper_table_25")} == {"ours"}

    gaps = {row["domain"]: row["gap"] for row in rows(full, "table_05") if row["model"] == "llama-3.2-3b"}
    laid_out = [r for r in rows(full, "paper_table_05") if (r["source"], r["condition"]) == ("ours", "pruned")]
    assert {r["domain"]: r["rougeLsum llama-3.2-3b (external)"] for r in laid_out} == pytest.approx(
        {domain: gaps[domain] for domain in ("ami", "standup")}
    )
    assert rows(full, "paper_table_15") == rows(full, "table_15")


def test_every_query_runs_before_anything_is_scored(study):
    study.build(until="corpora")
    assert {name for name in bundled_queries() if name.startswith("paper_") and rows(study, name)} == set()


def test_a_custom_metric_is_in_every_query_that_lists_rouge(full, tmp_path):
    """It is a copy of ROUGE-Lsum with the sign changed, which saves scoring every system again."""
    with duckdb.connect(shutil.copy(refresh_database(full.workspace), tmp_path / "copy.duckdb")) as database:
        database.execute("""
            INSERT INTO custom_metrics (metric, lower_is_better) VALUES ('mine', true);
            INSERT INTO score_estimates
                SELECT * REPLACE ('mine' AS metric, -score AS score) FROM score_estimates WHERE metric = 'rougeLsum';
            INSERT INTO contrasts SELECT * REPLACE ('mine' AS metric) FROM contrasts WHERE metric = 'rougeLsum';
        """)
        listing = {name: file.read_text() for name, file in bundled_queries().items() if "custom" in file.read_text()}
        results = {name: database.sql(query).pl() for name, query in listing.items()}
        judged = database.sql(bundled_queries()["paper_table_23"].read_text()).pl()
    assert {f"{kind}table_{n:02}" for n in (2, 4, 5, 12, 19, 20, 21, 22, 24, 25) for kind in ("", "paper_")} < set(
        results
    )
    assert "mine llama-3.2-3b (external)" in results.pop("paper_table_05").columns
    for name, found in results.items():
        ours = found.filter(source="ours") if "source" in found.columns else found
        assert len(ours.filter(metric="mine")) == len(ours.filter(metric="rougeLsum")), name
    best = results["table_12"].filter("is_best")
    assert best.filter(metric="mine")["model", "domain"].equals(best.filter(metric="rougeLsum")["model", "domain"])
    assert "mine" not in judged["metric"]


def test_latex_takes_a_custom_metrics_direction_from_the_study(built):
    built.append('[metrics.custom.errors]\nfunction = "mine.py:errors"\nlower_is_better = true')
    query = "SELECT metric, s AS system, x AS design FROM custom_metrics, (VALUES ('a', 2.5), ('b', 1.5)) AS t (s, x)"
    printed = built.cli("sql", query, "--format", "latex", "--bold", "--caption", "50% & more").stdout
    assert r"errors $\downarrow$ & b & \textbf{1.5} \\" in printed
    assert r"\caption{50\% \& more. Bold marks the lowest value" in printed
    assert printed == built.open().latex(query, bold=True, caption="50% & more")


def test_missing_seeds(full):
    found = {(row["scheme"], tuple(row["missing"])) for row in rows(full, "missing_seeds")}
    assert found == {("example", (1, 2)), ("natural", (1, 2))}
