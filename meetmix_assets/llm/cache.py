"""Caches answers on disk after each batch, so that an interrupted or repeated step never repeats a request."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import Progress, log
from meetmix_assets.llm.answer_file import AnswerFile, CachedAnswer
from meetmix_assets.llm.engine import Answer, Engine, Request
from meetmix_assets.llm.thinking import without_thinking


class CachedEngine:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self.identity = engine.identity
        self.usage: dict[str | None, Counter[str]] = defaultdict(Counter)
        """Calls and tokens so far, by system fingerprint."""
        folder.mkdir(parents=True, exist_ok=True)
        self._file = AnswerFile(folder / f"{short(digest(self.identity))}.sqlite")

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]:
        keys = [digest({"chat": r.chat, "max_new_tokens": r.max_new_tokens, "schema": r.schema}) for r in requests]
        by_key = dict(zip(keys, requests, strict=True))
        stored = self._file.read(by_key)
        answers = {key: cached.answer for key, cached in stored.items() if self._keeps(by_key[key], cached.answer)}
        wanted = [key for key in by_key if key not in answers]
        cached_keys = set(answers)
        if wanted:
            log.info(f"{label}: {len(wanted):,} to generate, {len(answers):,} already cached")
            progress = Progress(label, len(wanted), "answers")
            for batch in self._engine.generate([by_key[key] for key in wanted]):
                new = {wanted[position]: answer for position, answer in batch.items()}
                kept = (key for key in new if self._keeps(by_key[key], new[key]))
                self._file.write({key: CachedAnswer(new[key], self._sources(by_key[key])) for key in kept})
                answers |= new
                progress.advance(len(new))
        for key, answer in answers.items():
            self.usage[answer.system_fingerprint].update(
                calls=1,
                cached_calls=int(key in cached_keys),
                refusals=int(answer.finish_reason == "refusal"),
                prompt_tokens=answer.prompt_tokens,
                answer_tokens=answer.tokens,
            )
        return [answers[key] for key in keys]

    def _sources(self, request: Request) -> list[str]:
        if request.source is None:
            return []
        texts = [request.source] if isinstance(request.source, str) else request.source
        return [*map(digest, texts), *filter(None, [self.identity.get("adapter")])]

    def _keeps(self, request: Request, answer: Answer) -> bool:
        """Return whether to cache an answer. An overflow is never cached, nor an answer that still holds thinking.

        A server's unusable answer is not cached, because the problem may be temporary. A local model's is cached,
        because the model would take just as long to give the same answer again.
        """
        if answer.finish_reason == "overflow" or without_thinking(answer.text) != answer.text.strip():
            return False
        return self.identity["engine"] != "openai" or request.is_usable is None or request.is_usable(answer)
