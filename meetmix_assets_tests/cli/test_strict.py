import json
import re

import pytest

import meetmix_assets as mm
from meetmix_assets_tests.studies import read_rows


def test_strict_stops_at_a_leak_before_training_until_the_audits_exclude_is_pasted_in(study):
    trained = next(row for row in read_rows(study.folder / "design.jsonl") if row["split"] == "train")
    tested = study.edit_meeting("design", "test", source=trained["source"])
    assert study.cli("audit").returncode == 0
    audit = study.cli("audit", "--strict")
    assert (audit.returncode, "no_duplicates_across: 1 found (error)" in audit.stdout) == (2, True)

    run = study.cli("run", "--strict", "--skip-checks")
    assert run.returncode == 2
    assert "corpora/design: no_meeting_in_two_splits" in run.stderr
    assert study.sql("SELECT DISTINCT asset FROM partitions WHERE status = 'current' ORDER BY 1") == [
        ("audit",),
        ("corpora",),
    ]

    [line] = re.findall(r"under \[corpora.design\]: (.*)", audit.stdout)
    assert json.loads(line.partition("=")[2]) == [trained["id"]]
    study.edit('path = "design.jsonl"', f'path = "design.jsonl"\n{line}')
    assert study.cli("audit", "--strict").returncode == 0
    mm.open_study(study.file, home=study.home).run(until="mixtures", strict=True, skip_checks=True)
    assert study.sql("SELECT meeting_id FROM meetings WHERE NOT used") == [(trained["id"],)]
    assert (trained["id"],) not in study.sql("SELECT meeting_id FROM mixture_items")
    assert study.sql(f"SELECT used FROM meetings WHERE meeting_id = '{tested}'") == [(True,)]
    assert study.sql("SELECT DISTINCT severity FROM checks WHERE NOT passed AND name = 'test_sets_can_tell'") == [
        ("warning",)
    ]


def test_an_error_after_the_audit_fails_a_strict_run_once_everything_is_built(built):
    built.add_external(lambda _row: "", name="blank")
    study = mm.open_study(built.file, home=built.home)
    with pytest.raises(mm.RunFailedError, match="predictions/external_blank: no_empty_minutes") as failure:
        study.run(only="external_blank", strict=True)
    assert "metric_scores/external_blank" in failure.value.result.built
    assert not study.run(only="external_blank").failed


def test_exclude_takes_an_id_or_a_file_and_refuses_a_name_that_matches_nothing(study):
    for name in ("train/1", "train/kick + off", "train/review", "test/last"):
        (file := study.folder / "ours" / f"{name}.txt").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"A: We talk about {name}.")
        file.with_suffix(".minutes.txt").write_text("Talk.")
    study.append("[corpora.ours]\npath = 'ours'\nexclude = [1, 'train\\kick + off.txt']")
    study.build(until="corpora")
    assert study.sql("SELECT meeting_id FROM meetings WHERE NOT used ORDER BY 1") == [("1",), ("kick + off",)]
    study.edit("[1, ", "['reveiw', ")
    with pytest.raises(
        mm.MeetMixError, match=r"corpora\.ours\.exclude: there is no meeting 'reveiw'\. Did you mean 'review'"
    ):
        study.build(until="corpora")
