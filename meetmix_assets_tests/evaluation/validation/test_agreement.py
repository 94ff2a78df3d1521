"""Every label here is simulated."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from benchmarks.correction import coverage
from meetmix_assets.decision.correction import corrected_rows
from meetmix_assets.evaluation.validation.agreement import agreement_rows, cohens_kappa, error_rows
from meetmix_assets.evaluation.validation.sampling import Item


def items_of(model_labels, task="completeness"):
    return {str(n): Item(task, "x", f"m{n % 6}", n, "", "", label) for n, label in enumerate(model_labels)}


def labels_of(values):
    return {str(n): value for n, value in enumerate(values) if value is not None}


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=60))
def test_kappa_equals_scikit_learns(pairs):
    assume(len({label for pair in pairs for label in pair}) == 2)
    assert cohens_kappa(pairs).kappa == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)), abs=1e-12)


@pytest.mark.parametrize(("pairs", "reason"), [([], "no item"), ([(True, True)] * 5, "same one label")])
def test_an_undefined_kappa_is_null_with_its_reason(pairs, reason):
    found = cohens_kappa(pairs)
    assert (found.kappa, found.ci_low, reason in found.reason) == (None, None, True)


def test_kappas_interval_is_that_of_resampling_the_items():
    random = np.random.RandomState(0)
    a = random.random(257) < 0.5
    b = a ^ (random.random(257) < 0.11)

    def kappa(a, b, axis):
        chance = a.mean(axis) * b.mean(axis) + (1 - a.mean(axis)) * (1 - b.mean(axis))
        return ((a == b).mean(axis) - chance) / (1 - chance)

    ours, theirs = (
        cohens_kappa(list(zip(a, b, strict=True))),
        stats.bootstrap((a, b), kappa, paired=True, method="percentile", rng=1),
    )
    assert (ours.ci_low, ours.ci_high) == pytest.approx(theirs.confidence_interval, abs=0.01)


@pytest.mark.parametrize(("accepts", "rejects", "percent"), [(18, 2, 90), (34, 5, 87), (32, 2, 94)])
def test_the_lenient_shares_of_table_18(accepts, rejects, percent):
    model = [True] * accepts + [False] * rejects + [True] * 102
    first = [False] * accepts + [True] * rejects + [True] * 100 + [False, False]
    people = {"a": labels_of(first), "b": labels_of([*first[:-2], True, None])}
    row = next(error_rows(items_of(model), people, {"judge": labels_of(model)}))
    assert (row["over_accepts"], row["over_rejects"], round(100 * row["lenient_share"])) == (accepts, rejects, percent)
    assert row["left_out"] == 2


def test_a_blank_is_left_out_of_its_own_pairs_alone():
    people = {"a": labels_of([True, False, None, True]), "b": labels_of([True, False, True, False])}
    rows = agreement_rows(items_of([True] * 4), people, {"judge": labels_of([True] * 4)})
    assert {(r["rater_a"], r["rater_b"]): (r["n"], r["left_out"]) for r in rows} == {
        ("a", "b"): (3, 1),
        ("judge", "a"): (3, 1),
        ("judge", "b"): (4, 0),
    }


def test_the_correction_weighs_each_stratum_by_its_true_size():
    items = items_of([True] * 30 + [False] * 30)
    people = {"a": labels_of([True] * 24 + [False] * 33 + [True] * 3)}
    scores = {("x", "m0"): 0.9, ("x", "m1"): 0.9, ("unlabelled", "m0"): 0.5}
    rows = {row["domain"]: row for row in corrected_rows(items, people, scores, seed=0)}
    assert rows["x"]["corrected"] == pytest.approx(0.9 * 0.8 + 0.1 * 0.1)
    assert [rows[domain]["corrected"] for domain in ("unlabelled", "macro", "micro")] == [None] * 3


def test_the_corrected_interval_covers_the_truth_that_the_judge_misses():
    found = coverage(leniency=0.3, varies=True, trials=60)
    assert 0.9 <= np.mean([own["covered"] for own in found.values()]) < 1
    assert abs(found["macro"]["corrected_bias"]) < 0.02 < 0.1 < found["macro"]["judge_bias"]
