"""`init` forecasts the study that it writes, and `--hours` sizes it. The tutorial's test measures a real CPU."""

import json
import logging
import os
import runpy
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

import meetmix_assets as mm
from meetmix_assets.api.init import write_study_file
from meetmix_assets.api.plan import forecast
from meetmix_assets.api.starting.choices import choose
from meetmix_assets.api.starting.fitting import parse_hours
from meetmix_assets.api.starting.sizing import Sizer
from meetmix_assets.api.starting.survey import survey
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.progress import log
from meetmix_assets.core.wording import duration
from meetmix_assets.engine.forecast.cpu.speeds import TYPICAL, CpuSpeeds, keep_speeds, measured_speeds
from meetmix_assets.engine.forecast.hardware import DEFAULT_GPU
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets.evaluation.entailment_models import BEST
from meetmix_assets.store.folder import StudyFolder


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    runpy.run_path(str(BUNDLED / "docs/sample_exports.py"))["main"](folder)
    return folder


@pytest.fixture(scope="module")
def domains(exports):
    return survey(exports)[0]


@pytest.fixture
def init(exports, tmp_path, monkeypatch, caplog, smollm2):
    """Returns the study, `plan`'s forecast of it, and what `init` said. The CPU is `slowness` times the typical one."""
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, log.name)

    def run(hours=None, slowness=1, name="ours"):
        speeds = CpuSpeeds(*(slowness * value for value in astuple(TYPICAL)))
        monkeypatch.setattr(
            "meetmix_assets.api.starting.fitting.measure_cpu",
            lambda sizes, _: keep_speeds(sizes.workspace.folder, speeds),
        )
        caplog.clear()
        write_study_file(exports, file := tmp_path / f"{name}.toml", hours)
        said, workspace = "\n".join(caplog.messages), Workspace.open(file)
        return workspace.study, forecast(workspace, select_partitions(workspace)).run_time, said

    return run


@pytest.mark.parametrize("written", ["0", "-1", "nan", "inf", "1e400", "1,5", "30m", ""])
def test_hours_that_are_no_positive_number_are_refused(written):
    with pytest.raises(mm.MeetMixError, match=f"needs a number of hours above zero.* It got '{written}'"):
        parse_hours(written)


def test_without_hours_init_prints_plans_forecast(init, tmp_path):
    study, planned, said = init()
    assert str(planned) in said
    assert "The speeds were measured on this CPU." in said
    assert planned.fewest_hours < planned.hours < planned.most_hours
    assert {"overhead", "judge_probes", "metric_scores", "report"} <= {a for a, h in planned.by_asset.items() if h}
    assert (study.grid[0].seeds, [file.name for file in tmp_path.glob("*.toml")]) == ("auto", ["ours.toml"])


def test_a_cpu_that_cannot_be_measured_stops_init_only_if_it_has_hours_to_fit(exports, tmp_path, monkeypatch, smollm2):
    monkeypatch.setattr("sys.executable", "false")
    with pytest.raises(mm.MeetMixError, match=r"leave out --hours\. This CPU could not be measured"):
        write_study_file(exports, file := tmp_path / "ours.toml", 1)
    assert not file.exists()
    assert write_study_file(exports, file).exists()


def test_the_measurement_runs_no_script_in_the_working_folder(exports, tmp_path, monkeypatch, smollm2):
    (installed := tmp_path / "installed").mkdir()
    (installed / "torch.py").write_text("raise SystemExit('the installed module')")  # It spares the measurement.
    (tmp_path / "torch.py").write_text("raise SystemExit('a script of the same name')")
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mm.MeetMixError, match="the installed module"):
        write_study_file(exports, tmp_path / "ours.toml", 1)


