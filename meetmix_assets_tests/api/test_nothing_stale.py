"""Nothing looks current that is not, and no name or path silently means something else."""

from pathlib import Path

import duckdb
import pytest

from meetmix_assets.api.study import open_study
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.defs.history import History
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.mirror import mirror_study
from meetmix_assets.defs.names import Names
from meetmix_assets_tests.studies import BALANCED, read_rows, write_rows

pytestmark = pytest.mark.services


def test_the_link_to_the_report_goes_while_it_is_outdated(built):
    minutes = built.add_external(lambda row: row["source"][:200])
    built.build(until="report")
    link, right = built.workspace.folder.root / "report", minutes.read_text()
    write_rows(minutes, [row | {"text": "Nothing."} for row in read_rows(minutes)])
    assert "The report is outdated" in built.cli("run", "--until", "metric_scores", "--skip-checks").stdout
    assert not link.exists()
    minutes.write_text(right)
    built.sql("SELECT 1")
    assert "external_baseline" in (link / "report.html").read_text()


def test_the_sensor_brings_the_statuses_in_the_database_file_up_to_date(built):
    history, said = History(Names()), {}
    with open_instance(built.workspace.folder) as instance:
        for old, new, status in (("0.01", "0.02", "outdated"), ("0.02", "0.01", "current")):
            built.edit(f"learning_rate = {old}", f"learning_rate = {new}")
            said = mirror_study(instance, built.workspace, history, said)
            with duckdb.connect(built.workspace.folder.database, read_only=True) as database:
                assert database.execute("SELECT status FROM systems WHERE kind = 'adapter'").fetchall() == [(status,)]


def test_what_reads_all_its_upstreams_is_not_current_when_one_is_added(built):
    built.edit('"zero-shot", "balanced"]', '"best"]')
    built.edit("num_train_epochs = 2", "num_train_epochs = 1")
    built.append('[schemes.best]\nkind = "search"\npilots = 5\npilot_budget = "2K"')
    built.build(until="searched_shares")
    built.build(until="audit")
    built.edit("pilots = 5", "pilots = 6")
    assert {"mixture_laws/best_2K_pruned", "searched_shares/best_2K_pruned"} <= built.to_do().keys()
    built.append('[corpora.more]\npath = "design.jsonl"\ntest_only = true')
    assert built.open().plan(until="audit").row(-1)[2:] == (
        "outdated",
        "waits for corpora/more, and is reused if what it reads there stays the same",
    )


def test_a_preset_does_not_hide_a_file_of_its_name(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    preset = open_study("long-meetings")
    study.file.rename("long-meetings.toml")
    with pytest.raises(MeetMixError, match=r"write \./long-meetings\.toml"):
        open_study("long-meetings")
    assert open_study("./long-meetings.toml").name == "small"
    assert "standup" not in preset.plan(until="corpora")["partition"]


@pytest.mark.parametrize(
    "command",
    [
        f"export {BALANCED} s3://bucket/x",
        "report --out gs://bucket/x",
        f"summarize {BALANCED} design.jsonl --out s3://bucket/x",
        "annotate export pruning --out abfss://bucket/x",
        "init . --out s3://bucket/study.toml",
        "plan --study s3://bucket/study.toml",
    ],
)
def test_an_address_is_refused_where_a_command_needs_a_path(study, command, monkeypatch):
    monkeypatch.chdir(study.folder)
    result = study.cli(*command.split())
    assert (result.returncode, "is an address" in result.stderr, list(study.folder.glob("*:"))) == (2, True, [])


def test_an_address_is_refused_in_the_api_the_environment_and_the_study_file(study, monkeypatch):
    with pytest.raises(MeetMixError, match="is an address"):
        study.open().export("test-transcripts", Path("s3://bucket/x"))
    monkeypatch.setenv("MEETMIX_HOME", "s3://bucket/x")
    with pytest.raises(MeetMixError, match="is an address"):
        open_study(study.file)
    study.edit("design.jsonl", "https://example.org/design.jsonl")
    with pytest.raises(MeetMixError, match=r"corpora\.design\.path: https://\.\.\. is an address"):
        study.open()
