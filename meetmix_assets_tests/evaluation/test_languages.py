"""Words, sentences, scores and checks outside English."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.language import language_of, split_sentences
from meetmix_assets.core.turns import turns_in
from meetmix_assets.evaluation.facts import extract_facts
from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.evaluation.passages import Passages
from meetmix_assets.evaluation.rouge import defining_rouge_scores, rouge_scores
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.meetings.audit.duplicates import find_twins
from meetmix_assets.meetings.audit.misreading import signs_of_misreading
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE
from meetmix_assets_tests.languages import WRITTEN, japanese_meeting
from meetmix_assets_tests.scripted import ScriptedEngine

LONG = "\n".join(japanese_meeting(n)["source"] for n in range(20))


def score(minutes, reference, language):
    return rouge_scores([minutes], [[reference]], language)[0]


@pytest.mark.parametrize("language", WRITTEN)
def test_identical_minutes_score_one_a_changed_owner_less_and_unrelated_minutes_near_zero(language):
    written = WRITTEN[language]
    reference, changed = map(written.minutes.format, written.owners)
    assert language_of(reference) == language
    assert set(score(reference, reference, language).values()) == {1.0}
    assert all(0.5 < value < 1 for value in score(changed, reference, language).values())
    assert max(score(written.unrelated, reference, language).values()) < 0.1
    assert score(changed, reference, language) == pytest.approx(defining_rouge_scores(changed, [reference], language))


def test_letters_outside_a_to_z_count_in_any_case_and_unicode_form():
    assert score("Úkol má Žáček.", "Úkol má Čížek.", "cs")["rouge1"] == pytest.approx(2 / 3)
    assert score("U\u0301KOL MA\u0301", "úkol má", "cs")["rouge1"] == 1


@pytest.mark.parametrize("text", ["", "OK.", "Jörg Müller, Özlem Çelik, Žofie Dvořák", "Café budget: 40 euros."])
def test_too_little_to_go_by_counts_as_english(text):
    assert language_of(text) == "en"


@pytest.mark.parametrize("corpus", ["ami", "icsi", "elitr", "epm"])
def test_the_public_corpora_would_be_detected_as_english(corpora_folder, corpus):
    meetings = CATALOGUE[corpus].read(CATALOGUE[corpus].find_in(corpora_folder))[:200]
    others = [m.id for m in meetings if {language_of(m.transcript), language_of(m.summary)} != {"en"}]
    assert others == (["2007-02-13-ch004-06"] if corpus == "epm" else [])  # That one is in Irish.


def test_a_german_sentence_goes_on_after_an_ordinal_or_an_abbreviation():
    assert len(split_sentences("Am 3. März kommen Anke bzw. Jörg. Das reicht.", "de")) == 2


@given(st.sampled_from(list(WRITTEN)), st.lists(st.sampled_from([w.minutes for w in WRITTEN.values()]), max_size=4))
def test_sentences_join_back_into_the_line(language, parts):
    assert "".join(split_sentences(" ".join(parts), language)) == " ".join(parts)


@pytest.mark.parametrize("language", ["zh", "ja", "th"])
def test_looping_is_noticed_without_spaces(language):
    written = WRITTEN[language]
    assert is_looping(written.unrelated * 8)
    assert not is_looping(written.minutes + written.unrelated)


def test_a_copy_with_a_few_words_changed_is_a_duplicate_without_spaces():
    other = "\n".join(japanese_meeting(n)["summary"] for n in range(20, 60))
    [twin] = find_twins(list(map(turns_in, [LONG, other, LONG.replace("屋根", "外壁")])), ["train", "dev", "test"])
    assert (twin.earlier, twin.later) == (0, 2)


def test_pasted_minutes_are_noticed_without_spaces():
    minutes = "\n".join(japanese_meeting(n)["summary"] for n in range(3))
    assert "minutes_not_in_transcript" in dict(signs_of_misreading(turns_in(f"{LONG}\n{minutes}"), minutes))
    assert "minutes_not_in_transcript" not in dict(signs_of_misreading(turns_in(LONG), minutes))


def test_the_supporting_turn_is_retrieved_in_japanese():
    passages = Passages.of_transcript(turns_in(LONG), lambda texts: list(map(len, texts)), 96, "ja")
    for meeting in map(japanese_meeting, range(20)):
        turns = meeting["source"].split("\n")[-2:]
        for fact, turn in zip(split_sentences(meeting["summary"], "ja"), turns, strict=True):
            assert turn.partition(": ")[2] in passages.best_for(fact, 160)


def test_a_chat_judge_is_given_long_japanese_minutes_in_parts():
    def one_fact_for_each_sentence(prompt):
        part = prompt.rpartition("Minutes:\n")[2].rpartition("\n\nAnswer")[0].strip()
        return {"facts": split_sentences(part, "ja")}

    minutes = "".join(japanese_meeting(n)["summary"] for n in range(16))
    [facts] = extract_facts(ScriptedEngine(one_fact_for_each_sentence), load_prompt("facts"), [minutes], 2048, "ja")
    assert "".join(facts.items) == minutes
