from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import meetmix_assets as mm
from benchmarks.mixture_law import read_runs
from benchmarks.search import BUDGET, World, best_shares, confirmed, search_in
from meetmix_assets.mixing.pilot_design import pilot_shares, share_caps, shrunk
from meetmix_assets.mixing.schemes import TrainingMeeting, fill_quota

SHARES = pl.DataFrame({"ami": [0.1, 0.3, 0.5, 0.7, 0.9], "epm": [0.9, 0.7, 0.5, 0.3, 0.1]})
LOSSES = SHARES.select(ami=1 + pl.col("ami") ** -0.3, epm=0.5 + pl.col("epm") ** -0.2)


def test_the_law_matches_columns_by_name_and_predicts_between_the_runs():
    law = mm.fit_mixture_law(SHARES["epm", "ami"], LOSSES)
    found = law.predict(pl.DataFrame({"ami": [0.4], "epm": [0.6]}))
    assert found.row(0, named=True) == pytest.approx({"ami": 1 + 0.4**-0.3, "epm": 0.5 + 0.6**-0.2}, rel=0.01)
    fewer = mm.fit_mixture_law(SHARES, LOSSES[["epm"]]).predict(pl.DataFrame({"epm": [0.6], "ami": [0.4]}))
    assert fewer.equals(found[["epm"]])


def test_a_left_out_run_plays_no_part_in_its_own_prediction():
    changed = LOSSES.with_columns(ami=LOSSES["ami"].clone().scatter(2, 9.0))
    before, after = (mm.fit_mixture_law(SHARES, losses).leave_one_out() for losses in (LOSSES, changed))
    assert before.row(2) == after.row(2)
    assert before.row(1) != after.row(1)


def test_constant_losses_are_predicted_and_tell_nothing():
    law = mm.fit_mixture_law(SHARES, pl.DataFrame({"ami": [2] * 5}))
    assert (law.predict(SHARES)["ami"].to_list(), law.p_value(["ami"])) == ([2.0] * 5, 1.0)


@pytest.mark.parametrize(
    ("shares", "losses", "message"),
    [
        (SHARES, LOSSES.rename({"ami": "AMI"}), "the column 'AMI', and shares does not. Did you mean 'ami'"),
        (SHARES, LOSSES.head(4), "5 rows and losses 4"),
        (SHARES.head(2), LOSSES.head(2), "at least 3 runs"),
        (SHARES * 100, LOSSES, "row 1 adds up to 100"),
        (SHARES.with_row_index(), LOSSES, "drop any column that is not a domain"),
        (SHARES.with_columns(ami=-pl.col("ami")), LOSSES, "negative share"),
        (SHARES, LOSSES.with_columns(pl.col("epm").shift()), "row 1 of 'epm' is empty"),
        (SHARES, LOSSES.with_columns(epm=float("nan")), "not a finite number"),
        (SHARES.cast(pl.String), LOSSES, "must hold numbers"),
        (SHARES[["ami"]], LOSSES[["ami"]], "2 to 200 domains"),
        (SHARES.to_dict(), LOSSES, "must be a polars DataFrame"),
    ],
)
def test_frames_that_cannot_be_fitted_are_refused(shares, losses, message):
    with pytest.raises(mm.MeetMixError, match=message):
        mm.fit_mixture_law(shares, losses)


def test_the_law_ranks_real_mixtures_as_well_as_lightgbm_did(corpora_folder):
    if not (folder := corpora_folder.parent / "mixture_runs").is_dir():
        pytest.skip("RegMix's runs are not in mixture_runs/, beside MEETMIX_CORPORA")
    (shares, losses), (unseen, truth) = read_runs(folder, "train"), read_runs(folder, "test")
    for size, target in {8: 0.73, 16: 0.86, 32: 0.94}.items():
        draws = [np.random.RandomState(1000 + seed).permutation(len(shares))[:size] for seed in range(10)]
        found = [mm.fit_mixture_law(shares[rows], losses[rows]).predict(unseen).mean_horizontal() for rows in draws]
        assert np.mean([spearmanr(means, truth.mean_horizontal()).statistic for means in found]) >= target


