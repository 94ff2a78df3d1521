"""Decisions, actions and figures, with the judge that `init` chooses. The minutes are model-written."""

from itertools import permutations

import pytest

from benchmarks import fact_cases, ratings
from benchmarks.judging import facts_counting_for
from meetmix_assets.evaluation.entailment_judge import EntailmentJudge
from meetmix_assets.evaluation.entailment_models import BEST, tuning_of
from meetmix_assets.evaluation.kinds import Kind, numbers_in
from meetmix_assets.evaluation.validation.probes import ProbeMeeting, judge_probes, kind_probes
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.entailment_engine import EntailmentEngine

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def judge(large_entailment_model, tmp_path_factory):
    engine = EntailmentEngine(large_entailment_model)
    cached = CachedEngine(engine, tmp_path_factory.mktemp("answers"))
    return EntailmentJudge(cached, engine.count_tokens, tuning_of(BEST))


def scores(judge, metric, reference, right, wrong):
    return fact_cases.scores_of(judge, {"metric": metric, "reference": reference, "right": right, "wrong": wrong})


@pytest.mark.parametrize(
    ("fact", "kind"),
    [
        ("The board decided to close the Leeds office.", Kind("decision", False)),
        ("The board approved 9,000 euros for the roof.", Kind("decision", True)),
        ("Motion: Sell the van. Moved: Diaz. Seconded: Kim. Result: Defeated.", Kind("decision", False)),
        ("The motion to close the pool failed.", Kind("decision", False)),
        ("Ana will send the quote.", Kind("action", False)),
        ("[PERSON4] will send the quote.", Kind("action", False)),
        ("Task: Mend the gate. Owner: Bram. Due: 14 March.", Kind("action", True)),
        ("The roof cost half a million euros.", Kind("other", True)),
        ("The prototype has two regular batteries.", Kind("other", True)),
        ("Many customers find the search slow.", Kind("other", False)),
    ],
)
def test_the_judge_gives_a_fact_its_kind(judge, fact, kind):
    assert judge.kinds([(fact, [fact])]) == [[kind]]


@pytest.mark.parametrize(
    "form",
    [
        "| Task | Responsible |\n|---|---|\n| Repair the barn roof | {} |",
        "- [ ] {} to repair the barn roof",
        "- **{}** will repair the barn roof.",
        "Next steps\n- {}: Repair the barn roof",
        "Next steps\n- Repair the barn roof ({})",
        "To do\n- @{} repair the barn roof",
        "Next steps\n- [{}] Repair the barn roof.",
        "## Next steps\n### {}\n- Repair the barn roof.",
    ],
)
@pytest.mark.parametrize("wrong_form", [None, "{} is going to fix the roof of the barn."])
def test_only_the_right_owner_counts_in_any_layout(judge, form, wrong_form):
    right, wrong = "Émile is going to fix the roof of the barn.", (wrong_form or form).format("Collins")
    assert scores(judge, "actions", form.format("Émile"), right, wrong) == {"right": 1, "wrong": 0}


@pytest.mark.parametrize(
    ("metric", "form", "said", "right", "wrong"),
    [
        ("actions", "{} will book the hall by Friday.", "Robert", "Bob", "Ruth"),
        ("figures", "The pilot starts in {}.", "two weeks", "14 days", "two months"),
        ("figures", "The state grant for the bridge is {}.", "$2 billion", "$2B", "$2 million"),
        ("figures", "We aim to sell at least {} million remotes.", "4", "four", "7"),
        ("figures", "The margin was {} percent.", "-5", "minus five", "5"),
        ("decisions", "Motion: Raise the parking fee.\nRESULT: {}", "DEFEATED 2-5", "Defeated, 2 to 5", "CARRIED 5-2"),
        ("decisions", "## {}\n- Raising the parking fee", "Rejected", "Turned down", "Approved"),
    ],
)
def test_the_meaning_counts_and_not_the_spelling(judge, metric, form, said, right, wrong):
    assert scores(judge, metric, *map(form.format, (said, right, wrong))) == {"right": 1, "wrong": 0}


