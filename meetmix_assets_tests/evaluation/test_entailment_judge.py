import json
import shutil

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import judge_precision
from benchmarks.judge_accuracy import halves, labelled, measure
from benchmarks.planting import corrupted_copies
from meetmix_assets.assets import engines
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.turns import turns_in
from meetmix_assets.engine.before_running import problems_before_running
from meetmix_assets.evaluation import entailment_judge
from meetmix_assets.evaluation.entailment_judge import EntailmentJudge
from meetmix_assets.evaluation.entailment_models import BEST, MULTILINGUAL, QUICK, Tuning, tuning_of
from meetmix_assets.evaluation.judge import Case
from meetmix_assets.evaluation.passages import Passages
from meetmix_assets.evaluation.statements import Statement
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.entailment_engine import EntailmentEngine, entailment_label, entailment_request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.store.migrations import Release
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets_tests.scripted import ScriptedEngine
from meetmix_assets_tests.studies import BALANCED

SMALL_TALK = "".join(f"Clerk: Item {n} on the list was noted without comment.\n" for n in range(300))
ROOF = "The council approved 84,000 dollars for the library roof."
POOL = "The swimming pool will close for the whole of August."
SENTENCES = [{"text": ROOF, "supported": True}, {"text": POOL, "supported": False}]


def count_words(texts):
    return [len(text.split()) for text in texts]


@pytest.fixture(scope="module")
def engine(entailment_model):
    return EntailmentEngine(entailment_model)


@pytest.fixture
def judge(engine, tmp_path):
    return EntailmentJudge(CachedEngine(engine, tmp_path), engine.count_tokens, Tuning(0.5))


@given(st.lists(st.sampled_from(["roof", "Vote", "84", "é", "\n", ". ", " ", " ", "- ", "Chair: "]), max_size=200))
def test_no_passage_is_longer_than_its_limit(pieces):
    text = "".join(pieces)
    # One sentence with its label is allowed whatever the limit, and a label has at most 40 characters.
    assert len(Passages.of_transcript(turns_in(text), count_words, 8).best_for("Vote roof", 30).split()) <= 30


def test_a_passage_joins_distant_sentences_and_keeps_their_speakers():
    text = f"Mayor: Good evening. The roof leaks.\n{SMALL_TALK}Treasurer: Thank you. Repairs cost 900 dollars."
    passage = Passages.of_transcript(turns_in(text), count_words, 50).best_for(
        "Repairs to the roof cost 900 dollars.", 10
    )
    assert passage == "Mayor: The roof leaks. Treasurer: Repairs cost 900 dollars."


@pytest.mark.parametrize("filler", [SMALL_TALK, "and so we went on and on " * 400, "会议继续进行" * 600])
def test_a_real_model_finds_a_fact_at_the_end_of_a_text_of_any_length(judge, filler):
    transcript = f"{filler}\nChair: The council approved a sum of 84,000 dollars to repair the library roof."
    facts = [ROOF, ROOF.replace("84", "15"), POOL]
    assert judge.verdicts("faithfulness", [(transcript, facts)]) == [[True, False, False]]


def test_it_gives_all_three_scores_and_treats_empty_minutes_as_the_papers_judge_does(judge):
    vote, reference = "The vote on the budget was put off until May.", f"{ROOF} {POOL}"
    cases = [
        Case(
            turns_in(f"Chair: {ROOF}\nClerk: {POOL}\nChair: {vote}"), reference, *judge.facts([reference]), text, facts
        )
        for text in (f"- {ROOF}\n- {vote}\n- The mayor has resigned from office.", "")
        for facts in judge.facts([text])
    ]
    scores = [[judgement.score for judgement in judge.judge(dimension, cases)] for dimension in JUDGED_METRICS]
    assert scores == [[1 / 2, 0], [pytest.approx(2 / 3), None], [pytest.approx(1 / 3), None]]


def test_a_long_statement_is_split_and_a_repeated_one_counts_once(judge, engine):
    [facts] = judge.facts(["We stop.\n" * 30 + " ".join(f"item{n}" for n in range(300)).capitalize()])
    assert facts.items.count("We stop.") == 1
    assert max(engine.count_tokens(facts.items)) <= 200


def test_the_longest_fact_fits_the_model_with_its_heading_and_its_passage(engine, tmp_path):
    judge = EntailmentJudge(CachedEngine(engine, tmp_path), engine.count_tokens, tuning_of(QUICK))
    minutes = f"## {'roof ' * 40}\nRepairs to roofs: {'money ' * 195}"
    [facts] = judge.facts([minutes])
    assert None not in judge.verdicts("faithfulness", [("Roof money. " * 200, facts.items)])[0]


def test_a_row_does_not_take_its_owner_from_another_row(engine, tmp_path):
    judge = EntailmentJudge(CachedEngine(engine, tmp_path), engine.count_tokens, tuning_of(QUICK))
    table = "Owner | Task | Due\n{} | Hire a second cider press | 14 March\n{} | Repair the barn roof | 2 April"
    [facts] = judge.facts([table.format("Bram", "Émile")])
    assert judge.verdicts("completeness", [(table.format("Émile", "Bram"), facts.items)]) == [[False, False]]


def test_the_multilingual_model_needs_more_from_minutes_than_from_a_transcript():
    judge = EntailmentJudge(ScriptedEngine(lambda _prompt: "0.15"), count_words, tuning_of(MULTILINGUAL))
    assert [judge.verdicts(dimension, [(ROOF, [POOL])]) for dimension in JUDGED_METRICS] == [
        [[False]],
        [[True]],
        [[False]],
    ]


