"""Writing a mixture's training and dev examples as chats, for training with other tools."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from meetmix_assets.assets.data.sources import licence_of
from meetmix_assets.assets.lengths import window_of
from meetmix_assets.assets.training.training_run import MeetingText, dev_texts, drawn_texts
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.engine.plan import Planner
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.window import Window
from meetmix_assets.store.files import write_json
from meetmix_assets.store.outputs import Partition


def write_mixture(workspace: Workspace, key: str, folder: Path) -> None:
    """Write `train.jsonl`, `dev.jsonl` and `manifest.json` to the existing `folder`."""
    workspace.require_study_file("export a mixture")
    planner, partition = Planner(workspace, "ask"), Partition("mixtures", key)
    state = planner.state(partition)
    if state.status != "current":
        raise MeetMixError(
            f"The mixture {key} is {state.status} ({state.reason}). Build it with "
            f"`meetmix run --until mixtures --only {key}`."
        )
    job, mixture, study = planner.job(partition), workspace.mixtures[key], workspace.study
    prompt, window = job.prompt("summary"), window_of(job)
    items = planner.output(partition).read("mixture_items")
    manifest = {
        "study": study.name,
        "mixture": key,
        **asdict(mixture),
        "tokenizer": job.tokenizer().identity,
        "window": study.tokens.window,
        "shuffle": study.shuffles(mixture.scheme),
        "licences": {domain: licence_of(workspace, domain) for domain in study.training_domains_of(mixture.scheme)},
        "train": _write_chats(folder / "train.jsonl", drawn_texts(job, mixture, items), window, prompt),
        "dev": _write_chats(folder / "dev.jsonl", dev_texts(job, mixture), window, prompt),
    }
    write_json(folder / "manifest.json", manifest)


def _write_chats(file: Path, texts: Iterable[MeetingText], window: Window, prompt: Prompt) -> dict[str, Any]:
    """Write a line for each meeting that fits the window, as training does. Return the file's part of the manifest."""

    @cache  # A small domain's meetings are drawn many times.
    def fit(transcript: str, summary: str) -> tuple[str, int] | None:
        fitted = window.fit_example(transcript, summary)
        return (fitted.transcript, fitted.tokens) if fitted else None

    lines: list[dict[str, Any]] = []
    with file.open("w", encoding="utf-8") as stream:
        for domain, meeting_id, transcript, summary in texts:
            if fitted := fit(transcript, summary):
                messages = [*prompt.chat(transcript=fitted[0]), {"role": "assistant", "content": summary.strip()}]
                stream.write(json.dumps({"messages": messages}) + "\n")
                lines.append({"domain": domain, "meeting_id": meeting_id, "tokens": fitted[1]})
    tokens = sum(line["tokens"] for line in lines)
    return {"digest": path_digest(file), "examples": len(lines), "tokens": tokens, "lines": lines}
