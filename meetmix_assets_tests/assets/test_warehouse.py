"""Corpora that come from a query, a glob or object storage, and the budget that follows their size."""

from dataclasses import replace
from datetime import date

import duckdb
import polars as pl
import pytest

from meetmix_assets.assets.data import gathering
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.object_storage import object_path
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.models import WITHOUT_PROMPTS
from meetmix_assets_tests.studies import read_rows, write_rows

DESIGN = Partition("corpora", "design")


def design_meetings(study):
    rows = pl.DataFrame(read_rows(study.folder / "design.jsonl")).with_row_index("n")
    customer = pl.when(pl.col("n") % 2 == 0).then(pl.lit("Acme")).otherwise(pl.lit("Zenith"))
    return rows.with_columns(customer=customer, held_on=pl.date(2026, 1, 1) + pl.duration(days="n")).drop("n")


def use(study, source):
    study.edit('path = "design.jsonl"', source)


def save_in_two_parts(study):
    (study.folder / "calls").mkdir()
    design_meetings(study)[:5].write_parquet(study.folder / "calls/a.parquet")
    design_meetings(study)[5:].write_parquet(study.folder / "calls/b.parquet")


def read(study):
    return source_of(study.workspace, "design").reading().require_whole().meetings


@pytest.mark.parametrize(
    "source",
    [
        "query = \"SELECT * FROM 'calls/*.parquet' ORDER BY random();\"",
        "query = \"FROM 'calls.csv' -- all of them\"",
        "query = \"ATTACH 'calls.duckdb'; SELECT * FROM calls.meetings\"",
        'path = "calls/*.parquet"',
        'path = "**/[ab].parquet"',
        'path = "call?"',
    ],
)
def test_the_same_meetings_from_another_source_outdate_only_their_corpus(built, source):
    save_in_two_parts(built)
    design_meetings(built).write_csv(built.folder / "calls.csv")
    with duckdb.connect(built.folder / "calls.duckdb") as database:
        database.from_arrow(design_meetings(built).to_arrow()).create("meetings")
    use(built, source)
    assert list(built.to_do()) == ["corpora/design"]
    assert built.build(until="corpora") == ["corpora/design"]
    assert built.to_do() == {}


def test_a_query_reads_beside_the_study_file_whatever_the_working_directory(study, tmp_path, monkeypatch):
    write_rows(tmp_path / "design.jsonl", [{"id": "other", "source": "A: Hi.", "summary": "Met."}])
    monkeypatch.chdir(tmp_path)
    use(study, "query = \"FROM 'design.jsonl'\"")
    assert sorted(meeting.id for meeting in read(study)) == sorted(design_meetings(study)["id"])


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("FROM 'absent/*.parquet'", "No files found"),
        ("FROM 'design.jsonl' WHERE false", "has no rows"),
        ("SELECT *, id FROM 'design.jsonl'", "'id' twice"),
        ("COPY (SELECT 1) TO 'new.duckdb'; FROM 'design.jsonl'", "must be one SELECT"),
        ("ATTACH 'new.duckdb'; FROM new.meetings", "does not exist"),
    ],
)
def test_a_bad_query_is_explained_and_writes_nothing(study, query, problem):
    use(study, f'query = "{query}"')
    with pytest.raises(MeetMixError, match=rf"(?s)corpora.design.query.*{problem}"):
        read(study)
    assert not (study.folder / "new.duckdb").exists()


def test_new_rows_are_seen_by_the_next_command_and_not_by_a_running_one_or_its_workers(study):
    use(study, "query = \"FROM 'design.jsonl'\"")
    study.build(until="corpora")
    running = study.workspace
    assert Planner(running).current(DESIGN)
    study.edit_meeting("design", "train", summary="Something else.")
    assert Planner(running).current(DESIGN)
    assert Planner(replace(study.workspace, fetched=None)).current(DESIGN)
    assert Planner(study.workspace).state(DESIGN).status == "outdated"


def test_an_empty_part_of_a_warehouses_table_is_passed_over(study):
    save_in_two_parts(study)
    design_meetings(study)[:0].write_parquet(study.folder / "calls/c.parquet")
    use(study, 'path = "calls/*.parquet"')
    assert len(read(study)) == len(design_meetings(study))


def test_matches_that_are_left_out_do_not_cut_a_glob_short(study, monkeypatch):
    save_in_two_parts(study)
    for name in ("format.json", *(f"{n}.parquet" for n in range(5))):
        for folder in (study.folder / "a study", study.folder / "z study"):
            folder.mkdir(exist_ok=True)
            (folder / name).touch()
    monkeypatch.setattr(gathering, "MAX_FILES", 2)
    use(study, 'path = "**/*.parquet"')
    assert len(read(study)) == len(design_meetings(study))