def test_the_users_threshold_replaces_all_of_the_models():
    assert tuning_of(BEST, 0.5) == Tuning(0.5, 256, 0.5)
    assert tuning_of("another/model", 0.5) == Tuning(0.5)


def probabilities(engine, pairs):
    batches = engine.generate([entailment_request(*pair) for pair in pairs])
    answers = {position: float(answer.text) for batch in batches for position, answer in batch.items()}
    return [answers[position] for position in range(len(pairs))]


UNCERTAIN_PAIRS = [
    (ROOF, "The library will be repaired."),
    (POOL, "A decision was made."),
    (f"{ROOF} {POOL}", "The council closed the pool."),
    ("Ana may send it.", "A person will do a task."),
    ("Bob may send it.", "A person will do a task."),
]


def test_a_probability_does_not_depend_on_the_rest_of_its_batch(engine):
    alone = [probability for pair in UNCERTAIN_PAIRS for probability in probabilities(engine, [pair])]
    assert probabilities(engine, UNCERTAIN_PAIRS) == pytest.approx(alone, abs=1e-4)


def test_the_probabilities_are_those_of_transformers(engine, entailment_model):
    expected = probabilities(judge_precision.TransformersPeer(entailment_model), UNCERTAIN_PAIRS)
    assert probabilities(engine, UNCERTAIN_PAIRS) == pytest.approx(expected, abs=1e-4)


def test_the_precision_benchmark_pairs_each_fact_with_its_float32_answer():
    rows = labelled([{"meeting_id": n, "transcript": "", "sentences": SENTENCES} for n in range(2)])
    exact = pl.DataFrame({"support": [0.9, 0.1, 0.8, 0.2], "verdict": [True, False, True, False]})
    drifted = pl.DataFrame({"support": [0.9, 0.1, 0.15, 0.2], "verdict": [True, False, False, False]})
    found = judge_precision.compared(rows, drifted, exact)
    assert (found["auc_change"], found["auc_change_interval"]) == (-0.25, [-1, 0])
    assert (found["verdicts_turned_to_yes"], found["verdicts_turned_to_no"]) == (0, 1)


def test_the_benchmark_plants_one_error_in_each_copy():
    form = "Decisions:\nThe case {}.\n\nActions:\nThe {} will send {} quotes."
    copies = corrupted_copies(form.format("will be rubber", "marketing expert", 3))
    assert {error: copy for error, _, copy in copies} == {
        "a reversed decision": form.format("will not be rubber", "marketing expert", 3),
        "a decision made a proposal": form.format("might be rubber", "marketing expert", 3),
        "a decision with another choice": form.format("will be plastic", "marketing expert", 3),
        "a changed owner": form.format("will be rubber", "project manager", 3),
        "a changed figure": form.format("will be rubber", "marketing expert", 6),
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


@pytest.mark.services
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


@pytest.mark.parametrize(
    ("minutes", "is_wrong"),
    [
        (f"- {ROOF}\n- {POOL}", False),
        ("and so we went on " * 100, False),
        ("| Task | Owner |\n|---|---|\n| Mend the roof | Bram |", True),
        (f"Decisions:\n{ROOF}\n{POOL}", True),
    ],
)
def test_an_earlier_releases_verdicts_are_outdated_only_if_it_misread_the_minutes(
    study, entailment_model, monkeypatch, minutes, is_wrong
):
    def line_by_line(text, _language):
        return [Statement(line.removeprefix("- ")) for line in text.strip().split("\n")]

    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    study.add_external(lambda _row: minutes, "42")
    add_judge(study, entailment_model.location)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(engines, "open_engine", lambda *_: ScriptedEngine(lambda _prompt: "0.9"))
        study.build(until="reference_facts")
        earlier_release.setattr(entailment_judge, "statements_of", line_by_line)
        study.build(until="judge_scores")
    [file] = study.home.glob("*/partitions/judge_scores/*/*/manifest.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"release": Release.LANGUAGES_AND_LAYOUTS}))
    assert ("judge_scores/external_42" in study.to_do()) == is_wrong


def test_a_chat_model_named_as_an_entailment_judge_is_refused_before_the_run(study, tiny_model):
    add_judge(study, tiny_model.location)
    [problem] = problems_before_running(study.workspace, study.partitions())
    assert "not an entailment model" in problem


def test_the_benchmark_scores_the_judge_beside_word_overlap_on_separate_halves(study, entailment_model):
    add_judge(study, entailment_model.location)
    meetings = [{"meeting_id": n, "transcript": f"Chair: {ROOF}", "sentences": SENTENCES} for n in range(5)]
    assert sorted(m["meeting_id"] for half in halves(meetings) for m in half) == list(range(5))
    held_out = measure(study.workspace, meetings)
    assert (held_out["sentences"], held_out["judge"]["balanced_accuracy"], held_out["overlap"]["auc"]) == (6, 1, 1)


def test_the_kinds_depend_on_the_language_even_where_the_facts_do_not(study, entailment_model, monkeypatch):
    monkeypatch.setattr(engines, "open_engine", lambda *_: ScriptedEngine(lambda _prompt: "0.1"))
    add_judge(study, entailment_model.location)
    study.build(until="fact_kinds")
    study.edit("[corpora.design]", '[corpora.design]\nlanguage = "de"')
    assert "fact_kinds/design" in study.build(until="fact_kinds")
