"""With privacy.redact, no real name reaches a model, an API or the study's folder."""

import json
import re
import shutil

import pytest

from meetmix_assets.api.annotate import update_agreement, write_sheets
from meetmix_assets.api.audit import audit_study, show_meeting
from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.api.export import export_system_or_mixture
from meetmix_assets.api.summarize import summarize_files
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.before_running import warn_of_real_names
from meetmix_assets.engine.forecast.rehearsal.small_study import SmallStudies
from meetmix_assets.engine.materializing import materialize
from meetmix_assets.meetings.redaction.own_function import OwnRecogniser
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.api.test_private_text import contents_of, use_every_asset
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import serve_script
from meetmix_assets_tests.studies import BALANCED, SmallStudy, read_rows, write_rows

PLANTED = re.compile(
    rb"(?i)priyanka|raghunathan|okonkwo|chidi(?![a-z])|svetlana|vasquenko|oyelaran|bartholomew|acmecorp|7946.?0958"
)
SAID = """Priyanka Raghunathan: Good morning. This is meeting {n}, and I spoke to Svetlana Vasquenko about the budget.
Chidi Okonkwo: Thank you, Priyanka. I will send the report, so write to c.okonkwo@acmecorp.com or call 020 7946 0958.
Priyanka Raghunathan: Good. Then I will book the room for the day after that, Mr Okonkwo."""
MINUTES = "{0} will send the report. {1} will book the room."
RIGHT = MINUTES.format("Chidi", "Ms Raghunathan")
FINDER = """
from pathlib import Path

def find_names(text):
    return [name for name in Path("staff.txt").read_text().split(",") if name in text]
"""