@pytest.mark.parametrize(
    ("language", "text", "numbers"),
    [
        ("en", "PERSON4 liked the steel one for a second press.", []),
        ("en", "Two of the twenty-five chairs cost $1,200.50 on 3/4.", ["1,200.50", "3/4", "2", "25"]),
        ("fr", "Une salle compte quarante places.", ["40"]),
        ("ja", "予算は120万円です。", ["120"]),
    ],
)
def test_numbers_are_found_in_digits_and_in_words(language, text, numbers):
    assert numbers_in(text, language) == numbers


def test_minutes_need_not_repeat_the_heading_of_a_topic(judge):
    fact = "{} will hire a second cider press."
    reference = f"## Harvest planning\n- {fact.format('Bram')}"
    assert scores(judge, "actions", reference, fact.format("Bram"), fact.format("Ruth")) == {"right": 1, "wrong": 0}


def test_a_label_gives_no_owner_to_a_task_that_names_its_own(judge):
    fact = "{} will book the large hall."
    reference = f"Ana: Sales rose. {fact.format('Bram')}"
    assert scores(judge, "actions", reference, fact.format("Bram"), fact.format("Ana")) == {"right": 1, "wrong": 0}


@pytest.mark.parametrize("form", ["The rent was raised (${}).", "The rent is unchanged - {} euros."])
def test_a_figure_that_stands_apart_is_no_topic(judge, form):
    assert scores(judge, "figures", *map(form.format, (500, 500, 900))) == {"right": 1, "wrong": 0}


def test_the_results_of_two_votes_cannot_be_swapped(judge):
    votes = "Motion: Raise the dues. {0}\n{1}\n\nMotion: Sell the van. {0}\n{2}"
    right, wrong = (
        votes.format("Moved by Diaz, seconded by Kim.", *its) for its in permutations(["CARRIED", "FAILED"])
    )
    assert scores(judge, "decisions", right, right, wrong) == {"right": 1, "wrong": 0}


def test_the_next_heading_ends_the_decisions(judge):
    reference = "1. Decisions\nThe board approved the new warehouse.\n2. Discussion\nSales were slow in March."
    assert facts_counting_for(judge, "decisions", reference) == ["Decisions:\nThe board approved the new warehouse."]


@pytest.mark.parametrize(
    ("minutes", "is_contradicted"),
    [
        ("The board rejected 9,000 euros for the roof.", True),
        ("The board approved 6,000 euros for the roof.", True),
        ("The board approved money for the roof.", False),
        ("Parking is not free. We have 9,000 members.", False),
    ],
)
def test_a_missing_fact_is_contradicted_or_left_out(judge, minutes, is_contradicted):
    assert judge.contradictions([(minutes, ["The board approved 9,000 euros for the roof."])]) == [[is_contradicted]]


SOURCES = [ProbeMeeting("d", f"{n}", "", f"The council spent {n + 40} dollars on the library.") for n in range(5)]


def test_probes_reverse_a_decision_and_change_an_owner():
    probes = [(each.material, probe) for each in kind_probes(SOURCES, 1000) for probe in each.probes.values()]
    assert {probe.kind for _, probe in probes if not probe.expected} == {"decision reversed", "owner changed"}
    assert all((probe.text in material) == probe.expected for material, probe in probes)


def test_conciseness_is_not_probed_with_a_changed_number():
    sets = judge_probes(SOURCES, 1000)
    assert {each.task for each in sets for p in each.probes.values() if p.kind == "number changed"} == {"completeness"}


def test_ratings_are_correlated_within_each_meeting():
    def rated(*values):
        return {"meeting_id": 1, "summaries": [{"minutes": "", "rating": value} for value in values]}

    # Across the meetings, ROUGE would correlate negatively.
    found = ratings.agreement(
        [
            (rated(1, 2, 3), {"rougeLsum": [0.7, 0.8, 0.9], "length": [3, 2, 1]}),
            (rated(7, 8, 9), {"rougeLsum": [0.1, 0.2, 0.3], "length": [5, 5, 5]}),
        ]
    )
    assert (found["rougeLsum"]["spearman"], found["length"]["spearman"]) == ([1, 1, 1], [-0.5, -1, 0])
