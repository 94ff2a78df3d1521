from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.mixing.allocations import capped, temperature, weighted
from meetmix_assets.mixing.schemes import TrainingMeeting, draw_mixture, fill_quota, quotas_of


def pools_of(lengths):
    return {
        domain: [TrainingMeeting(domain, f"{domain}{n}", tokens) for n, tokens in enumerate(own)]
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


BUDGETS = st.integers(1, 60_000)
WEIGHTS = st.fixed_dictionaries({domain: st.floats(0.001, 1000) for domain in "abcde"})
ALLOCATIONS = st.one_of(st.floats(0, 10).map(temperature), st.floats(0.1, 20).map(capped), WEIGHTS.map(weighted))


@given(POOLS, ALLOCATIONS, BUDGETS, SEEDS)
def test_no_scheme_exceeds_the_budget(pools, allocation, budget, seed):
    drawn = draw_mixture(pools, quotas_of(allocation, budget, pools), seed)
    assert sum(candidate.tokens for candidate in drawn) <= budget


@given(POOLS, BUDGETS)
def test_a_temperature_of_1_is_natural_and_of_0_balanced(pools, budget):
    tokens = {domain: sum(candidate.tokens for candidate in pool) for domain, pool in pools.items()}
    natural = {domain: budget * own // sum(tokens.values()) for domain, own in tokens.items()}
    assert quotas_of(temperature(1.0), budget, pools) == quotas_of("natural", budget, pools) == natural
    assert quotas_of(temperature(0.0), budget, pools) == dict.fromkeys(pools, budget // len(pools))


@given(POOLS, st.integers(1, 4), BUDGETS, SEEDS)
def test_the_cap_holds_and_the_rest_is_as_equal_as_can_be(pools, repeats, budget, seed):
    quotas = quotas_of(capped(repeats), budget, pools)
    caps = {domain: repeats * sum(candidate.tokens for candidate in pool) for domain, pool in pools.items()}
    assert max(Counter(draw_mixture(pools, quotas, seed)).values(), default=0) <= repeats
    assert sum(quotas.values()) == min(budget, sum(caps.values()))
    assert all(quota >= max(quotas.values()) - 1 for domain, quota in quotas.items() if quota < caps[domain])


def test_worked_examples():
    tokens = {"few": 100, "many": 900}
    assert temperature(0.5)(1000, tokens) == {"few": 250, "many": 750}
    assert capped(1.5)(1000, tokens) == {"few": 150, "many": 850}
    assert weighted({"few": 0.7, "many": 0.3})(1000, tokens) == {"few": 700, "many": 300}