def test_meetings_that_are_all_for_dev_get_a_file_but_no_forecast(tmp_path, smollm2):
    meeting = {"id": "one", "transcript": "Ann: We agree.", "summary": "They agreed.", "split": "dev"}
    (table := tmp_path / "calls.jsonl").write_text(json.dumps(meeting))
    with pytest.raises(mm.MeetMixError, match="No meeting is in the train or the test split"):
        write_study_file(table, file := tmp_path / "ours.toml", 1)
    assert write_study_file(table, file).exists()


def test_a_slower_cpu_gets_a_smaller_study_that_takes_the_same_time(init):
    (fast, *of_fast), (slow, *of_slow) = init(0.2, 1, "fast"), init(0.2, 1.5, "slow")
    assert slow.grid[0].budgets < fast.grid[0].budgets
    for planned, said in (of_fast, of_slow):
        assert 0.9 * 0.2 <= planned.fewest_hours == planned.most_hours <= 0.2
        assert str(planned) in said
    assert (slow.judge.systems, slow.stopping.max_seeds, slow.grid[0].seeds) == (["*"], 3, [42, 2, 15])
    assert 3 <= slow.judge.max_meetings < 10


def test_too_few_hours_give_the_smallest_study_and_the_hours_that_it_needs(init, tmp_path):
    study, planned, said = init(0.01)
    assert f"The file holds the smallest one, which takes about {duration(planned.hours)}." in said
    assert (study.grid[0].seeds, study.judge.systems) == ([42, 2, 15], ["*"])
    assert "is too little" in (tmp_path / "ours.toml").read_text()


def test_more_hours_than_the_meetings_can_use_leave_nothing_out(init):
    study, _, said = init(1000)
    assert "enough for the whole study" in said
    assert (study.grid[0].seeds, study.judge.max_meetings, study.models["nli"].id) == ("auto", None, BEST)


def test_on_a_gpu_without_the_gated_tokenizer_the_computed_forecast_sizes_the_study(init, monkeypatch):
    def refuse(*_):
        raise mm.MeetMixError("It is gated.")

    monkeypatch.setattr("meetmix_assets.assets.pins.resolve_commit", refuse)
    monkeypatch.setattr("meetmix_assets.api.init.smallest_gpu_gb", lambda: 40)
    monkeypatch.setattr("meetmix_assets.engine.card.usable_gpus", lambda: ["one"])
    _, planned, said = init(0.5)
    assert 0.8 * 0.5 <= planned.hours <= 0.5
    assert f"on one {DEFAULT_GPU.name}, by speeds that are computed" in said
    assert "They could not be counted: It is gated." in said


def test_speeds_from_another_machine_are_not_used(tmp_path, monkeypatch):
    keep_speeds(folder := StudyFolder(tmp_path), TYPICAL)
    assert measured_speeds(folder) == TYPICAL
    monkeypatch.setattr("platform.node", lambda: "another")
    assert measured_speeds(folder) is None


def simple_hours(choices):
    sized = choices.sized
    seeds, judged = (sized.seeds, sized.max_judged_meetings or 10) if sized else (6, 10)
    judge = 10 if choices.has_papers_judge else 1 if choices.has_quick_judge else 3
    return (judge * 500 + seeds * sum(b * choices.epochs + 100 * judge * judged for b in choices.budgets)) / 1e5


@given(hours=st.floats(0.01, 10), gpu_gb=st.sampled_from([0, 24, 80]))
def test_a_sized_study_fits_unless_none_does_and_can_give_a_verdict(domains, hours, gpu_gb):
    whole = choose(domains, gpu_gb, has_vllm=True)
    sizer = Sizer(whole, domains, simple_hours)
    chosen = sizer.fit(hours)
    assert simple_hours(chosen) <= hours or chosen == sizer.smallest
    assert simple_hours(chosen) >= 0.75 * hours or chosen == whole
    assert chosen.budgets[0] >= whole.least_budget
    assert chosen == whole or (chosen.sized.seeds >= 3 and (chosen.sized.max_judged_meetings or 10) >= 3)
