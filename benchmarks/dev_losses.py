"""A trained study's dev losses by domain, with 95% intervals over its dev meetings and seeds.

    python -m benchmarks.dev_losses laptop

A study stores only each domain's mean loss, so this script runs the dev meetings through each adapter again.
"""

import json
import sys
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.adapters import ADAPTER_FOLDER
from meetmix_assets.assets.training.training_run import dev_texts, encode, training_window
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.statistics.intervals import estimate
from meetmix_assets.decision.statistics.noise import Draws
from meetmix_assets.decision.statistics.panel import Panel, Quantity
from meetmix_assets.engine.plan import Planner
from meetmix_assets.llm.adapter import attach_adapter
from meetmix_assets.llm.models import load_4bit_model, pick_dtype
from meetmix_assets.store.outputs import Partition
from meetmix_assets.training.loss import example_losses


def losses_by_meeting(job: Job, trained: bool) -> dict[tuple[str, str], float]:
    source, training = job.model(job.system.model), job.study.training
    dtype = pick_dtype(training.bnb_4bit_compute_dtype)
    model: Any = load_4bit_model(source, dtype, training.bnb_4bit_quant_type, training.bnb_4bit_use_double_quant)
    if trained:
        model = attach_adapter(model, job.input("adapters", job.key).folder / ADAPTER_FOLDER)
    assert job.system.mixture
    examples, _ = encode(training_window(job, job.system.model), dev_texts(job, job.system.mixture))
    with torch.no_grad():
        return {(e.domain, f"{n:06}"): float(example_losses(model.eval(), [e])) for n, e in enumerate(examples)}


def main() -> None:
    workspace = Workspace.open(sys.argv[1])
    planner, metrics = Planner(workspace), workspace.study.metrics
    recipes = [r for r in recipes_of(workspace.systems.values()) if r.is_trained and not r.is_external]
    jobs = {r.name(): [planner.job(Partition("adapters", key)) for key in r.systems.values()] for r in recipes}
    runs = {name: [losses_by_meeting(job, True) for job in seed_jobs] for name, seed_jobs in jobs.items()}
    runs["before training"] = [losses_by_meeting(next(iter(jobs.values()))[0], False)]
    for name, by_seed in runs.items():
        panel = Panel.of(by_seed[0])
        quantity = Quantity((np.array([panel.vector(losses) for losses in by_seed]),))
        for found in estimate(panel, quantity, Draws(metrics.resamples, metrics.seed))[:-2]:
            print(json.dumps({"recipe": name, **asdict(found)}))


if __name__ == "__main__":
    main()
