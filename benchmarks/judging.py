"""What the judge's benchmarks share: opening a study's judge, and scoring minutes as a study does."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from meetmix_assets.assets.engines import open_engine
from meetmix_assets.assets.judge.judging import judge_on
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.engine.forecast.sizes import asking_job
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.llm.cache import CachedEngine

CPU_JUDGE = str(Path(__file__).with_name("cpu_judge.toml"))
MULTILINGUAL_JUDGE = str(Path(__file__).with_name("multilingual_judge.toml"))
_MAX_FILE_MB = 200
_EMPTY = (None, "")


def read_rows(file: Path, *keys: str) -> list[dict[str, Any]]:
    """Read a file of JSON lines, each of which must have these keys."""
    rows = []
    for number, line in enumerate(read_text(file, _MAX_FILE_MB).split("\n"), start=1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError as error:
            raise MeetMixError(f"{file}, line {number}, is not JSON: {error}. Put one object on each line.") from None
        if rows and (missing := [key for key in keys if not isinstance(rows[-1], dict) or rows[-1].get(key) in _EMPTY]):
            raise MeetMixError(f"{file}, line {number}, lacks {', '.join(missing)}.")
    if not rows:
        raise MeetMixError(f"{file} has no rows.")
    return rows


@contextmanager
def judge_of(workspace: Workspace, language: str = ENGLISH) -> Iterator[Judge]:
    """The answers are kept in the study's cache, so a second run makes no model calls."""
    job = asking_job(workspace)
    with closing(open_engine(job, workspace.study.judge.model, None, nf4=False)) as engine:
        yield judge_on(job, CachedEngine(engine, workspace.folder.answers), language)


def facts_counting_for(judge: Judge, metric: str, reference: str) -> list[str]:
    facts = judge.facts([reference])[0].items
    [kinds] = judge.kinds([(reference, facts)])
    return [fact for fact, kind in zip(facts, kinds, strict=True) if kind and kind.counts_for(metric)]


def missing_facts(judge: Judge, facts: Sequence[str], minutes: str) -> list[str]:
    [verdicts] = judge.verdicts("completeness", [(minutes, facts)])
    return [fact for fact, verdict in zip(facts, verdicts, strict=True) if not verdict]