def files_with_names(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    return sorted(
        f"{file.relative_to(folder)}: {found[0]}"
        for file in files
        for part in (str(file.relative_to(folder)).encode(), *contents_of(file))
        if (found := PLANTED.search(part))
    )


def plant(study):
    """Names go into the speakers, the speech, the references, the ids, a series and another column."""
    rows = [
        {
            "id": f"{split} {n} with Priyanka",
            "split": split,
            "source": SAID.format(n=f"{split} {n}"),
            "summary": f"{RIGHT} Oyelaran Bartholomew was absent.",
            "group_id": f"Okonkwo {split} {n}",
            "host": "Svetlana Vasquenko",
        }
        for split in ("train", "dev", "test")
        for n in range(3)
    ]
    others = [row for row in read_rows(study.folder / "design.jsonl") if row["split"] == "train"]
    write_rows(study.folder / "design.jsonl", [*others, *rows])


def add_vendor(study, name, minutes):
    (study.folder / name).mkdir()
    for meeting in ("test 0 with Priyanka", "test 1 with Priyanka", "last year with Okonkwo"):
        (study.folder / name / f"{meeting}.txt").write_text(minutes)
    study.append(f'[external.{name}]\npath = "{name}"')


def redact_with_own_function(study, staff="Svetlana Vasquenko,Oyelaran Bartholomew"):
    (study.folder / "mine.py").write_text(FINDER)
    (study.folder / "staff.txt").write_text(staff)
    study.append('[privacy]\nredact = "mine.py:find_names"')


def quoting_model(prompt):
    if prompt.startswith("List the atomic facts") or "Facts:\n" in prompt:
        return literal_judge(prompt)
    if '"delete"' in prompt:
        return {"delete": []}
    return " ".join(f"{who} said: {what}" for who, what in re.findall(r"(?m)^(\w+ \w+): (.*)$", prompt)) or "They met."


def stored_meetings(study):
    corpus = study.workspace.outputs.last_used(Partition("corpora", "design"))
    return dict(corpus.read("meetings", "meeting_id", "transcript").rows())


@pytest.fixture(scope="module")
def _planted_once(tmp_path_factory, tiny_model):
    study = SmallStudy.create(tmp_path_factory.mktemp("planted"), tiny_model)
    plant(study)
    redact_with_own_function(study)
    study.build(until="corpora")
    return study


@pytest.fixture
def planted(tmp_path, _planted_once):
    return SmallStudy(shutil.copytree(_planted_once.folder, tmp_path / "planted", symlinks=True))


@pytest.mark.services
def test_no_planted_name_reaches_a_request_or_the_folder_from_any_asset(study, roberta_base, name_recogniser, tmp_path):
    plant(study)
    rows = read_rows(study.folder / "design.jsonl")
    unlabelled = {"id": "unlabelled", "split": "train", "source": SAID.format(n="unlabelled")}
    (study.folder / "design").mkdir()
    write_rows(study.folder / "design/all.jsonl", [*rows, unlabelled])
    (study.folder / "design/Chidi Okonkwo.mp4").write_text("not read")
    study.edit('"design.jsonl"', '"design"\nminutes_from = "api"\nexclude = ["dev 2 with Priyanka"]')
    add_vendor(study, "vendor", f"{RIGHT} They thanked Jean Bartholomew.")
    use_every_asset(study, roberta_base)
    study.append('[judge]\nmodel = "api"\nsystems = ["api_*", "external_*"]\neven_if_unreliable = true')
    study.append("[privacy]\nredact = true")
    (tmp_path / "Priyanka.txt").write_text(SAID.format(n="new"))
    with serve_script(quoting_model) as (address, requests):
        study.add_served(address)
        study.open().run(skip_checks=True)
        sample, _ = write_sheets(study.workspace, "judge", tmp_path / "sheets", None, "a", 42, as_csv=True)
        assert not update_agreement(study.workspace, sample).failures
        summarize_files(study.workspace, "api_zero-shot", [tmp_path / "Priyanka.txt"], None)
    assert len(study.sql("SELECT DISTINCT asset FROM partitions WHERE folder IS NOT NULL")) == len(STEPS)
    sent = json.dumps(requests).encode()
    assert (b"I will book the room" in sent, b"They thanked" in sent, PLANTED.findall(sent)) == (True, True, [])
    assert files_with_names(study.home) == files_with_names(tmp_path / "sheets") == []


@pytest.mark.parametrize("redacts", [False, True])
def test_actions_tell_the_right_owners_from_the_wrong_ones(planted, redacts):
    if not redacts:
        planted.edit('"mine.py:find_names"', "false")
    add_vendor(planted, "right", RIGHT)
    add_vendor(planted, "wrong", MINUTES.format("Priyanka", "Mr Okonkwo"))
    with serve_script(quoting_model) as (address, _):
        planted.add_served(address)
        planted.append('[judge]\nmodel = "api"\nsystems = ["external_*"]\neven_if_unreliable = true')
        planted.build(until="fact_scores", only=["external_*"])
    scores = "SELECT system, avg(score) FROM meeting_scores WHERE metric = 'actions' GROUP BY ALL ORDER BY ALL"
    assert planted.sql(scores) == [("external_right", 1), ("external_wrong", 0)]


def test_minutes_of_the_exported_transcripts_are_matched_and_keep_their_stand_ins(planted, tmp_path):
    export_system_or_mixture(planted.workspace, "test-transcripts", tmp_path / "sent")
    assert files_with_names(tmp_path / "sent") == []
    transcript = min((tmp_path / "sent/design").iterdir())
    minutes = f"{transcript.read_text().partition(':')[0]} will book the room."
    transcript.with_name(transcript.name.replace(".transcript", ".minutes")).write_text(minutes)
    planted.append(f'[external.vendor]\npath = "{tmp_path / "sent/design"}"')
    planted.build(until="predictions", only=["external_*"])
    assert planted.sql("SELECT text FROM predictions") == [(minutes,)]


def test_a_rehearsal_gets_the_redacted_meetings_and_minutes(planted):
    add_vendor(planted, "vendor", RIGHT)
    small = SmallStudies(planted.workspace, planted.partitions()).hardest()
    assert "will book the room" in small.study.external["vendor"].path.read_text()
    assert files_with_names(planted.home) == []


def test_adding_a_meeting_changes_no_other(planted):
    before, file = stored_meetings(planted), planted.folder / "design.jsonl"
    new = {"id": "a with Priyanka", "split": "train", "source": SAID.format(n="new"), "summary": RIGHT}
    write_rows(file, [new, *read_rows(file)])
    planted.build(until="corpora")
    assert stored_meetings(planted).items() > before.items()


def test_a_plan_does_not_start_the_recogniser(planted, monkeypatch):
    planted.edit_meeting("design", "dev", source="Olga Weiss: It was edited.")
    monkeypatch.delattr(OwnRecogniser, "name_starts")
    assert planted.open().plan().filter(asset="corpora", partition="design")["status"].item() == "outdated"


def test_an_edit_to_a_file_that_the_function_reads_outdates_the_corpus(planted):
    assert "corpora/design" not in planted.to_do()
    (planted.folder / "staff.txt").write_text("Svetlana Vasquenko,Olga")
    assert "privacy.redact" in planted.to_do()["corpora/design"][1]


def test_the_function_may_give_spans_and_take_the_language(planted):
    finder = "import re\ndef find_names(text, language):\n    return [m.span() for m in re.finditer('budget', text)]"
    (planted.folder / "mine.py").write_text(finder)
    shown = show_meeting(planted.workspace, "dev 0 with Priyanka")
    assert ("budget" in shown.transcript, "Oyelaran" in shown.minutes) == (False, True)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def other(text): pass", "has no function 'find_names'"),
        ("def find_names(text): return text", "must return a list"),
        ("def find_names(text): return [(0, 10**9)]", "must return a list"),
        ("def find_names(text):\n    assert 'Chidi' not in text, text\n    return []", "AssertionError on line 2"),
    ],
)
def test_a_faulty_function_stops_the_run_without_quoting_a_meeting(planted, code, said):
    (planted.folder / "mine.py").write_text(code)
    with pytest.raises(MeetMixError, match=said) as raised:
        planted.build(until="corpora")
    assert not PLANTED.search(str(raised.value).encode())


