import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meetmix_assets as mm
from meetmix_assets.core.user_function import UserFunction
from meetmix_assets.core.user_function_process import WrongAnswerError
from meetmix_assets.mixing import function_caller
from meetmix_assets.mixing.own_columns import own_columns
from meetmix_assets.mixing.own_function import choose_meetings
from meetmix_assets.mixing.schemes import draw_mixture, quotas_of, shuffled_mixture
from meetmix_assets_tests.mixing.test_schemes import POOLS, SEEDS

POOL = pl.DataFrame({"domain": ["a", "a", "b"], "meeting_id": ["1", "2", "1"], "tokens": [100, 200, 300]})
PAIRS = [("a", "1"), ("a", "2"), ("b", "1")]


@given(POOLS, st.integers(1, 30_000), SEEDS, st.randoms())
def test_balanceds_meetings_in_any_order_are_shuffled_into_balanceds_mixture(pools, budget, seed, random):
    balanced = draw_mixture(pools, quotas_of("balanced", budget, pools), seed)
    pool = pl.DataFrame([meeting for meetings in pools.values() for meeting in meetings])
    assert mm.draw_balanced(pool, budget, seed) == [(meeting.domain, meeting.meeting_id) for meeting in balanced]
    assert shuffled_mixture(random.sample(balanced, len(balanced)), seed) == balanced


@pytest.fixture
def answered(tmp_path):
    POOL.write_parquet(file := tmp_path / "pool.parquet")
    return lambda answer: function_caller.call(lambda *_: answer, str(file), 600, 1)


@pytest.mark.parametrize(
    "answer",
    [
        POOL,
        POOL.lazy(),
        pd.DataFrame(POOL.to_dicts()),
        POOL.to_dicts(),
        POOL["domain", "meeting_id"].to_numpy(),
        ((domain, int(name)) for domain, name in PAIRS),
    ],
)
def test_a_choice_may_come_in_any_usual_shape(answered, answer):
    assert answered(answer) == PAIRS


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "returned None"),
        ({"a": ["1"]}, "returned a dict"),
        (["a1"], "returned a str in place of a meeting"),
        ([("a", "1", 0.5)], "returned a tuple of 3 items in place"),
        (POOL.drop("domain"), "without the column domain"),
        (iter(lambda: ("a", "1"), None), "more than the limit of 500,000"),
    ],
)
def test_any_other_shape_is_refused(answered, answer, message):
    with pytest.raises(WrongAnswerError, match=message):
        answered(answer)


def choose(folder, body, seconds=60, **options):
    (file := folder / "mine.py").write_text(f"import polars as pl\ndef select(pool, budget, seed):\n    {body}")
    return choose_meetings(UserFunction(file, "select"), POOL, 600, 1, seconds, **options)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [('b', '1')] * 3", "chose 900 tokens, which is over the budget of 600"),
        ("return [('b', '2')]", "not in its pool: b/2"),
        ("return [('1', 'b')]", "Put the domain first"),
        ("return []", "chose no meeting"),
        ("pool['quality']", r"(?s)raised ColumnNotFoundError.*line 3.*has the columns domain, meeting_id, tokens"),
    ],
)
def test_a_wrong_choice_or_an_exception_names_the_function_and_the_cause(tmp_path, body, message):
    with pytest.raises(mm.MeetMixError, match=message) as refused:
        choose(tmp_path, body)
    assert "mine.py:select" in str(refused.value)


def test_the_files_that_polars_reads_are_recorded_however_they_are_named(tmp_path):
    files = ["folder/part=1/a.parquet", "pattern-1.parquet", "scores [new].parquet"]
    for file in map(tmp_path.joinpath, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        POOL.write_parquet(file)
    reads = (
        "pl.read_parquet('folder'), pl.read_parquet('pattern-*'), pl.read_parquet('scores [new].parquet', glob=False)"
    )
    _, files_read = choose(tmp_path, f"{reads}; return pool")
    assert set(files_read) == {*files, "mine.py"}


def test_a_function_that_hangs_is_stopped(tmp_path):
    with pytest.raises(mm.MeetMixError, match="did not finish within its time_limit"):
        choose(tmp_path, "while True: pass", seconds=0.2)


def test_under_redaction_an_unknown_id_is_not_quoted(tmp_path):
    with pytest.raises(mm.MeetMixError, match="not in its pool: 1 in all") as refused:
        choose(tmp_path, "return [('a', 'call with Priyanka')]", is_redacted=True)
    assert "Priyanka" not in str(refused.value)


def test_a_function_that_ignores_the_seed_still_repeats_its_choice(tmp_path):
    draws = (
        "pool.sample(99, with_replacement=True)['tokens'].to_list(), random.random(), numpy.random.rand(), hash('a')"
    )
    for _ in range(2):
        choose(tmp_path, f"import random, numpy; print({draws}, file=open('draws', 'a')); return pool")
    first, second = (tmp_path / "draws").read_text().splitlines()
    assert first == second


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["10", "9", None, "N/A"], [10, 9, None, None]),
        ([1, "2.5", 1e-120, ".5"], [1.0, 2.5, 1e-120, 0.5]),
        (["4,5", "0,125", "3"], [4.5, 0.125, 3.0]),
        (["1,200", "85"], [1200, 85]),
        (["85%", "7.5 %"], [85.0, 7.5]),
        (["TRUE", False], [True, False]),
        (["007", "012", "100"], ["007", "012", "100"]),
        (["none", "some"], ["none", "some"]),
        ([["1", "10"], "2", None], [[1, 10], [2], None]),
    ],
)
def test_a_column_has_the_type_of_its_values(written, values):
    [column] = own_columns([json.dumps({} if value is None else {"x": value}) for value in written])
    assert repr(column.to_list()) == repr(values)


def test_a_stray_word_does_not_turn_numbers_into_text():
    numbers, texts = own_columns([json.dumps({"x": value}) for value in ("10", "9", "unrated")])
    assert (numbers.to_list(), texts.name, texts[2]) == ([10, 9, None], "x_text", "unrated")
