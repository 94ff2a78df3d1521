"""All five public corpora, at the paper's window and budgets."""

import pytest

from meetmix_assets_tests.studies import SmallStudy

pytestmark = pytest.mark.slow

STUDY = """
extends = "laptop"
[corpora.ami]
[corpora.icsi]
[corpora.epm]
[corpora.elitr]
test_only = true
[corpora.mb]
[tokens]
window = 16384
[[grid]]
models = ["smollm2-135m"]
schemes = ["balanced", "natural", "example"]
budgets = ["2M", "32M"]
"""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, corpora_folder):
    study = SmallStudy(tmp_path_factory.mktemp("real"))
    study.file.write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEETMIX_CORPORA", str(corpora_folder))
        study.build(until="mixtures")
    return study


def test_budgets_are_filled_and_never_exceeded(mixed):
    filled = mixed.sql(
        "SELECT sum(tokens) / any_value(budget_tokens), max(tokens) FROM mixture_items JOIN mixtures USING (mixture) "
        "WHERE budget_tokens IS NOT NULL GROUP BY mixture"
    )
    assert len(filled) == 4
    assert all(0.98 < share <= 1 and longest == 16_384 for share, longest in filled)


def test_balancing_repeats_the_small_domains_and_not_the_large_one(mixed):
    query = "SELECT domain, {} FROM mixture_domains WHERE mixture = '{}'"
    oversampling = dict(mixed.sql(query.format("oversampling", "balanced_32M_pruned_s42")))
    assert oversampling["icsi"] > 10
    assert oversampling["epm"] == 1
    assert dict(mixed.sql(query.format("token_share", "natural_2M_pruned_s42")))["icsi"] < 0.04
    assert len({draws for _, draws in mixed.sql(query.format("draws", "example_pruned_s42"))}) == 1


def test_the_lexicon_prunes_conversation_and_leaves_debate(mixed):
    reduction = dict(mixed.sql("SELECT domain, reduction FROM pruning_statistics"))
    assert 0.05 < reduction["ami"] < 0.25
    assert reduction["epm"] < 0.001