_GERMAN = "Wir haben heute lange über den Haushalt gesprochen und beschlossen, dass der Bericht bald verschickt wird. "


@pytest.mark.parametrize(
    "said",
    [f"A: {_GERMAN * 3}", f"{SAID}\n{SAID}\nA: {_GERMAN * 2}", "\n".join([SAID] * 8 + [f"A: {_GERMAN}"] * 4)],
    ids=["whole", "a part", "short turns"],
)
def test_another_language_is_refused_by_the_built_in_recogniser(study, said):
    study.edit_meeting("design", "train", source=said)
    study.edit('[corpora.standup]\npath = "standup.jsonl"', "[privacy]\nredact = true")
    with pytest.raises(MeetMixError, match="only in English, and this has text in de"):
        study.build(until="corpora")


@pytest.mark.services
def test_a_file_that_cannot_be_read_is_named_by_the_audit_and_not_in_the_folder(planted):
    file = planted.folder / "design.jsonl"
    write_rows(file, read_rows(file) + read_rows(file)[-1:])
    assert "` gives the details" in planted.cli("run", "--until", "corpora").stderr
    assert "duplicate id 'test 2 with Priyanka'" in planted.cli("audit").stdout
    assert files_with_names(planted.home) == []


def test_the_audit_shows_what_was_replaced_and_what_is_left_over(planted):
    planted.edit_meeting("design", "dev", source="Chidi Okonkwo: We heard from Olga.")
    add_vendor(planted, "vendor", RIGHT)
    flaws = audit_study(planted.workspace)[1]
    assert any(f.name == "names_replaced" and re.search(r"Okonkwo -> \w+ \(1\)", f.message) for f in flaws)
    assert any((f.name, f.message) == ("no_names_left_over", "Olga (1)") for f in flaws)
    assert any(f.name == "external_minutes_matched" and "last year with Okonkwo" in f.files for f in flaws)


def test_the_audit_tells_which_meeting_a_replaced_id_is(planted):
    stored = next(name for name in stored_meetings(planted) if name.startswith("test-1-with-"))
    shown = show_meeting(planted.workspace, stored)
    assert (shown.name, shown.transcript) == ("design/test 1 with Priyanka", stored_meetings(planted)[stored])


