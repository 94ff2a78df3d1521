"""Automatic seeds: the section [stopping], the seeds in their order, and the questions that a grid can ask."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PlainValidator, TypeAdapter

from meetmix_assets.study.values import Count, Number, Section, Seed

AUTO = "auto"
AUTO_SEEDS = (42, 2, 15, 1, *range(3, 15), *range(16, 20))
"""The paper's three come first, so that a study with those reuses its adapters."""
FIRST_SEEDS = 2

QuestionName = Literal["rq1", "rq2", "rq3", "rq4", "rq5", "schemes", "domains", "zero-shot", "baseline", "models"]
QUESTIONS: tuple[str, ...] = get_args(QuestionName)

_LISTED = TypeAdapter(Annotated[list[Seed], Field(min_length=1)])


def seed_in(key: str) -> int | None:
    """Return the seed that an adapter's key ends in."""
    seed = key.rpartition("_s")[2]
    return int(seed) if seed.isdecimal() else None


def _read_seeds(written: Any) -> Any:
    seeds = written if isinstance(written, list) else [written]
    if not any(str(seed).strip().lower() == AUTO for seed in seeds):
        return _LISTED.validate_python(seeds)
    if len(seeds) > 1:
        raise ValueError('write either "auto" or a list of seeds.')
    return AUTO


GridSeeds = Annotated[list[int] | Literal["auto"], PlainValidator(_read_seeds)]


class Stopping(Section):
    max_seeds: Annotated[Count, Field(ge=FIRST_SEEDS, le=len(AUTO_SEEDS))] = 6
    """The most automatic seeds for one recipe. Choose it before the first run: more seeds make each test stricter."""
    gpu_hours: Annotated[Number, Field(gt=0)] | None = None
    """A cap on the study's GPU hours, added up over all its runs. A training that is forecast to pass it does not
    start. Without a GPU, an hour of the CPU counts as a GPU hour."""
