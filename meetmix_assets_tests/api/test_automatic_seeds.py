"""Automatic seeds and the cap on hours, on a real tiny model. A custom metric makes the verdicts known."""

import shutil
import signal
import subprocess

import pytest

import meetmix_assets as mm
from meetmix_assets.engine.cap import require_hours_for
from meetmix_assets.engine.forecast.cap import hours_spent
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.studies import SmallStudy, eventually, read_rows, write_rows

pytestmark = pytest.mark.services

RUN_THE_JOB = """
import os, pathlib
from meetmix_assets_tests.studies import SmallStudy
SmallStudy(pathlib.Path(os.environ["MEETMIX_STUDY"]).parent).run_job("build_what_is_missing")
"""
# A metric is not told its system, but its process is given that partition's folder. Two such seeds settle nothing.
NOISE = """
import re, sys, zlib
def noise(minutes, references, transcript):
    seed = re.search(r"_s(\\d+)/[^/]+/arguments", sys.argv[3])
    if seed:
        return {"42": 0.5, "2": 0.6}.get(seed[1], 0.55)
    return 0.25 + zlib.crc32(transcript.encode()) / 2**40
"""


def automatic(study):
    for domain in ("design", "standup"):
        rows = read_rows(study.folder / f"{domain}.jsonl")
        tested = next(row for row in rows if row["split"] == "test")
        more = [tested | {"id": f"more-{n}", "source": f"A: Item {n}.\n{tested['source']}"} for n in range(4)]
        write_rows(study.folder / f"{domain}.jsonl", rows + more)
    (study.folder / "mine.py").write_text(NOISE)
    study.edit("seeds = [42]", 'seeds = "Auto"')
    study.edit("num_train_epochs = 2", "num_train_epochs = 1")
    study.append('[metrics.custom.noise]\nfunction = "mine.py:noise"\n[decision]\nmetric = "noise"')
    study.append("[stopping]\nmax_seeds = 4")
    return study


def verdicts(study):
    return study.sql("SELECT arm_a, seeds, domain, verdict, ci_low FROM contrasts WHERE headline ORDER BY ALL")


@pytest.fixture(scope="module")
def settled_once(tmp_path_factory, tiny_model):
    study = automatic(SmallStudy.create(tmp_path_factory.mktemp("automatic"), tiny_model))
    plan, run = study.cli("plan"), study.cli("run")
    assert run.returncode == 0, run.stderr
    return study, plan.stdout, run.stdout


@pytest.fixture
def settled(tmp_path, settled_once):
    return SmallStudy(shutil.copytree(settled_once[0].folder, tmp_path / "copy", symlinks=True))


def test_seeds_are_added_and_those_never_needed_are_not_missing(settled_once):
    study, plan, printed = settled_once
    seeds = [seed for (seed,) in study.sql("SELECT seed FROM systems WHERE kind = 'adapter'")]
    assert seeds == [42, 2, 15]
    assert study.sql("SELECT DISTINCT status FROM partitions") == [("current",)]
    assert "Automatic seeds have stopped" in printed
    assert "3 seeds): macro higher" in printed
    assert "at most" in plan.partition("Automatic seeds")[2]
    again = study.open().run()
    assert (again.built, again.report is not None) == ([], True)
    assert len(mm.open_study(study.workspace.folder.root).advise().ranking) == 2


def test_the_choice_comes_back_from_the_scores_alone(settled):
    before = verdicts(settled)
    settled.workspace.folder.seeds.unlink()
    assert not [name for name in settled.open().run().built if name.startswith("adapters")]
    assert verdicts(settled) == before


def test_the_uis_job_that_is_killed_on_the_way_ends_with_the_same_seeds_and_verdicts(settled_once, study):
    automatic(study)
    command = [study.command[0], "-c", RUN_THE_JOB]
    with subprocess.Popen(command, env=study.environment, stderr=subprocess.DEVNULL) as job:
        assert eventually(lambda: list(study.home.glob("*/partitions/mixtures/*_s15")), 120)
        job.send_signal(signal.SIGKILL)
    assert study.run_job("build_what_is_missing").success
    assert verdicts(study) == verdicts(settled_once[0])
    assert "Automatic seeds have stopped" in study.run_logs()


def test_lowering_max_seeds_hides_no_scored_seed(settled):
    settled.edit("max_seeds = 4", "max_seeds = 2")
    settled.open().run(until="contrasts")
    assert max(len(candidate.systems) for candidate in settled.open().advise().ranking) == 3


def test_a_model_that_is_kept_on_the_cpu_is_under_the_cap_too(built):
    built.edit("[models.tiny]\n", "[models.tiny]\ngpus = 0\n")
    built.edit("seeds = [42]", "seeds = [42, 2]")
    built.append("[stopping]\ngpu_hours = 0.000001")
    with pytest.raises(mm.MeetMixError, match="Raise the cap"):
        require_hours_for(built.workspace, Partition("adapters", "tiny_balanced_2K_pruned_s2"))


def test_the_hours_of_a_model_that_is_kept_on_the_cpu_are_counted(built):
    built.edit("[models.tiny]\n", "[models.tiny]\ngpus = 0\n")
    built.edit("seeds = [42]", "seeds = [42, 2]")
    before = hours_spent(built.workspace)
    built.build(until="adapters")
    assert hours_spent(built.workspace) > before


def test_no_training_starts_that_would_pass_the_cap_and_removed_work_still_counts(settled):
    spent = hours_spent(settled.workspace)
    for asset in ("mixtures", "adapters", "predictions", "metric_scores", "custom_scores"):
        for folder in settled.home.glob(f"*/partitions/{asset}/*_s1*"):
            shutil.rmtree(folder)
    assert hours_spent(settled.workspace) == spent > 0
    settled.append(f"gpu_hours = {spent:.9f}")
    result = settled.open().run()
    assert not [name for name in result.built if name.startswith("adapters")]
    assert "Open: balanced" in result.stopping[1]
    assert "Raise stopping.gpu_hours" in result.stopping[1]
    assert settled.sql("SELECT count(*) FROM systems WHERE status = 'missing'") == [(0,)]

    settled.edit('seeds = "Auto"', "seeds = [42, 7]")
    run = settled.cli("run")
    assert (run.returncode, "Not trained: adapters/tiny_balanced_2K_pruned_s7" in run.stderr) == (0, True)
    with pytest.raises(mm.MeetMixError, match="Raise the cap"):
        require_hours_for(settled.workspace, Partition("adapters", "tiny_balanced_2K_pruned_s7"))