def test_summarize_sends_stand_ins_and_returns_the_real_names(planted, tmp_path):
    (tmp_path / "new.txt").write_text(SAID.format(n="new"))
    with serve_script(quoting_model) as (address, requests):
        planted.add_served(address)
        [minutes] = summarize_files(planted.workspace, "api_zero-shot", [tmp_path / "new.txt"], None)
    assert minutes.prediction["text"] == quoting_model(SAID.format(n="new"))
    assert PLANTED.findall(json.dumps(requests).encode()) == files_with_names(planted.home) == []


@pytest.mark.parametrize("redacts", [False, True])
def test_the_check_before_a_run_says_when_real_names_go_to_an_api(planted, redacts, caplog):
    planted.add_served("http://127.0.0.1:9/v1")
    if not redacts:
        planted.edit('"mine.py:find_names"', "false")
    warn_of_real_names(planted.workspace, planted.partitions())
    assert ("API of api with people's real names" in caplog.text) != redacts


@pytest.mark.services
def test_turning_it_on_in_a_built_study_makes_clean_erase_the_earlier_text(study):
    plant(study)
    add_vendor(study, "vendor", RIGHT)
    with serve_script(quoting_model) as (address, _):
        study.add_served(address)
        study.append('[judge]\nmodel = "api"\nsystems = ["api_*", "external_*"]\neven_if_unreliable = true')
        study.build(until="contrasts")
        assert files_with_names(study.home)
        redact_with_own_function(study)
        with pytest.raises(MeetMixError, match="--allow-removed-meetings"):
            study.open().export(BALANCED, study.folder / "export")
        study.build(until="contrasts", rebuild=True)
    assert clean(study.workspace).kept == []
    assert files_with_names(study.home) == []


def test_clean_refuses_until_the_corpora_are_redacted_and_then_leaves_no_real_id(study):
    plant(study)
    add_vendor(study, "vendor", RIGHT)
    study.build(until="metric_scores", only=["external_*"])
    study.build(until="mixtures")
    redact_with_own_function(study)
    with pytest.raises(MeetMixError, match=r"real names are still stored.*corpora/design.*--until corpora"):
        clean(study.workspace)
    study.build(until="corpora")
    assert clean(study.workspace).kept == []
    assert files_with_names(study.home) == []
    assert not clean(study.workspace).erased_meetings


def test_a_sample_from_before_redaction_is_not_sent_to_the_judge(study, tmp_path):
    plant(study)
    add_vendor(study, "vendor", RIGHT)
    with serve_script(quoting_model) as (address, requests):
        study.add_served(address)
        study.append('[judge]\nmodel = "api"\nsystems = ["external_*"]\neven_if_unreliable = true')
        study.build(until="judge_scores", only=["external_*"])
        sample, _ = write_sheets(study.workspace, "judge", tmp_path / "sheets", None, "a", 42, as_csv=True)
        redact_with_own_function(study)
        requests.clear()
        with pytest.raises(MeetMixError, match=r"drawn before privacy\.redact"):
            materialize(study.workspace, Partition("single_verdicts", sample.name))
    assert requests == []


def test_an_export_knows_its_training_meetings_again_under_redaction(planted, tmp_path):
    planted.edit('"2K"', '"8K"')
    system = BALANCED.replace("2K", "8K")
    planted.build(until="adapters")
    export_system_or_mixture(planted.workspace, system, tmp_path / "export")
    assert files_with_names(tmp_path / "export") == []
    file = planted.folder / "design.jsonl"
    rows = [row | {"split": "test"} if row["id"] == "dev 0 with Priyanka" else row for row in read_rows(file)]
    write_rows(file, rows)
    planted.append(f'[frozen.old]\npath = "{tmp_path / "export"}"')
    planted.build(until="predictions", only=["frozen_*"])
    scored = [name for (name,) in planted.sql("SELECT meeting_id FROM predictions")]
    assert scored
    assert not any(name.startswith("dev-0") for name in scored)
