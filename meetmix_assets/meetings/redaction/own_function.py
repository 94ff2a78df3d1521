"""A user's own recogniser. Like a custom metric, it runs in a process of its own, so always as it is on disk."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import regex

from meetmix_assets.core.children import run_kept, temporary_folder
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_bytes
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.evaluation.custom_metric import MAX_SOURCE_MB, stamp_of
from meetmix_assets.meetings.redaction import own_function_process
from meetmix_assets.meetings.redaction.lexicon import UNSPACED, WORD
from meetmix_assets.meetings.redaction.recogniser import Text

_TRIAL = Text("Ana Ruiz: Good morning, Tom.", ENGLISH)
_LETTER = rf"[\p{{L}}--[{UNSPACED}]]"


@dataclass(frozen=True)
class OwnRecogniser:
    file: Path
    function: str
    stamps: Mapping[str, str | None]
    """From `stamps_of_files_read`."""

    @property
    def identity(self) -> str:
        return digest([self.function, sorted(map(str, self.stamps.values()))])

    def reads(self, language: str) -> bool:
        return True

    def name_starts(self, groups: Sequence[Sequence[Text]]) -> Iterator[list[set[int]]]:
        texts = [text for group in groups for text in group]
        answers = iter(_call(self.file, self.function, texts, are_private=True)["names"])
        return ([_starts(text, next(answers)) for text, _ in group] for group in groups)


def stamps_of_files_read(file: Path, function: str) -> dict[str, str | None]:
    """Try the function on one sentence, to learn which files it depends on, such as a list of the staff."""
    read_bytes(file, MAX_SOURCE_MB)
    return {path: stamp_of(file.parent / path) for path in _call(file, function, [_TRIAL], are_private=False)["read"]}


def _call(file: Path, function: str, texts: Sequence[Text], are_private: bool) -> Any:
    with temporary_folder() as folder:
        arguments, results = folder / "arguments.json", folder / "results.json"
        arguments.write_text(json.dumps([str(file), function, texts, are_private]), encoding="utf-8")
        command = [sys.executable, "-B", "-P", "-m", own_function_process.__name__, str(arguments), str(results)]
        output = subprocess.DEVNULL if are_private else 2  # What it prints could reach Dagster's logs.
        status = run_kept(command, cwd=file.parent, stdout=output, stderr=output)
        result = json.loads(results.read_bytes()) if status == 0 else {"problem": f"ended with status {status}."}
    if "problem" in result:
        trial = "" if are_private else f' It was tried on a made-up line, "{_TRIAL.text}"'
        raise MeetMixError(f"privacy.redact: {file}:{function} {result['problem']}{trial}")
    return result


def _starts(text: str, names: list[str | list[int]]) -> set[int]:
    spans = [tuple(name) for name in names if isinstance(name, list)]
    for name in {name for name in names if isinstance(name, str) and name.strip()}:
        spelling = r"\s+".join(map(regex.escape, name.split()))
        edges = [rf"(?!(?<={_LETTER}){_LETTER})"] * 2
        spans += (found.span() for found in regex.finditer("(?V1)" + spelling.join(edges), text))
        # Given "mark", every "Mark" is meant too. Given "Mark", not every "mark" is.
        spans += (f.span() for f in regex.finditer("(?V1i)" + spelling.join(edges), text) if not f[0].islower())
    covered = {position for start, end in spans for position in range(start, end)}
    return {word.start() for word in WORD.finditer(text) if not covered.isdisjoint(range(*word.span()))}
