"""Measures this CPU for a study, in seconds and with no download."""

import json
import subprocess
import sys
import time
from dataclasses import asdict

import polars as pl

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.forecast.corpus_sizes import PROMPT_TOKENS
from meetmix_assets.engine.forecast.cpu.speeds import CpuSpeeds, keep_speeds
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.engine.forecast.sizes import Sizes

# Longer texts would make the measurement slow. The forecast scales its speeds to the real lengths.
_MOST_TRANSCRIPT_TOKENS, _MOST_MINUTES_TOKENS, _MOST_TOKENS_IN_A_BATCH = 300, 100, 3000


def measure_cpu(sizes: Sizes, model: str) -> None:
    """Time texts as long as the study's meetings, with its settings, and keep the speeds for its forecasts.

    The timing has a process of its own, so that it includes the imports and the caller never loads torch.
    """
    study, folder = sizes.workspace.study, sizes.workspace.folder
    meetings = pl.concat(sizes.meetings(domain, "train", "test") for domain in study.domains)
    if meetings.is_empty():
        raise MeetMixError("No meeting is in the train or the test split.")
    transcript = min(int(meetings["tokens"].sum()) // len(meetings), _MOST_TRANSCRIPT_TOKENS)
    trial = {
        "shape": asdict(shape_of(study.models[model].id)),
        "training": study.training_of(model).model_dump(),
        "transcript_tokens": max(1, transcript),
        "minutes_tokens": min(int(meetings["summary_tokens"].sum()) // len(meetings), _MOST_MINUTES_TOKENS),
        "batch_size": min(study.generation.batch_size, _MOST_TOKENS_IN_A_BATCH // (PROMPT_TOKENS + transcript)),
    }
    folder.create()
    log.info("Measuring this CPU, which takes about 20 seconds. Other work on it now would skew the forecast.")
    # Without -P, a script in the working folder, such as random.py, would be run in place of the module of that name.
    command, started = [sys.executable, "-P", "-m", f"{__package__}.timing", json.dumps(trial)], time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - started
    if done.returncode:
        raise MeetMixError(f"This CPU could not be measured, so training is likely to fail too:\n{done.stderr[-2000:]}")
    timed = json.loads(done.stdout.splitlines()[-1])
    keep_speeds(folder, CpuSpeeds(**timed["speeds"], startup_seconds=seconds - timed["seconds_after_startup"]))
