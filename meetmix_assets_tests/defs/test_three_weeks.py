"""The weekly loop on one study file, in a code location and on an instance that are the user's."""

import dagster as dg
import pytest

from meetmix_assets import MeetMixError
from meetmix_assets_tests.weekly import ADAPTER, WeeklyStudy

CHECK = dg.AssetCheckKey(dg.AssetKey(["minutes", "gate"]), "should_promote")


@pytest.mark.services
def test_three_weeks_on_one_unchanged_study_file(tmp_path, tiny_model):
    study = WeeklyStudy.create(tmp_path / "study", tiny_model)
    settings = study.file.read_bytes()
    ours = study.definitions("minutes", upstream={"calls": "calls"}, schedule="0 6 * * 1", retrain=True, promote=True)
    definitions = dg.Definitions.merge(dg.Definitions([dg.AssetSpec("calls")]), ours)
    schedule = definitions.resolve_schedule_def("minutes_build_on_schedule")

    def monday(instance):
        """Returns the first result of the gate's asset check, and the version that the run promoted."""
        [request] = schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
        job = definitions.resolve_job_def(schedule.job_name)
        result = job.execute_in_process(instance=instance, tags=request.tags)
        check = next(found for found in result.get_asset_check_evaluations() if found.asset_check_key == CHECK)
        return check.passed, instance.get_run_by_id(result.run_id).tags.get("meetmix/promoted")

    with dg.DagsterInstance.local_temp(str(tmp_path), {"telemetry": {"enabled": False}}) as instance:
        assert monday(instance) == (True, "v1")
        first = (study.served / "current/adapter_model.safetensors").read_bytes()

        study.new_week(2, summary="0x7f 0x3a 0x99 0x00")  # A broken export put something else where the minutes were.
        assert monday(instance) == (False, None)
        assert study.current == "v1"

        study.new_week(3)
        assert monday(instance) == (True, "v2")
        assert (study.served / "current/adapter_model.safetensors").read_bytes() != first
        assert "v2, promoted" in (study.workspace.folder.root / "report/report.html").read_text()

        assert study.open().undo_promotion(allow_removed_meetings=True) == study.served / "v1"
        assert monday(instance) == (False, None)

    assert (study.served / "current/adapter_model.safetensors").read_bytes() == first
    assert study.file.read_bytes() == settings
    assert study.history() == [
        ("promote", None, "v1", False),
        ("keep", "v1", None, False),
        ("promote", "v1", "v2", True),
    ]
    assert study.sql("SELECT baseline, system, meetings FROM decision_history") == [
        ("tiny_zero-shot", ADAPTER, 8),
        ("frozen_live", ADAPTER, 16),
        ("frozen_live", ADAPTER, 24),
    ]
    assert "v2, undone" in (study.workspace.folder.root / "report/report-without-meeting-text.html").read_text()


def test_a_study_without_a_service_cannot_be_asked_to_promote(study):
    with pytest.raises(MeetMixError, match=r"Add a section \[service\]"):
        study.definitions(schedule="@weekly", promote=True)


def test_a_schedule_promotes_only_if_the_user_asks(study):
    study.append('[service]\npath = "served"')
    assert study.definitions(schedule="@weekly").schedules[0].job_name == "build_what_is_missing"
