"""MEETMIX_KILLS=20 makes this the full trial."""

import os
import random
import re
import time

import dagster as dg
import pytest

from meetmix_assets_tests.forked_commands import started_command
from meetmix_assets_tests.studies import SmallStudy

pytestmark = pytest.mark.services

KILLS = int(os.environ.get("MEETMIX_KILLS", "3"))
STEP = re.compile(r"\[(\d+)/\d+\] \S+: (?:built in ([\d.]+) s)?")
RESULTS = ("scores", "meeting_scores", "predictions", "training_epochs", "pruned_lines", "fact_verdicts")


def with_every_stage(folder, model):
    study = SmallStudy.create(folder, model)
    study.edit('method = "lexicon"', 'method = "llm"\nmodel = "tiny"')
    study.edit("max_new_tokens = 12", "max_new_tokens = 40\nbatch_size = 2")
    study.edit("num_train_epochs = 2", "num_train_epochs = 5")
    study.append('[judge]\neven_if_unreliable = true\nmodel = "tiny"\nsystems = ["*_s42"]\nmax_new_tokens = 24')
    return study


def test_a_study_killed_at_seeded_moments_ends_with_the_scores_of_an_undisturbed_one(tiny_model, tmp_path):
    calm, killed = (with_every_stage(tmp_path / name, tiny_model) for name in ("calm", "killed"))
    seconds = {int(step): float(took) for step, took in STEP.findall(calm.cli("run").stderr) if took}
    assert calm.to_do() == {}

    draw = random.Random(0)
    steps = draw.sample(sorted(seconds) * (KILLS // len(seconds) + 1), KILLS)
    for step, share in sorted((step, draw.random()) for step in steps):
        with started_command(["run"], killed.environment) as (run, lines):
            reached = next((line for line in lines if (at := STEP.match(line)) and int(at[1]) >= step), "")
            time.sleep(share * seconds[step])
            run.kill()
        print(f"{share:.0%} into {reached.strip()}: exit {run.exitcode}")

    assert killed.cli("run").returncode == 0
    for table in RESULTS:
        assert killed.sql(f"FROM {table} ORDER BY ALL") == calm.sql(f"FROM {table} ORDER BY ALL")
    assert len(calm.sql("FROM scores")) >= 2 * 4 * 4
    assert dg.DagsterRunStatus.STARTED not in killed.run_statuses()