def test_a_querys_meetings_are_named_by_their_ids(study):
    use(study, "query = \"FROM 'design.jsonl'\"")
    entry = source_of(study.workspace, "design").reading().entries[0]
    assert entry.origin == f"corpora.design.query, meeting '{entry.meeting.id}'"


def test_shared_settings_lack_the_query(study):
    use(study, "query = \"FROM 'design.jsonl' WHERE id <> 'Acme'\"")
    settings = study.workspace.study
    assert "Acme" in settings.model_dump_json()
    assert "Acme" not in settings.model_dump_json(context=WITHOUT_PROMPTS)


def test_a_glob_without_a_match_is_refused(study):
    use(study, 'path = "calls/*.parquet"')
    with pytest.raises(MeetMixError, match="matches no file"):
        read(study)


def test_sql_slices_scores_by_another_column_that_shared_scores_lack(built, tmp_path):
    save_in_two_parts(built)
    use(built, 'path = "calls/*.parquet"\ncolumns.date = "held_on"')
    built.build()
    query = """SELECT attributes->>'customer', min(date) FROM meeting_scores JOIN meetings USING (domain, meeting_id)
        WHERE domain = 'design' GROUP BY 1 ORDER BY 1"""
    tested = design_meetings(built).filter(split="test")
    assert built.sql(query) == tested.group_by("customer").agg(pl.min("held_on")).sort("customer").rows()
    built.open().export("scores", tmp_path / "shared")
    shared = pl.read_parquet(tmp_path / "shared/partitions/corpora/design/*/meetings.parquet")
    assert (shared["attributes"].count(), shared["date"].min()) == (0, date(2026, 1, 1))


def test_the_budget_all_follows_the_training_data_under_one_key(study):
    study.edit('["zero-shot", "balanced"]\nbudgets = ["2K"]', '["natural", "balanced"]\nbudgets = ["All"]')
    drawn = "SELECT meeting_id FROM mixture_items WHERE mixture = 'natural_all_pruned_s42' ORDER BY 1"
    quotas = "SELECT sum(quota_tokens) FROM mixture_domains GROUP BY mixture"
    totals = []
    for _ in range(2):
        study.build(until="mixtures")
        assert study.sql(drawn) == study.sql("SELECT meeting_id FROM meetings WHERE split = 'train' ORDER BY 1")
        (first,), (second,) = study.sql(quotas)
        assert first == pytest.approx(second, abs=1)
        totals.append(first)
        _train_on_one_more(study)
    assert totals[1] > totals[0]


def _train_on_one_more(study):
    rows = read_rows(study.folder / "design.jsonl")
    new = {"id": f"new {len(rows)}", "split": "train", "source": f"Chair: Item {len(rows)}.", "summary": "Noted."}
    write_rows(study.folder / "design.jsonl", [*rows, new])


def test_schemes_are_compared_at_the_budget_all(study):
    study.edit('["zero-shot", "balanced"]\nbudgets = ["2K"]', '["natural", "balanced"]\nbudgets = ["2K", "all"]')
    found = comparisons_of(recipes_of(study.workspace.systems.values()), {})
    assert [(c.question, c.a.recipe.name(), c.b.recipe.name()) for c in found] == [
        ("rq1", "tiny_balanced_2K_pruned", "tiny_natural_2K_pruned"),
        ("rq1", "tiny_balanced_all_pruned", "tiny_natural_all_pruned"),
    ]


@pytest.mark.services
@pytest.mark.parametrize(
    "source",
    [
        'path = "{}/calls/"',
        'path = "{}/calls/*.parquet"',
        'path = "{}/whole.parquet"',
        "query = \"FROM '{}/calls/*.parquet'\"",
    ],
)
def test_meetings_are_read_from_object_storage_and_followed_there(study, bucket, source):
    def upload(meetings):
        for name, rows in {"calls/a": meetings[:5], "calls/b": meetings[5:], "whole": meetings}.items():
            with object_path(f"{bucket}/{name}.parquet").open("wb") as file:
                rows.write_parquet(file)

    upload(design_meetings(study))
    use(study, source.format(bucket))
    study.build(until="corpora")
    assert study.sql("SELECT count(*) FROM meetings WHERE domain = 'design'") == [(len(design_meetings(study)),)]
    assert Planner(study.workspace).current(DESIGN)
    upload(design_meetings(study)[1:])
    assert Planner(study.workspace).state(DESIGN).status == "outdated"