@given(st.lists(st.integers(1, 10**7), min_size=2, max_size=6), st.floats(0.01, 1))
def test_pilots_meet_the_caps_and_more_pilots_keep_the_first(tokens, fullness):
    pools = dict(zip("abcdef", tokens, strict=False))
    caps, natural = share_caps(pools, max(1, int(4 * sum(tokens) * fullness)), 4, 0), np.array(tokens) / sum(tokens)
    shares = pilot_shares(7, natural, caps)
    assert np.allclose(shares.sum(axis=1), 1)
    assert ((shares >= 0) & (shares <= caps + 1e-12)).all()
    assert (pilot_shares(4, natural, caps) == shares[:4]).all()


@settings(max_examples=25)
@given(st.integers(2, 6), st.integers(0, 1000), st.sampled_from([0.001, 0.02, 0.3]))
def test_chosen_shares_meet_the_caps_and_stay_where_the_pilots_were(domains, seed, noise):
    random = np.random.RandomState(seed)
    search = search_in(World.drawn(domains, random), domains + 3, noise, random)
    assert search.shares.sum() == pytest.approx(1)
    assert (search.shares <= search.caps + 1e-9).all()
    if search.tells_mixtures_apart:
        covered = np.vstack([search.law.shares, search.obvious])
        assert ((covered.min(axis=0) - 1e-9 <= search.shares) & (search.shares <= covered.max(axis=0) + 1e-9)).all()


@pytest.mark.parametrize(("domains", "pilots"), [(2, 5), (3, 12), (5, 12)])
def test_the_search_comes_within_a_percent_of_the_best_loss(domains, pilots):
    regrets = []
    for seed in range(6):
        world = World.drawn(domains, random := np.random.RandomState(seed))
        search = search_in(world, pilots, 0.01, random)
        chosen, best = (
            world.losses(np.array([confirmed(world, search, 0.01, random)[0], best_shares(world, search.caps)]), BUDGET)
            @ world.weights
        )
        regrets.append(chosen / best - 1)
    assert min(regrets) > -0.001
    assert np.mean(regrets) < 0.01


def test_pilots_that_are_only_noise_seldom_tell_mixtures_apart():
    random = np.random.RandomState(0)
    searches = [search_in(World.drawn(3, random), 8, 0.02, random, effect=False) for _ in range(60)]
    assert sum(search.tells_mixtures_apart for search in searches) <= 7
    assert all((search.shares == search.weights).all() for search in searches if not search.tells_mixtures_apart)


def test_the_caps_allow_the_obvious_mixture_at_the_papers_largest_budget():
    caps = share_caps({"icsi": 650_000, "mb": 20_000_000}, 32_000_000, 4, allowed=np.array([0.2, 0.8]))
    assert caps.tolist() == [0.2, 1]


def test_a_pilot_repeats_a_small_domain_as_often_as_the_full_run():
    pool = [TrainingMeeting("small", str(number), 100) for number in range(16)]
    full, pilot = fill_quota(pool, 4800, seed=1), fill_quota(shrunk(pool, 0.25, seed=1), 1200, seed=1)
    assert len(full) / len(set(full)) == len(pilot) / len(set(pilot)) == 3


def test_full_runs_correct_a_law_whose_pilots_showed_a_part_of_each_effect():
    world = replace(World.drawn(3, random := np.random.RandomState(0)), shown_by_pilots=np.array([0.15, 0.4, 0.1]))
    proposed = search_in(world, 12, 0.0005, random)
    obvious, there = world.losses(np.array([proposed.obvious, proposed.shares]), BUDGET)
    corrected = proposed.calibrated(np.array([obvious - 0.001, obvious + 0.001]), there[None])
    assert corrected.predict(proposed.shares, proposed.obvious).change[:3] == pytest.approx(there - obvious, rel=0.15)
    before, after = world.losses(np.array([proposed.shares, corrected.shares]), BUDGET) @ world.weights
    assert after < before
