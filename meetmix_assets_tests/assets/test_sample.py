"""Which of a corpus's meetings a study uses."""

import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets_tests.studies import ZERO_SHOT

LONG = "Chair: " + "We talk and talk. " * 200


def used(study, domain="design"):
    return {name for (name,) in study.sql(f"SELECT meeting_id FROM meetings WHERE used AND domain = '{domain}'")}


def test_a_corpus_can_opt_out_of_fit_window(study):
    study.edit("window = 400", "window = 340")
    study.edit('path = "design.jsonl"', 'path = "design.jsonl"\nfit_window = false')
    study.build(until="corpora")
    study.append("[sample]\nfit_window = true")
    assert [partition for partition, (status, _) in study.to_do().items() if status == "outdated"] == [
        "corpora/standup"
    ]


def test_fit_window_keeps_whole_meetings_only_and_caps_count_those(study):
    study.edit("window = 400", "window = 700")
    too_long = {study.edit_meeting("design", "train", source=LONG), study.edit_meeting("design", "test", summary=LONG)}
    study.append("[sample]\nfit_window = true\nmax_test_meetings = 1")
    study.build(until="mixtures")
    study.build(until="predictions", only=[ZERO_SHOT])
    assert len(used(study)) == 7 - 2
    assert used(study).isdisjoint(too_long)
    assert study.sql(
        "SELECT bool_or(truncated) FROM mixture_items UNION SELECT bool_or(truncated) FROM predictions"
    ) == [(False,)]

    study.edit("window = 700", "window = 150")
    assert study.to_do()["corpora/design"] == ("outdated", "tokens.window changed from 700 to 150")
    with pytest.raises(MeetMixError, match=r"no train meeting that fits tokens\.window"):
        study.build(until="corpora")


def test_a_cap_on_one_domains_training_meetings_leaves_the_rest_and_grows_by_adding(built):
    whole = used(built)
    built.edit('path = "design.jsonl"', 'path = "design.jsonl"\nmax_train_meetings = 2')
    assert built.build(until="corpora") == ["corpora/design"]
    assert f"predictions/{ZERO_SHOT}" not in built.to_do()
    two = used(built)
    built.edit("max_train_meetings = 2", "max_train_meetings = 3")
    built.build(until="corpora")
    assert two < used(built) < whole
    assert len(whole - two) == 2
