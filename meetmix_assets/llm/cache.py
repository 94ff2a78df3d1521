"""Answers kept on disk batch by batch, so that an interrupted or repeated step asks for nothing twice."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from meetmix_assets.hashing import digest, short
from meetmix_assets.llm.engine import Answer, Engine, Request
from meetmix_assets.progress import Progress, log


class CachedEngine:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self.identity = engine.identity
        self.usage: dict[str | None, Counter[str]] = defaultdict(Counter)
        """Calls and tokens so far, by system fingerprint."""
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / f"{short(digest(self.identity))}.sqlite"

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]:
        keys = [digest(asdict(request)) for request in requests]
        with closing(sqlite3.connect(self._file, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, answer TEXT)")
            answers: dict[str, Answer] = {}
            for key in keys:
                if row := cache.execute("SELECT answer FROM answers WHERE request = ?", (key,)).fetchone():
                    answers[key] = Answer(**json.loads(row[0]))
            wanted = {key: request for key, request in zip(keys, requests, strict=True) if key not in answers}
            if wanted:
                log.info(f"{label}: {len(wanted):,} to generate, {len(answers):,} already cached")
                wanted_keys, progress = list(wanted), Progress(label, len(wanted), "answers")
                for batch in self._engine.generate(list(wanted.values())):
                    new = {wanted_keys[position]: answer for position, answer in batch.items()}
                    # An overflow cost nothing, and a server may be started again with a longer context.
                    rows = [(key, json.dumps(asdict(a))) for key, a in new.items() if a.finish_reason != "overflow"]
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
                    answers |= new
                    progress.advance(len(new))
        for key, answer in answers.items():
            self.usage[answer.system_fingerprint].update(
                calls=1,
                cached_calls=int(key not in wanted),
                refusals=int(answer.finish_reason == "refusal"),
                prompt_tokens=answer.prompt_tokens,
                answer_tokens=answer.tokens,
            )
        return [answers[key] for key in keys]
