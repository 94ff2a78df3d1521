"""Series that training has too, and those that it lacks."""

import polars as pl
import pytest

from meetmix_assets.assets.answers.comparing import scoreboard
from meetmix_assets.assets.splits import without_seen_series
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets_tests.studies import write_rows

pytestmark = pytest.mark.services

STUDY = """
[tokens]
tokenizer = "{model}"
[metrics]
bertscore_model = ""
[corpora.weekly]
path = "weekly.jsonl"
series = '^(\\w+)-'
test_share = 0.4
split_within_series = {within}
[external.a]
path = "a.jsonl"
[external.b]
path = "b.jsonl"
"""


def weekly(study, tiny_model, within, stated=lambda team, week: {}):
    """Twelve teams' meetings, with two sets of minutes for each."""
    names = {f"team{team}-{week}": stated(team, week) for team in range(12) for week in range(6)}
    rows = [{"id": n, "source": f"A: Item {n}.", "summary": f"We agreed on item {n}."} | names[n] for n in names]
    write_rows(study.folder / "weekly.jsonl", rows)
    for system, words in (("a", 4), ("b", 1)):
        minutes = [" ".join(row["summary"].split()[: words + n % 2]) for n, row in enumerate(rows)]
        write_rows(
            study.folder / f"{system}.jsonl",
            [{"domain": "weekly", "id": name, "minutes": text} for name, text in zip(names, minutes, strict=True)],
        )
    study.file.write_text(STUDY.format(model=tiny_model.location, within=str(within).lower()))
    study.open().run(until="contrasts", skip_checks=True)
    meetings, series = scoreboard(Planner(study.workspace).job(Partition("contrasts", WHOLE_STUDY))).panel.sizes()
    return int(meetings[0]), int(series[0])


def test_by_default_a_series_stays_in_one_split_and_counts_once(study, tiny_model):
    meetings, series = weekly(study, tiny_model, within=False)
    assert (meetings, study.open().advise().seen_series) == (6 * series, [])


def test_split_within_series_makes_the_verdict_one_about_those_series(study, tiny_model):
    meetings, series = weekly(study, tiny_model, within=True)
    assert (meetings % 6 != 0, series) == (True, meetings)
    [(reason,)] = study.sql("SELECT reason FROM decision")
    assert "In weekly, this is about new meetings of the series that training also has" in reason


def test_a_series_that_training_lacks_still_counts_once_beside_those_that_it_has(study, tiny_model):
    def stated(team, week):
        return {"split": "train" if team < 8 and week < 4 else "test"}

    assert weekly(study, tiny_model, True, stated) == (8 * 2 + 4 * 6, 8 * 2 + 4)
    assert "In weekly (16 of 40 test meetings)" in study.open().advise().reason


@pytest.mark.parametrize(("domain", "group"), [("icsi", None), ("epm", "a"), ("mb", "a")])
def test_a_sitting_that_training_has_too_is_still_one_cluster(domain, group):
    meetings = pl.DataFrame({"split": ["train", "test"], "group_id": ["a", "a"]})
    assert without_seen_series(meetings, domain)["group_id"].to_list() == [group]
