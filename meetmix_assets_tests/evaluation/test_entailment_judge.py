import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.judge_accuracy import halves, measure
from benchmarks.planted_errors import corrupted_copies
from meetmix_assets.assets.judge import judging
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.entailment_judge import EntailmentJudge
from meetmix_assets.evaluation.entailment_models import BEST, QUICK, Tuning, tuning_of
from meetmix_assets.evaluation.judge import Case
from meetmix_assets.evaluation.passages import Passages, sentences_as_facts
from meetmix_assets.executors import preflight
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.engine import Answer
from meetmix_assets.llm.entailment_engine import EntailmentEngine, entailment_label, entailment_request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets_tests.studies import BALANCED

SMALL_TALK = "".join(f"Clerk: Item {n} on the list was noted without comment.\n" for n in range(300))
ROOF = "The council approved 84,000 dollars for the library roof."
POOL = "The swimming pool will close for the whole of August."


def count_words(texts):
    return [len(text.split()) for text in texts]


@pytest.fixture(scope="module")
def engine(entailment_model):
    return EntailmentEngine(entailment_model)


@pytest.fixture
def judge(engine, tmp_path):
    return EntailmentJudge(CachedEngine(engine, tmp_path), engine.count_tokens, Tuning(0.5))


@pytest.mark.parametrize(
    ("minutes", "facts"),
    [
        ("It rains. We stop.", ["It rains.", "We stop."]),
        (
            "## Actions\nDecisions:\n- buy tea\n* Sell the van\n2) Call the bank",
            ["Actions: Decisions: buy tea", "Sell the van", "Call the bank"],
        ),
        ("Problem: It is hot.\r\nDecision: Use wood.", ["Problem: It is hot.", "Decision: Use wood."]),
        (
            "Report on the initiative by the Republic of Austria for adoption of a\nCouncil decision.\n\n6.10.",
            ["Report on the initiative by the Republic of Austria for adoption of a Council decision. 6.10."],
        ),
        ("We stop.\n" * 30, ["We stop."]),
        ("Decisions:", ["Decisions"]),
        (" \n- \n", []),
    ],
)
def test_sentences_and_bullets_are_the_facts(minutes, facts):
    assert sentences_as_facts(minutes, count_words, 200) == facts


@given(st.lists(st.sampled_from(["roof", "Vote", "84", "é", "\n", ". ", " ", " ", "- ", "Chair: "]), max_size=200))
def test_no_fact_or_passage_is_longer_than_its_limit(pieces):
    text = "".join(pieces)
    assert all(0 < len(fact.split()) <= 8 for fact in sentences_as_facts(text, count_words, 8))
    # One sentence with its label is allowed whatever the limit, and a label has at most 40 characters.
    assert len(Passages(text, count_words, 8).best_for("Vote roof", 30).split()) <= 30


@given(
    st.lists(st.sampled_from(["#4512 was shut.", "# Ana left", "Costs doubled:", "40,000", "- Tea.", "## Plan", ""]))
)
def test_no_line_of_the_minutes_is_dropped(lines):
    facts = " ".join(sentences_as_facts("\n".join(lines), count_words, 200))
    assert all(line.strip("#-: ") in facts for line in lines)


def test_a_passage_joins_distant_sentences_and_keeps_their_speakers():
    text = f"Mayor: Good evening. The roof leaks.\n{SMALL_TALK}Treasurer: Thank you. Repairs cost 900 dollars."
    passage = Passages(text, count_words, 50).best_for("Repairs to the roof cost 900 dollars.", 10)
    assert passage == "Mayor: The roof leaks. Treasurer: Repairs cost 900 dollars."


@pytest.mark.parametrize("filler", [SMALL_TALK, "and so we went on and on " * 400, "会议继续进行" * 600])
def test_a_real_model_finds_a_fact_at_the_end_of_a_text_of_any_length(judge, filler):
    transcript = f"{filler}\nChair: The council approved a sum of 84,000 dollars to repair the library roof."
    facts = [ROOF, ROOF.replace("84", "15"), POOL]
    assert judge.verdicts("faithfulness", [(transcript, facts)]) == [[True, False, False]]


def test_it_gives_all_three_scores_and_treats_empty_minutes_as_the_papers_judge_does(judge):
    vote, reference = "The vote on the budget was put off until May.", f"{ROOF} {POOL}"
    cases = [
        Case(f"Chair: {ROOF}\nClerk: {POOL}\nChair: {vote}", reference, *judge.facts([reference]), text, facts)
        for text in (f"- {ROOF}\n- {vote}\n- The mayor has resigned from office.", "")
        for facts in judge.facts([text])
    ]
    scores = [[judgement.score for judgement in judge.judge(dimension, cases)] for dimension in JUDGED_METRICS]
    assert scores == [[1 / 2, 0], [pytest.approx(2 / 3), None], [pytest.approx(1 / 3), None]]


class GivenProbabilities:
    def __init__(self, fact, forwards, backwards):
        self.fact, self.forwards, self.backwards = fact, forwards, backwards

    def answer(self, requests, _task):
        found = (self.forwards if request.chat[1]["content"] == self.fact else self.backwards for request in requests)
        return [Answer(repr(probability), 0, 0, "stop") for probability in found]


