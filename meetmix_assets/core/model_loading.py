"""When this process loaded its models, so that a rehearsal can tell the time to load from the time to work."""

import time

loaded_at: list[float] = []


def note_model_loaded() -> None:
    loaded_at.append(time.monotonic())
