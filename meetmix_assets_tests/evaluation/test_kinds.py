"""Decisions, actions and figures. The sentences are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fact_kinds import measure
from meetmix_assets.core.language import split_sentences
from meetmix_assets.evaluation.kinds.figures import figures_in
from meetmix_assets.evaluation.kinds.outcomes import Record
from meetmix_assets.evaluation.kinds.sorting import kind_by_wording, kinds_of
from meetmix_assets.evaluation.validation.probes import ProbeMeeting, kind_probes
from meetmix_assets_tests.languages import WRITTEN


@pytest.mark.parametrize(
    ("language", "spellings", "other"),
    [
        ("en", ["$21,000", "21000 dollars", "21k", "twenty-one thousand", "21 thousand", "21 000"], "2,100"),
        ("en", ["€12.50", "12.5 euros", "twelve euros and fifty cents", "twelve point five"], "12.05"),
        ("en", ["1.5 million", "$1.5m", "1,500,000", "one million five hundred thousand"], "15 million"),
        ("en", ["50%", "fifty percent", "50 per cent"], "15%"),
        ("en", ["March 3rd, 2026", "3 March", "the third of March", "2026-03-03", "3/3/26", "Mar. 3"], "4 March"),
        ("en", ["2-14-17", "14 February 2017", "14.02.2017"], "February 14, 2018"),
        ("en", ["3 pm", "15:00", "3:00 p.m.", "3.00pm"], "3 am"),
        ("en", ["by Friday", "on friday"], "by Monday"),
        ("de", ["12.500,50 Euro", "12500,5"], "12,5"),
        ("de", ["am 3. März", "03.03.2026"], "am 3. Mai"),
        ("fr", ["vingt-cinq euros", "25 €"], "trente euros"),
        ("ja", ["120万円", "1,200,000円", "１２０万円"], "12万円"),
    ],
)
def test_a_figure_is_its_value_however_it_is_spelt(language, spellings, other):
    [first], *rest = (figures_in(text, language) for text in spellings)
    assert all(first.equals(figure) for [figure] in rest)
    assert not any(map(first.equals, figures_in(other, language)))


@pytest.mark.parametrize("text", ["They liked the steel one.", "Speaker 2 and PERSON6 may go.", "The first step."])
def test_not_every_number_is_a_figure(text):
    assert figures_in(text) == []


@given(st.integers(0, 10**12))
def test_separators_of_thousands_change_no_value(number):
    assert [str(figure) for figure in figures_in(f"It is {number:,}.")] == [str(number)]


@given(st.text("0123456789.,/-: 'kmMarch万月日", max_size=30), st.sampled_from(["en", "de", "ja"]))
def test_any_text_has_its_own_figures(text, language):
    assert all(figure.equals(figure) for figure in figures_in(text, language))


@pytest.mark.parametrize(
    ("fact", "kind"),
    [
        ("The board decided to close the Leeds office.", "decision"),
        ("The motion was carried by 5 votes to 1.", "decision"),
        ("The handle will be made of cork.", "decision"),
        ("Ana will send the quote by Friday.", "action"),
        ("Li Wei to book the hall.", "action"),
        ("The chair asked the treasurer to check the accounts.", "action"),
        ("It was agreed that Bram will call the vendor.", "action"),
        ("The team could not decide whether to move.", "other"),
        ("Sales rose in the spring.", "other"),
    ],
)
def test_wording_shows_the_kind(fact, kind):
    assert kind_by_wording(fact) == kind


@pytest.mark.parametrize("language", ["de", "cs", "fr", "ru", "zh", "ja"])
def test_kinds_are_told_in_other_languages(language):
    written = WRITTEN[language]
    facts = [*split_sentences(written.minutes.format(written.owners[0]), language), written.unrelated]
    assert [kind_by_wording(fact, language) for fact in facts] == ["decision", "action", "other"]


def test_a_heading_decides_the_kind_until_the_next_one_even_if_a_judge_reworded_the_fact():
    reference = "## Decisions\n- Cork handles\n\n**Action items:**\n1. Paint: Ana\n\nOther business\nTea was served."
    facts = ["The handles are cork.", "Ana has the paint job.", "Tea was served."]
    assert kinds_of(facts, reference) == ["decision", "action", "other"]


def test_most_of_amis_decisions_and_actions_are_found_without_their_headings(corpora_folder, monkeypatch):
    monkeypatch.setenv("MEETMIX_CORPORA", str(corpora_folder))
    found = measure("dev")
    assert min(found["decision"]["recall"], found["action"]["recall"], found["accuracy"]) > 0.8


ACTION, DECISION = "Ana Ruiz will send the quote by Friday.", "The board approved 9,000 euros for the roof."


@pytest.mark.parametrize(
    ("fact", "minutes", "verdict", "outcomes"),
    [
        (ACTION, "Tea was served. By Friday, Ana is to send the quote.", True, ["recorded", "recorded"]),
        (ACTION, "She will send the quote by Friday.", True, ["recorded", "recorded"]),
        (ACTION, "Bo will send the quote by Friday.", True, ["contradicted", "recorded"]),
        (ACTION, "Ana Ruiz will send the quote by Monday.", True, ["contradicted", "contradicted"]),
        (ACTION, "Ana Ruiz will send the quote.", False, ["left out", "left out"]),
        (ACTION, "Ana Ruiz will send the quote.", True, ["left out", "left out"]),
        (DECISION, "The roof gets nine thousand euros.", True, ["recorded", "recorded"]),
        (DECISION, "The board rejected 9,000 euros for the roof.", False, ["contradicted", "recorded"]),
        (DECISION, "The board approved 6,000 euros for the roof. Tea: 9,000.", True, ["contradicted", "contradicted"]),
        (DECISION, "Parking is not free. We have 9,000 members.", False, ["left out", "left out"]),
        (DECISION, "", False, ["left out", "left out"]),
        (DECISION, "Tea was served.", None, [None, None]),
    ],
)
def test_a_fact_and_its_figure_are_recorded_contradicted_or_left_out(fact, minutes, verdict, outcomes):
    found = list(Record(minutes).outcomes(fact, kind_by_wording(fact), verdict))
    assert [each.outcome for each in found] == outcomes
    assert all(each.passage in minutes for each in found if each.outcome == "contradicted")


@pytest.mark.parametrize(
    ("fact", "minutes", "outcome"),
    [
        ("The two designers will build the model.", "The 2 designers will build the model.", "recorded"),
        ("The 2 designers will build the model.", "The two designers will build the model.", "recorded"),
        ("Speaker 2 will build the model.", "Speaker three will build the model.", "contradicted"),
        ("The designer will build the model.", "The engineer will build the model with the designer.", "recorded"),
        ("The web designer will do the web design.", "The treasurer will do the web design.", "contradicted"),
        ("The manager will review the management plan.", "The clerk will review the management plan.", "contradicted"),
    ],
)
def test_an_owner_is_told_from_another_spelling_and_from_the_task(fact, minutes, outcome):
    assert next(Record(minutes).outcomes(fact, "action", True)).outcome == outcome


@pytest.mark.parametrize(
    ("ending", "other_ending", "outcome"),
    [
        ("was upgraded without downtime", "was upgraded", "left out"),
        ("was upgraded with no downtime", "was upgraded", "left out"),
        ("was upgraded, but Ana is not happy", "was upgraded", "left out"),
        ("was upgraded (no restart)", "was upgraded", "left out"),
        ("was upgraded because backups failed", "was upgraded", "left out"),
        ("was upgraded without downtime", "was upgraded with downtime", "contradicted"),
        ("was upgraded without downtime", "was not upgraded", "contradicted"),
        ("will be large, not small", "will be small", "contradicted"),
        ("was proposed but rejected", "was proposed and approved", "contradicted"),
        ("was rejected by everyone", "was approved", "contradicted"),
    ],
)
def test_a_denial_contradicts_only_what_both_sentences_speak_of(ending, other_ending, outcome):
    one, other = (f"The new orders database server {words}." for words in (ending, other_ending))
    for fact, minutes in ((one, other), (other, one)):
        assert next(Record(minutes).outcomes(fact, "other", False)).outcome == outcome


def test_probes_reverse_a_decision_and_change_an_owner():
    other = "Bram Okoro will book the large hall."
    sets = kind_probes([ProbeMeeting("d", "m", "", f"{DECISION} {ACTION} {other}")], 1000)
    wrong = {probe.kind: probe.text for each in sets for probe in each.probes.values() if not probe.expected}
    assert wrong["decision reversed"] == DECISION.replace("approved", "rejected")
    assert wrong["owner changed"] in (ACTION.replace("Ana Ruiz", "Bram Okoro"), other.replace("Bram Okoro", "Ana Ruiz"))
