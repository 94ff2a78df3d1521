import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score_rs.rouge_scorer import RougeScorer

from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.evaluation.rouge import defining_rouge_scores, rouge_scores
from meetmix_assets.meetings.corpora.references import consolidate
from meetmix_assets_tests.languages import WRITTEN

WORDS = "The team agreed agreeing budgets budget was dying 12.50 café - . ? \n \n\n".split(" ")  # noqa: SIM905
TEXTS = st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join)


ENGLISH_WITH_SYMBOLS = (
    "The team agreed budgets café Émile Nguyễn “quoted” don’t donʼt 5µs 5μs 3μΩ α β=0.5 2πr Δt m² ½ № 𝑥 ﬁnal "
    "bud\u00adget e\u0301lan İstanbul Œuvre 👍🏽 ❤️ —"
)
OTHER_SCRIPTS = [
    language for language in WRITTEN if not any(map(str.isascii, filter(str.isalpha, WRITTEN[language].minutes)))
]


def score(minutes, *references, language="en"):
    return rouge_scores([minutes], [references], language)[0]


def test_two_sentences_swapped_on_one_line_score_one_on_lsum():
    scores = score("The vote passed. Our budget is small.", "Our budget is small. The vote passed.")
    assert scores["rougeLsum"] == 1.0
    assert scores["rougeL"] == pytest.approx(4 / 7)


def test_words_are_stemmed():
    assert score("meetings started", "Meeting starts")["rouge2"] == 1.0


def test_each_metric_takes_its_own_best_reference():
    scores = score("a b c d", "d c b a", "a b x y")
    assert (scores["rouge1"], scores["rouge2"]) == (1.0, pytest.approx(1 / 3))


@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, min_size=1, max_size=3)), min_size=1, max_size=3))
def test_every_value_is_rouge_scores(meetings):
    fast = rouge_scores(*zip(*meetings, strict=True))
    assert fast == [pytest.approx(defining_rouge_scores(*meeting), abs=1e-12) for meeting in meetings]


@given(*[st.lists(st.sampled_from(ENGLISH_WITH_SYMBOLS.split()), max_size=30).map(" ".join)] * 2)
def test_english_with_accents_and_symbols_keeps_the_values_of_rouge_scores_tokenizer(minutes, reference):
    plain = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True).score(reference, minutes)
    scores = score(minutes, reference)
    assert {metric: scores[metric] for metric in plain} == {metric: each.fmeasure for metric, each in plain.items()}


@pytest.mark.parametrize(
    "other", ["Совет утвердил бюджет.", "我们批准预算。", "बैठक समाप्त हुई।", "Η επιτροπή συμφώνησε."]
)
def test_another_script_counts_in_the_reference_and_in_the_minutes(other):
    english, both = "The board met.", f"The board met. {other}"
    assert score(english, both)["rougeLsum"] == score(both, english)["rougeLsum"] == pytest.approx(2 / 3)
    assert score(f"{other} {english}", both)["rougeLsum"] == 1


@given(
    st.lists(st.sampled_from(OTHER_SCRIPTS), min_size=1, max_size=3, unique=True), st.sampled_from(["en", "ru", "de"])
)
def test_a_change_in_any_script_of_mixed_minutes_lowers_every_score(languages, language):
    lines = ["The board met.", *(WRITTEN[each].minutes.format(WRITTEN[each].owners[0]) for each in languages)]
    last = WRITTEN[languages[-1]]
    reference, changed = "\n".join(lines), "\n".join([*lines[:-1], last.minutes.format(last.owners[1])])
    assert set(score(unicodedata.normalize("NFD", reference), reference, language=language).values()) == {1}
    scores = score(changed, reference, language=language)
    assert all(0.5 < value < 1 for value in scores.values())
    assert scores == pytest.approx(defining_rouge_scores(changed, [reference], language))


