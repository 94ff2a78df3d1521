"""The paper's pruner: a model reads numbered chunks of a transcript and lists the lines to delete."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from meetmix_assets.core.lines import Lines
from meetmix_assets.llm.engine import Answerer, Request
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.questions import BadAnswerError, Reply, ask, halves_of, object_schema

# The model sees only this much of a line. A longer line is not filler, and its start is enough to show that.
_SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class ChunkVerdict:
    first_line: int
    last_line: int
    outcome: Literal["accepted", "distrusted", "failed"]
    listed: frozenset[int] | None
    """The line numbers in the model's answer, counted from 1."""
    problem: str | None = None


@dataclass(frozen=True)
class _Chunk:
    prompt: Prompt
    lines: Lines
    numbers: Sequence[int]

    def request(self) -> Request:
        first, last = self.numbers[0], self.numbers[-1]
        line_number = {"type": "integer", "minimum": first, "maximum": last}
        return Request(
            self.prompt.chat(lines="\n".join(f"[{n}] {_head(self.lines.texts[n - 1])}" for n in self.numbers)),
            # Enough to list every line's number, at one token per digit.
            max_new_tokens=16 + len(self.numbers) * (len(str(last)) + 2),
            schema=object_schema({"delete": {"type": "array", "items": line_number, "maxItems": len(self.numbers)}}),
        )

    def parse(self, answer: dict[str, Any]) -> frozenset[int]:
        listed = answer.get("delete")
        if not isinstance(listed, list) or any(type(number) is not int for number in listed):
            raise BadAnswerError("the answer has no list of line numbers")
        if outside := [number for number in listed if number not in self.numbers]:
            raise BadAnswerError(f"line {outside[0]} is outside the chunk")
        return frozenset(listed)

    def halves(self) -> list[Self]:
        return [replace(self, numbers=half) for half in halves_of(self.numbers)]


def judge_chunks(
    engine: Answerer, prompt: Prompt, transcripts: Sequence[Lines], chunk_lines: int, max_deleted_share: float
) -> list[list[ChunkVerdict]]:
    chunks = [[_Chunk(prompt, lines, part) for part in _parts(len(lines.texts), chunk_lines)] for lines in transcripts]
    return [[_verdict(reply, max_deleted_share) for reply in replies] for replies in ask(engine, chunks, "pruning")]


def accepted_deletions(verdicts: Sequence[ChunkVerdict]) -> set[int]:
    """Return the zero-based positions to delete. A chunk whose answer was distrusted or failed keeps all its lines."""
    return {number - 1 for verdict in verdicts if verdict.outcome == "accepted" for number in verdict.listed or ()}


def without_remarks(answer: str) -> str:
    """Keep only a pruner's line numbers. A server that ignores the schema may add reasons, which quote the lines."""
    with suppress(ValueError, TypeError, KeyError):
        return json.dumps({"delete": json.loads(answer)["delete"]})
    return answer


def _parts(lines: int, most: int) -> list[range]:
    """Split the line numbers into chunks of nearly equal size, with at most `most` lines each.

    Otherwise a short last chunk, such as three goodbyes, could rightly be deleted whole, and that answer would be
    distrusted for deleting too much.
    """
    count = math.ceil(lines / most)
    return [range(lines * part // count + 1, lines * (part + 1) // count + 1) for part in range(count)]


def _verdict(reply: Reply[_Chunk], max_deleted_share: float) -> ChunkVerdict:
    numbers = reply.question.numbers
    if reply.problem:
        return ChunkVerdict(numbers[0], numbers[-1], "failed", None, reply.problem)
    trusted = len(reply.value) <= max_deleted_share * len(numbers)
    return ChunkVerdict(numbers[0], numbers[-1], "accepted" if trusted else "distrusted", reply.value)


def _head(line: str) -> str:
    return line.strip() if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS].strip()} ..."
