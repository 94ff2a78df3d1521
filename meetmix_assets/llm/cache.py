"""Caches answers on disk after each batch, so that an interrupted or repeated step never repeats a request."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import Progress, log
from meetmix_assets.llm.engine import Answer, Engine, Request


class CachedEngine:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self.identity = engine.identity
        self.usage: dict[str | None, Counter[str]] = defaultdict(Counter)
        """Calls and tokens so far, by system fingerprint."""
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / f"{short(digest(self.identity))}.sqlite"

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]:
        keys = [digest({"chat": r.chat, "max_new_tokens": r.max_new_tokens, "schema": r.schema}) for r in requests]
        by_key = dict(zip(keys, requests, strict=True))
        try:
            answers = self._stored(by_key)
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            # The file is locked or the disk is full. It is not damaged.
            if isinstance(error, sqlite3.OperationalError):
                raise
            log.warning(f"{self._file} is damaged ({error}), so its answers are generated again.")
            self._file.replace(self._file.with_suffix(".damaged"))
            answers = self._stored(by_key)
        with closing(self._connect()) as cache:
            wanted = {key: request for key, request in by_key.items() if key not in answers}
            if wanted:
                log.info(f"{label}: {len(wanted):,} to generate, {len(answers):,} already cached")
                wanted_keys, progress = list(wanted), Progress(label, len(wanted), "answers")
                for batch in self._engine.generate(list(wanted.values())):
                    new = {wanted_keys[position]: answer for position, answer in batch.items()}
                    rows = [(key, json.dumps(asdict(a))) for key, a in new.items() if self._keeps(wanted[key], a)]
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

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._file, timeout=60)

    def _stored(self, requests: dict[str, Request]) -> dict[str, Answer]:
        with closing(self._connect()) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, answer TEXT)")
            query = "SELECT answer FROM answers WHERE request = ?"
            found = {key: Answer(**json.loads(text)) for key in requests for (text,) in cache.execute(query, (key,))}
        return {key: answer for key, answer in found.items() if self._keeps(requests[key], answer)}

    def _keeps(self, request: Request, answer: Answer) -> bool:
        """Return whether to cache an answer. An overflow is never cached.

        A server's unusable answer is not cached, because the problem may be temporary. A local model's is cached,
        because the model would take just as long to give the same answer again.
        """
        # The first release left Gemma 4's thinking in its answers, and such an answer may still be in a cache.
        if answer.finish_reason == "overflow" or answer.text.startswith(("thought\n", "<|channel>")):
            return False
        return self.identity["engine"] != "openai" or request.is_usable is None or request.is_usable(answer)
