import pytest

import meetmix_assets as mm
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.decision.goal import Options, goal_of
from meetmix_assets.decision.published import TEST_SIZES, published_decision
from meetmix_assets.study import load_study
from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.metrics import BUILT_IN_METRICS

STATED = DecisionSettings(
    metric="Completeness", weights={"AMI": 3, "epm": 1}, require={"faithfulness": 0.8}, margin=0.02
)


def goal(settings=None, **options):
    return goal_of(settings or DecisionSettings(), Options(**options), TEST_SIZES, BUILT_IN_METRICS)


@pytest.mark.parametrize(
    ("weights", "scheme"), [("", "balanced"), ("ami=20,icsi=6,elitr=38,epm=242,mb=862", "natural")]
)
def test_the_papers_advice(weights, scheme):
    found = published_decision(Options(weights=[weights]))
    assert (found.leader.scheme, found.leader.budget_tokens, found.verdict) == (scheme, 32_000_000, "point estimate")


@pytest.mark.parametrize(
    "written", [["ami=3,epm=1"], [" AMI = 75% ; epm: 25%,"], ["ami=1.5", "epm=.5"], ["ami=3 epm=1"]]
)
def test_weights_as_people_type_them(written):
    assert goal(weights=written).weights == {"ami": 0.75, "icsi": 0, "elitr": 0, "epm": 0.25, "mb": 0}


def test_each_option_overrides_its_own_setting():
    stated = goal(STATED)
    assert (stated.metric.name, stated.weights["ami"], stated.margin) == ("completeness", 0.75, 0.02)
    typed = goal(STATED, weights=["macro"], require=["Faithfulness=90%", "rouge-1=0.1"], margin=0.05)
    assert (typed.metric.name, typed.weights["ami"], typed.margin) == ("completeness", 0.2, 0.05)
    assert typed.require == {"faithfulness": 0.9, "rouge1": 0.1}


def test_the_margin_is_in_the_units_of_its_metric_and_does_not_follow_another():
    assert goal(STATED, metric="completeness").margin == 0.02
    assert goal(STATED, metric="bertscore").margin is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": ["ami=0,5,epm=1"]}, "'ami=0,5' must be"),
        ({"weights": ["ami=-1"]}, "0 or more"),
        ({"weights": ["ami=nan"]}, "0 or more"),
        ({"weights": ["ami=0"]}, "above zero"),
        ({"weights": ["ami=1,ami=2"]}, "twice"),
        ({"floors": ["icsi=40"]}, "--floor: ROUGE-Lsum runs from 0 to 1, so write 0.4"),
        ({"floors": ["icsi=2"], "metric": "likelihood"}, "0 or less"),
        ({"require": ["faithful=0.8"]}, "--require: 'faithful' is unknown. Did you mean 'faithfulness'"),
        ({"margin": 2}, "--margin: .* write 0.02"),
        ({"margin": 0}, "above zero"),
        ({"metric": "rogue"}, "--metric: 'rogue' is unknown"),
    ],
)
def test_a_mistake_in_an_option_is_named(options, message):
    with pytest.raises(MeetMixError, match=message):
        goal(**options)


def test_a_metric_is_found_by_its_usual_spellings():
    assert [goal(metric=written).metric.name for written in ("ROUGE-L", "bertscore")] == ["rougeL", "bertscore_f1"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('metric = "rogueLsum"', "decision.metric: 'rogueLsum' is unknown. Did you mean 'rougeLsum'"),
        ('metric = "completeness"', "no system is judged"),
        ('metric = "likelihood"', "likelihood is off"),
        ("weights = { desing = 1 }", "no domain 'desing'. Did you mean 'design'"),
        ("weights = { design = 0 }", "above zero"),
        ("weights = { design = -1 }", "a number of 0 or more"),
        ('weights = "equal"', 'write "macro", "micro"'),
        ("require = { rouge1 = 80 }", "decision.require.rouge1: ROUGE-1 runs from 0 to 1, so write 0.8"),
        ("require = { bertscore = 0.8 }", "BERTScore is off"),
        ("margin = -0.02", "decision.margin: it must be a number above zero"),
        ("margin = true", "a number is needed"),
        ("margn = 0.02", "Did you mean 'margin'"),
    ],
)
def test_a_mistake_in_the_section_is_named_when_the_study_opens(study, setting, message):
    study.append(f"[decision]\n{setting}")
    with pytest.raises(mm.MeetMixError, match=message):
        load_study(study.file)
