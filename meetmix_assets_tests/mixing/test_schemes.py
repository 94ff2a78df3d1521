from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.mixing.schemes import Candidate, draw_mixture, fill_quota, quotas_of


def pools_of(lengths):
    return {
        domain: [Candidate(domain, f"{domain}{n}", tokens) for n, tokens in enumerate(own)]
        for domain, own in lengths.items()
    }


POOLS = st.dictionaries(
    st.sampled_from("abcde"), st.lists(st.integers(50, 900), min_size=1, max_size=25), min_size=1
).map(pools_of)
SEEDS = st.integers(0, 2**32 - 1)


def test_balanced_quotas_are_equal_and_natural_ones_follow_the_tokens():
    pools = pools_of({"few": [300], "many": [100] * 9})
    assert quotas_of("balanced", 1000, pools) == {"few": 500, "many": 500}
    assert quotas_of("natural", 1000, pools) == {"few": 250, "many": 750}


@given(POOLS, st.sampled_from(["balanced", "natural"]), st.integers(1, 30_000), SEEDS)
def test_a_quota_is_never_exceeded_and_is_filled_pass_by_pass(pools, scheme, budget, seed):
    quotas = quotas_of(scheme, budget, pools)
    draws = Counter(draw_mixture(pools, quotas, seed))
    assert budget - len(pools) < sum(quotas.values()) <= budget
    for domain, pool in pools.items():
        room = quotas[domain] - sum(candidate.tokens * draws[candidate] for candidate in pool)
        fewest = min(draws[candidate] for candidate in pool)
        assert room >= 0
        assert max(draws[candidate] for candidate in pool) <= fewest + 1
        assert all(candidate.tokens > room for candidate in pool if draws[candidate] == fewest)


@given(POOLS, SEEDS)
def test_the_example_scheme_takes_the_smallest_domains_count_from_each(pools, seed):
    drawn = draw_mixture(pools, None, seed)
    assert len(set(drawn)) == len(drawn)
    assert Counter(candidate.domain for candidate in drawn) == dict.fromkeys(pools, min(map(len, pools.values())))


@given(POOLS, SEEDS)
def test_the_order_of_the_input_does_not_matter(pools, seed):
    backwards = {domain: pool[::-1] for domain, pool in reversed(pools.items())}
    quotas = quotas_of("balanced", 5000, pools)
    assert draw_mixture(backwards, quotas, seed) == draw_mixture(pools, quotas, seed)


def test_every_meeting_is_about_as_likely_to_be_drawn():
    pool = pools_of({"a": [100] * 10})["a"]
    counts = Counter(candidate for seed in range(1000) for candidate in fill_quota(pool, 300, seed))
    assert all(240 < counts[candidate] < 360 for candidate in pool)


def test_a_seed_draws_the_same_on_every_machine_and_in_every_release():
    pools = pools_of({"a": [100, 200], "b": [50, 60, 70, 80, 90, 100, 110]})
    drawn = draw_mixture(pools, quotas_of("balanced", 800, pools), seed=42)
    assert [candidate.meeting_id for candidate in drawn] == ["a0", "b4", "a1", "b0", "b2", "a0", "b6", "b1"]
