"""A study whose domains are in several languages."""

import json

import pytest

from meetmix_assets.assets import engines
from meetmix_assets.assets.evaluation.metric_scores import bertscore_of
from meetmix_assets.engine.plan import Planner
from meetmix_assets.evaluation import rouge
from meetmix_assets.store.migrations import Release
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.languages import WRITTEN, japanese_rows
from meetmix_assets_tests.scripted import ScriptedEngine, listed_facts, literal_judge
from meetmix_assets_tests.studies import write_rows

GERMAN = (
    "Anke: Wer bestellt die Ziegel für das Dach?\nJörg: Er.\nAnke: Okay.\n"
    "Anke: Dann ist das so beschlossen, und wir sprechen nächste Woche über die Fenster."
)


@pytest.fixture
def mixed(built):
    write_rows(built.folder / "kaigi.jsonl", japanese_rows())
    built.append('[corpora.kaigi]\npath = "kaigi.jsonl"')
    return built


def failed_checks(study):
    return dict(study.sql("SELECT name, message FROM checks WHERE NOT passed"))


def test_a_language_is_detected_for_each_meeting_unless_its_corpus_states_one(mixed):
    mixed.build(until="corpora")
    languages = "SELECT DISTINCT domain, language, minutes_language FROM meetings ORDER BY 1"
    assert mixed.sql(languages) == [("design", "en", "en"), ("kaigi", "ja", "ja"), ("standup", "en", "en")]
    mixed.append('language = "zh-TW"')
    mixed.build(until="corpora")
    assert ("kaigi", "zh", "zh") in mixed.sql(languages)


def test_a_meeting_that_the_guard_cannot_protect_is_left_whole_and_counted(built):
    name = built.edit_meeting("design", "train", source=GERMAN)
    built.build(rebuild=True, until="pruned_transcripts")
    assert built.sql("SELECT meeting_id, transcript FROM pruned_transcripts WHERE left_whole") == [(name, GERMAN)]
    assert name in failed_checks(built)["languages_pruned"]
    assert built.sql("SELECT left_whole, lines_deleted > 0 FROM pruning_statistics WHERE domain = 'design'") == [
        (1, True)
    ]


def test_the_reference_decides_how_minutes_are_scored_and_another_language_is_noticed(built):
    written = WRITTEN["ru"]
    reference, changed = map(written.minutes.format, written.owners)
    russian = built.edit_meeting("design", "test", summary=reference)
    english = built.edit_meeting("standup", "test")
    built.add_external(lambda row: changed if row["id"] in (russian, english) else "The team met.")
    built.build(only=["external_*"])
    scores = "SELECT meeting_id, score FROM meeting_scores WHERE metric = 'rouge1' AND system LIKE 'ext%'"
    assert dict(built.sql(scores))[russian] == pytest.approx(10 / 11)
    found = failed_checks(built)["minutes_in_right_language"]
    assert f"standup/{english} (ru, not en)" in found
    assert russian not in found


def as_stored_before_every_script_counted(study, asset, failed=None):
    for file in study.home.glob(f"*/partitions/{asset}/*/*/manifest.json"):
        manifest = json.loads(file.read_text()) | {"release": Release.LANGUAGES_AND_LAYOUTS}
        if failed:
            manifest["findings"][failed] = {"passed": False, "message": "ROUGE sees few or no words."}
        file.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("reference", "minutes", "was_wrong"),
    [
        ("The board met at Émile’s café for 5 μs.", "The board met at the café.", False),
        ("The board met in the morning and heard the report. 批准。", "The board met.", True),
        ("The board met.", "The board met. 批准预算。", True),
        ("The board met.", "Совет утвердил бюджет.", False),
        ("Комитет утвердил отчёт о ремонте крыши.", "Комитет утвердил отчет.", True),
        ("Комитет утвердил отчёт о ремонте крыши.", "Комитет утвердил отчёт.", False),
    ],
)
def test_an_upgrade_outdates_only_the_scores_that_were_wrong(study, monkeypatch, reference, minutes, was_wrong):
    name = study.edit_meeting("design", "test", summary=reference)
    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    study.add_external(lambda row: minutes if row["id"] == name else "The team met.")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(rouge, "folded", lambda text, _: text)
        earlier_release.setattr(rouge, "replace_other_scripts", lambda text, _: text)
        study.build()
    as_stored_before_every_script_counted(study, "metric_scores")
    study.edit_meeting("standup", "train", summary="The corpus is outdated, though its test meetings are the same.")
    scores = "metric_scores/external_baseline"
    assert (scores in study.to_do()) == was_wrong
    assert (scores in study.build()) == was_wrong
    assert study.to_do() == {}


def test_an_upgrade_redoes_what_said_that_rouge_could_not_read_a_text(built):
    built.build(until="audit")
    as_stored_before_every_script_counted(built, "audit", failed="rouge_sees_minutes")
    as_stored_before_every_script_counted(built, "metric_scores", failed="rouge_sees_words")
    assert built.build(until="audit") == ["audit/study"]
    assert {partition.partition("/")[0] for partition in built.build()} == {"metric_scores"}
    assert not any(name.startswith("rouge") for name in failed_checks(built))


def test_one_multilingual_model_replaces_an_english_one_for_every_domains_bertscore(mixed):
    mixed.edit('bertscore_model = ""', 'bertscore_model = "roberta-large"')

    def model():
        mixed.build(until="corpora")
        return bertscore_of(Planner(mixed.workspace).job(Partition("metric_scores", "tiny_zero-shot")))[0]

    assert model() == "FacebookAI/xlm-roberta-base"
    mixed.edit('[corpora.kaigi]\npath = "kaigi.jsonl"', "")
    assert model() == "roberta-large"


def test_a_judge_that_knows_only_english_is_marked_unreliable_in_japanese(mixed, tiny_model, monkeypatch):
    def english_only(prompt):
        return literal_judge(prompt) if prompt.isascii() else dict.fromkeys(listed_facts(prompt), "yes")

    monkeypatch.setattr(engines, "open_engine", lambda *_: ScriptedEngine(english_only))
    mixed.append('[judge]\nmodel = "tiny"\nsystems = ["*"]')
    mixed.build(until="judge_probes")
    results = mixed.sql("SELECT language, reliable FROM probe_results WHERE task = 'faithfulness' ORDER BY 1")
    assert results == [("en", True), ("ja", False)]
    assert "in the language ja" in failed_checks(mixed)["faithfulness_probes"]
