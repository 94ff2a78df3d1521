"""What each domain is worth, in a study where training on a domain adds 0.1 to its own scores and nothing elsewhere."""

import numpy as np
import polars as pl
import pytest

from benchmarks.paper_size import evidence_of
from meetmix_assets.api.sql import bundled_queries
from meetmix_assets.report.answers import answers
from meetmix_assets.report.blocks import Dots
from meetmix_assets.report.domain_worth import unanswered_ablations
from meetmix_assets.report.questions import question_section
from meetmix_assets.store.database import open_database
from meetmix_assets.study import Study, systems_of
from meetmix_assets.study.ablations import ablations_of

DOMAINS = ("council", "design", "standup")
EQUAL = {"kind": "temperature", "alpha": 0}
SCHEMES = {
    "no-council": EQUAL | {"domains": ["design", "standup"]},
    "no-design": EQUAL | {"domains": ["council", "standup"]},
    "only-council": EQUAL | {"domains": ["council"]},
    "mild": {"kind": "temperature", "alpha": 0.5, "domains": ["council", "design"]},
}


def study_with(schemes, built_in=("balanced",)):
    return Study.model_validate(
        {
            "name": "s",
            "corpora": {domain: {"path": domain} for domain in DOMAINS},
            "models": {name: {"id": name} for name in ("m", "qwen2.5-72b")},
            "schemes": schemes,
            "grid": [{"models": ["m"], "schemes": [*built_in, *schemes], "budgets": ["2M"], "seeds": [1, 2, 3]}],
        }
    )


@pytest.fixture(scope="module")
def evidence():
    study, random = study_with(SCHEMES), np.random.RandomState(0)
    rows = [
        (key, "rougeLsum", domain, f"{n:02}", 0.4 + 0.1 * (domain in study.training_domains_of(system.scheme)) + noise)
        for key, system in systems_of(study).items()
        for domain in DOMAINS
        for n, noise in enumerate(random.normal(0, 0.02, 12))
    ]
    scores = pl.DataFrame(rows, ["system", "metric", "domain", "meeting_id", "score"], orient="row")
    return evidence_of(study, {"meeting_scores": scores})


def queried(evidence):
    with open_database() as database:
        database.register("contrasts", evidence.read("contrasts", ["study"]).to_arrow())
        database.execute("CREATE TABLE decision AS SELECT 'rougeLsum' AS metric")
        database.execute("CREATE TABLE custom_metrics (metric VARCHAR)")
        return database.sql(bundled_queries()["domain_worth"].read_text()).pl()


def test_the_query_finds_each_domains_planted_worth(evidence):
    rows = queried(evidence).filter(pl.col("tested_on").is_in(DOMAINS))
    assert rows["left_out"].unique(maintain_order=True).to_list() == ["council", "design", "design, standup"]
    for row in rows.to_dicts():
        worth = 0.1 * (row["tested_on"] in row["left_out"])
        assert row["difference"] == pytest.approx(worth, abs=0.02)
        assert row["verdict"] == ("higher" if worth else "cannot tell")


def test_the_picture_shows_the_stored_gaps_with_their_intervals(evidence):
    [answer] = (answer for answer in answers(evidence) if answer.question == "domains")
    sentence, picture, _ = question_section(evidence, answer).blocks
    assert isinstance(picture, Dots)
    stored = queried(evidence).filter(pl.col("tested_on") != "micro")["difference", "ci_low", "ci_high"].rows()
    assert sorted((dot.value, dot.low, dot.high) for dot in picture.rows) == sorted(stored)
    assert picture.rows[0].heading == "What council adds: balanced minus no-council, 3 seeds"
    assert "design as well (balanced against no-design): the model is better overall and in design." in sentence


def test_a_scheme_without_a_counterpart_on_more_domains_is_named(evidence):
    [sentence] = unanswered_ablations(evidence)
    assert sentence.startswith("The scheme mild does not train on standup.")


@pytest.mark.parametrize(
    ("full", "reduced", "are_paired"),
    [
        ({"function": "mine.py:a"}, {"function": "mine.py:a", "time_limit": "2h"}, True),
        ({"function": "mine.py:a"}, {"function": "mine.py:b"}, False),
        ({"function": "mine.py:a"}, {"function": "mine.py:a", "shuffle": False}, False),
        (EQUAL, EQUAL | {"model_written": False}, False),
        ({"weights": {"council": 6, "design": 2, "standup": 1}}, {"weights": {"council": 0.3, "design": 0.1}}, True),
        ({"weights": {"council": 6, "design": 2, "standup": 1}}, {"weights": {"council": 1, "design": 1}}, False),
    ],
)
def test_only_schemes_that_differ_in_nothing_but_domains_are_paired(full, reduced, are_paired):
    kind = {"kind": "weights"} if "weights" in full else {}
    study = study_with({"all": kind | full, "two": kind | reduced | {"domains": ["council", "design"]}}, built_in=())
    assert ablations_of(study) == [("all", "two", ("standup",))] * are_paired


def test_each_domain_that_is_added_to_one_scheme_is_valued():
    domains = {"base": ["council"], "with-design": ["council", "design"], "with-standup": ["council", "standup"]}
    study = study_with({name: EQUAL | {"domains": its} for name, its in domains.items()}, built_in=())
    assert ablations_of(study) == [("with-design", "base", ("design",)), ("with-standup", "base", ("standup",))]
