from meetmix_assets.report.names import short_names
from meetmix_assets.study import System


def test_a_labelled_external_recipe_has_a_short_name():
    labelled = [System(f"external_{s}{n}", "m", s, 2000, None, n, external=f"{s}{n}") for s in "ab" for n in (1, 2)]
    assert short_names(labelled)["external_m_a_2K"] == "a (external)"


def test_short_names_differ_and_hold_no_comma():
    systems = [
        System(f"{m}_{b}_s{n}", m, "balanced", b, "pruned", n) for m in "ab" for b in (1000, 2000) for n in (1, 2)
    ]
    names = short_names(systems)
    assert names["a_1000_s2"] == "a balanced 1K (seed 2)"
    assert len(set(names.values())) == len(names)