@pytest.mark.parametrize(
    ("dimension", "minutes", "forwards", "backwards", "verdict"),
    [
        ("completeness", "The remote will have larger keys.", 0.1, 0.15, True),
        ("conciseness", "The remote will have larger keys.", 0.1, 0.15, True),
        ("faithfulness", "The remote will have larger keys.", 0.1, 0.15, False),
        ("completeness", "The remote will have larger keys and a lamp.", 0.4, 0.001, True),
        ("completeness", "The remote will have larger sliders.", 0.1, 0.01, False),
        ("completeness", "The remote might have larger buttons.", 0.1, 0.6, False),
        ("completeness", "The remote will not have larger buttons.", 0.003, 0.003, False),
        ("completeness", "Size was talked about.", 0.4, 0.4, False),
    ],
)
def test_a_doubted_fact_counts_if_a_close_sentence_of_minutes_says_no_less(
    dimension, minutes, forwards, backwards, verdict
):
    fact = "The remote will have larger buttons."
    judge = EntailmentJudge(GivenProbabilities(fact, forwards, backwards), count_words, tuning_of(BEST))
    assert judge.verdicts(dimension, [(minutes, []), (minutes, [fact])]) == [[], [verdict]]


@pytest.mark.parametrize(
    ("minutes", "verdict"),
    [
        ("The housing shall be built from rubber.", True),
        ("The case might be made of rubber.", False),
        ("The case will be made of wood.", False),
        ("The case will not be made of rubber.", False),
    ],
)
def test_a_real_model_tells_a_rewording_from_a_proposal_and_from_another_choice(engine, tmp_path, minutes, verdict):
    judge = EntailmentJudge(CachedEngine(engine, tmp_path), engine.count_tokens, tuning_of(QUICK))
    assert judge.verdicts("completeness", [(minutes, ["The case will be made of rubber."])]) == [[verdict]]


def test_the_benchmark_plants_one_error_in_each_copy():
    decision, action = "The case will be rubber.", "Ana will send 3 quotes."
    assert {error: copy for error, _, copy in corrupted_copies(f"{decision} {action}")} == {
        "a reversed decision": f"The case will not be rubber. {action}",
        "a decision made a proposal": f"The case might be rubber. {action}",
        "a decision with another choice": f"The case will be plastic. {action}",
        "a changed owner": f"{decision} Priya will send 3 quotes.",
        "a changed figure": f"{decision} Ana will send 6 quotes.",
    }


def test_a_pair_that_is_too_long_is_not_cut_and_a_separator_stays_text(engine):
    [[answer]] = [batch.values() for batch in engine.generate([entailment_request("word " * 600, ROOF)])]
    assert answer.finish_reason == "overflow"
    assert engine.count_tokens(["[SEP]"]) > [1]


def test_the_entailment_class_is_found_by_name(tiny_model, tmp_path):
    with pytest.raises(MeetMixError, match="not an entailment model"):
        entailment_label(tiny_model)
    folder = shutil.copytree(tiny_model.location, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["id2label"] = {"0": "CONTRADICTION", "1": "NEUTRAL", "2": "ENTAILMENT"}
    (folder / "config.json").write_text(json.dumps(config))
    assert entailment_label(ModelSource(str(folder))) == 2


def add_judge(study, model):
    study.append(f'[models.nli]\nid = "{model}"\nengine = "entailment"')
    study.append('[judge]\neven_if_unreliable = true\nmodel = "nli"\nsystems = ["*42"]')


def test_a_study_is_judged_and_says_that_this_is_not_the_papers_judge(built, entailment_model):
    add_judge(built, entailment_model.location)
    run = built.cli("run")
    assert run.returncode == 0, run.stderr
    assert "Faithfulness (entailment judge)" in run.stdout
    for shown in (run.stdout, built.cli("advise", "--metric", "faithfulness").stdout):
        assert "not the paper's judge" in shown
    assert "Faithfulness, by the entailment judge" in (built.home / "small/report/report.html").read_text()
    assert built.sql("SELECT DISTINCT system, judge_engine FROM scores WHERE metric = 'completeness'") == [
        (BALANCED, "entailment")
    ]
    assert built.sql("SELECT reliable FROM probe_results WHERE task = 'faithfulness'") == [(True,)]

    built.append("threshold = 0.9")
    assert list(built.to_do()) == [f"judge_scores/{BALANCED}", f"fact_scores/{BALANCED}"]
    built.build()
    assert built.sql("SELECT calls = cached_calls FROM model_usage WHERE asset = 'judge_scores'") == [(True,)]


def test_verdicts_from_before_the_model_was_tuned_stay_current_with_the_threshold_chosen_for_them(
    built, entailment_model, monkeypatch
):
    add_judge(built, entailment_model.location)
    built.append("threshold = 0.5")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(judging, "tuning_of", lambda _model: Tuning())
        built.build()
    assert built.to_do() == {}
    built.edit("threshold = 0.5", "")
    assert f"judge_scores/{BALANCED}" in built.to_do()


def test_a_chat_model_named_as_an_entailment_judge_is_refused_before_the_run(study, tiny_model):
    add_judge(study, tiny_model.location)
    work = preflight.work_left(study.workspace, study.partitions())
    [problem] = preflight.model_problems(study.workspace, work)
    assert "not an entailment model" in problem


def test_the_benchmark_scores_the_judge_beside_word_overlap_on_separate_halves(study, entailment_model):
    add_judge(study, entailment_model.location)
    sentences = [{"text": ROOF, "supported": True}, {"text": POOL, "supported": False}]
    meetings = [{"meeting_id": n, "transcript": f"Chair: {ROOF}", "sentences": sentences} for n in range(5)]
    assert sorted(m["meeting_id"] for half in halves(meetings) for m in half) == list(range(5))
    held_out = measure(study.workspace, meetings)
    assert (held_out["sentences"], held_out["judge"]["balanced_accuracy"], held_out["overlap"]["auc"]) == (6, 1, 1)