@pytest.mark.parametrize(("language", "rouge1"), [("en", 1), ("ru", 1), ("zh", 1), ("de", 1 / 3)])
def test_english_words_beside_another_script_are_stemmed(language, rouge1):
    assert score("meetings started预算", "Meeting starts 预算", language=language)["rouge1"] == pytest.approx(rouge1)


@pytest.mark.parametrize(
    ("languages", "one", "other"),
    [
        ("fa en", "کمیته یک دستگاه", "كميته يك دستگاه"),
        ("ur en", "یہ کام", "يه كام"),
        ("fa ar en", "سال ۱۴۰۳ و ٢٥", "سال 1403 و ۲۵"),
        ("hi en", "बजट २०२४", "बजट 2024"),
        ("ja en", "２０２４年のＡＩ予算", "2024年のAI予算"),
        ("ar en", "اللَّجْنَةُ وافقـــت إلى أحمد", "اللجنه وافقت الي احمد"),
        ("ar en", "\ufedb\ufe98\ufe8e\ufe8f \ufefb", "كتاب لا"),
        ("fa en", "می\u200cگیرد کتاب\u200cها خانه\u200cای", "می گیرد کتاب ها خانه ای"),
        ("fa en", "می\u200cگیرد کتاب\u200cها کار\u200cگروه", "میگیرد کتابها کارگروه"),
        ("fa en", "تصمیم\u200cگیری خانۀ ما", "تصمیم گیری خانه ما"),
        ("he en", "הַוַּעֲדָה אִשְּׁרָה", "\u200fהועדה אשרה"),
        ("ru en", "Ещё отчёт за\u0301мок бюд\u00adжет", "ЕЩЕ отчет замок бюджет"),
        ("uk en", "пʼять", "п’ять"),
        ("th en", "งบ\u200bประมาณ\u200bเเละ", "งบประมาณและ"),
        ("ml en", "അവന്\u200d വന്നു", "അവൻ വന്നു"),
        ("de", "Haus\u00adhalts\u2060plan Auf\u200clage", "Haushaltsplan Auflage"),
        ("ro", "Şedinţa şi", "ședința și"),
        ("tr", "İSTANBUL IŞIK İzin", "istanbul ışık izin"),
        ("de", "İzmir", "Izmir"),
        ("fr", "Œuvre cœur", "oeuvre coeur"),
        ("vi", "hòa thủy", "hoà thuỷ"),
    ],
)
def test_the_same_text_typed_in_another_way_scores_one(languages, one, other):
    for language in languages.split():
        assert score(one, other, language=language)["rougeL"] == 1


@pytest.mark.parametrize(
    ("languages", "one", "other"),
    [
        ("hi en", "कम दिन", "काम दीन"),
        ("th en", "ข้าว", "ข่าว"),
        ("ja en", "かき", "かぎ"),
        ("ru en", "мой", "мои"),
        ("uk en", "їм", "ім"),
        ("mk en", "ќе", "ке"),
        ("el en", "πότε", "ποτέ"),
        ("ur en", "کی کھا", "کے کہا"),
        ("ml en", "അവന്\u200d", "അവന്"),
        ("fa en", "گل ۱۲", "کل ۲۱"),
        ("ps", "سړی", "سړي"),
        ("be", "усё", "усе"),
        ("vi", "bán hòa", "bàn hóa"),
        ("tr", "SINIR", "SİNİR"),
        ("ro", "țară", "tară"),
        ("de", "schön", "schon"),
    ],
)
def test_words_that_differ_stay_apart(languages, one, other):
    for language in languages.split():
        assert score(one, other, language=language)["rouge1"] == 0


def test_the_training_reference_is_chosen_without_the_scores_folding_so_that_adapters_stay_current():
    assert consolidate({"a": "The board met.", "b": "The board met. Совет решил."}) == "The board met."
    assert consolidate({"a": "ещё раз", "b": "еще раз", "c": "еще раз"}, "ru") == "еще раз"


def test_looping_minutes_are_recognised():
    assert is_looping("The team met. " + "They discussed the remote control. " * 8)
    assert not is_looping(" ".join(f"Item {n} was adopted." for n in range(20)))
