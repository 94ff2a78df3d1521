"""The built-in metrics, and the section of the study file that adds a custom one."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from meetmix_assets.core.errors import suggest
from meetmix_assets.study.values import MAX_NAME_LENGTH, FilePath, Section, beside_the_study_file


@dataclass(frozen=True)
class Metric:
    name: str
    """The name as it is spelt in the column `metric` and after `--metric`."""
    title: str
    lower_is_better: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The least and the most that a score can be."""
    rubric_model: str | None = None
    """For a rubric, the model that gives the scores."""

    @property
    def sign(self) -> int:
        """Multiplying a difference by this makes it positive where it is a gain."""
        return -1 if self.lower_is_better else 1

    def check_score(self, value: float) -> None:
        """Raise ValueError if no score could have this value, as when a percentage is written for a share."""
        least, most = self.bounds
        if self.bounds == _SHARE and 1 < value <= 100:
            raise ValueError(f"{self.title} runs from 0 to 1, so write {value / 100:g} for {value:g}%.")
        if not least <= value <= most:
            allowed = (
                "is a logarithm, so it is 0 or less" if self.name == LIKELIHOOD else f"runs from {least:g} to {most:g}"
            )
            raise ValueError(f"{self.title} {allowed}, and cannot be {value:g}.")

    def check_margin(self, margin: float) -> None:
        if not 0 < margin < math.inf:
            raise ValueError(f"it must be a number above zero, such as 0.02, not {margin:g}.")
        if self.bounds == _SHARE and margin >= 1:
            raise ValueError(f"{self.title} runs from 0 to 1, so write {margin / 100:g} for {margin:g} points.")

    @property
    def label(self) -> str:
        """The title for a table or a sentence, with what a reader would otherwise wrongly assume."""
        notes = ["unvalidated rubric"] * bool(self.rubric_model) + ["lower is better"] * self.lower_is_better
        return f"{self.title} ({', '.join(notes)})" if notes else self.title


DEFAULT_METRIC = "rougeLsum"
LIKELIHOOD = "likelihood"

_SHARE = (0.0, 1.0)
_RUBRIC_KEYS = ("prompt", "model", "scale")
_MAX_RATING = 1000

BUILT_IN_METRICS = {
    metric.name: metric
    for metric in (
        Metric("rougeLsum", "ROUGE-Lsum", bounds=_SHARE),
        Metric("bertscore_f1", "BERTScore F1", bounds=_SHARE),
        Metric(LIKELIHOOD, "Likelihood", bounds=(-math.inf, 0.0)),
        Metric("rouge1", "ROUGE-1", bounds=_SHARE),
        Metric("rouge2", "ROUGE-2", bounds=_SHARE),
        Metric("rougeL", "ROUGE-L", bounds=_SHARE),
        Metric("completeness", "Completeness", bounds=_SHARE),
        Metric("faithfulness", "Faithfulness", bounds=_SHARE),
        Metric("conciseness", "Conciseness", bounds=_SHARE),
        Metric("decisions", "Decisions", bounds=_SHARE),
        Metric("actions", "Actions", bounds=_SHARE),
        Metric("figures", "Figures", bounds=_SHARE),
        Metric("bertscore_precision", "BERTScore precision", bounds=_SHARE),
        Metric("bertscore_recall", "BERTScore recall", bounds=_SHARE),
    )
}
ROUGE_METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum")
BERTSCORE_PARTS = ("bertscore_precision", "bertscore_recall")
BERTSCORE_METRICS = ("bertscore_f1", *BERTSCORE_PARTS)
JUDGED_METRICS = ("completeness", "faithfulness", "conciseness")
KIND_METRICS = ("decisions", "actions", "figures")
"""Completeness on one kind of fact. A meeting, or a whole domain, may have none of that kind."""
FACT_METRICS = (*JUDGED_METRICS, *KIND_METRICS)
NO_SUCH_FACT = "the reference has no fact of this kind"
NOT_SAMPLED = "the meeting is not in the sample of judge.max_meetings"
NO_REFERENCE = "the meeting has no reference minutes"
DOES_NOT_APPLY = (NO_SUCH_FACT, NOT_SAMPLED, NO_REFERENCE)
"""The caveats of a score that nothing could have, so that its absence is no failure."""


def metric_named(written: str, metrics: Mapping[str, Metric]) -> Metric:
    """Find the metric that a user means, by its name or its title in any letter case. Raise ValueError for none."""
    spellings = {plain_spelling(text): metric for metric in metrics.values() for text in (metric.name, metric.title)}
    spellings["bertscore"] = BUILT_IN_METRICS["bertscore_f1"]
    if plain_spelling(written) not in spellings:
        raise ValueError(f"'{written}' is unknown. {suggest(written, metrics)}")
    return spellings[plain_spelling(written)]


def plain_spelling(name: str) -> str:
    """Normalise a metric's name for `--metric`, which ignores letter case, spaces, hyphens and underscores."""
    return re.sub(r"[-_\s]", "", name.lower())


def _check_metric_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name) or len(name) > MAX_NAME_LENGTH:
        raise ValueError(
            f"the name '{name}' must be 1 to {MAX_NAME_LENGTH} letters, digits, '_' and '-', starting with a letter."
        )
    if plain_spelling(name) in ("bertscore", "domain", *map(plain_spelling, BUILT_IN_METRICS)):
        raise ValueError(f"the name '{name}' is taken by MeetMix. Choose another, such as 'my_{name}'.")
    return name


def locate_function(written: str, info: ValidationInfo) -> str:
    file, _, name = (part.strip() for part in written.rpartition(":"))
    if not file.lower().endswith(".py") or not name.removesuffix("()").isidentifier():
        raise ValueError(f"'{written}' must be a Python file and a function in it, as in \"mine.py:brevity\".")
    return f"{beside_the_study_file(Path(file), info)}:{name.removesuffix('()')}"


def _check_scale(written: Any) -> Any:
    is_pair = isinstance(written, list | tuple) and [type(end) for end in written] == [int, int]
    if not (is_pair and -_MAX_RATING <= written[0] < written[1] <= _MAX_RATING):
        raise ValueError(
            f"give the lowest score and then the highest, as whole numbers within ±{_MAX_RATING:,}: scale = [1, 5]."
        )
    return written


MetricName = Annotated[str, AfterValidator(_check_metric_name)]
Scale = Annotated[tuple[int, int], BeforeValidator(_check_scale)]


class CustomMetric(Section):
    """A section [metrics.custom.NAME]: a function, or a rubric. Reading it never imports the function's file."""

    function: Annotated[str, AfterValidator(locate_function)] | None = None
    """A Python file and a function in it, as in "mine.py:brevity". For a rubric, give the next three keys instead."""
    prompt: FilePath | None = None
    """A text file that tells a model how to rate `{minutes}`. It may also hold `{transcript}` and `{reference}`."""
    model: str | None = None
    """The chat model that gives the rubric's scores, by its name under [models]."""
    scale: Scale | None = None
    """The rubric's lowest and highest score, as in [1, 5]."""
    lower_is_better: bool = False
    """Whether a lower score is the better one."""
    needs_reference: bool = True
    """With false, test meetings without reference minutes are scored too. A function then gets an empty list."""
    files: list[FilePath] = Field(default=[])
    """The data files or folders that the function reads. An edit to one of them rescores the metric."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        given = [key for key in _RUBRIC_KEYS if getattr(self, key) is not None]
        if self.function and given:
            raise ValueError(f"{given[0]} is for a rubric, which has no function. Remove one of the two.")
        if not (self.function or given):
            raise ValueError("give a function or, for a rubric, a prompt, a model and a scale.")
        if given and (lacking := [key for key in _RUBRIC_KEYS if key not in given]):
            raise ValueError(f"a rubric needs a prompt, a model and a scale. Add {' and '.join(lacking)}.")
        if given and self.files:
            raise ValueError("files is for a function. A rubric reads only its prompt.")
        return self

    @property
    def file(self) -> Path:
        return Path(str(self.function).rpartition(":")[0])

    @property
    def function_name(self) -> str:
        return str(self.function).rpartition(":")[2]

    def as_metric(self, name: str) -> Metric:
        return Metric(name, name, self.lower_is_better, self.scale or Metric.bounds, self.model)

    def as_rubric(self, name: str) -> "Rubric | None":
        if self.prompt is None or self.model is None or self.scale is None:
            return None
        worst_score = max(self.scale) if self.lower_is_better else min(self.scale)
        return Rubric(name, self.prompt, self.model, self.scale, worst_score, self.needs_reference)


@dataclass(frozen=True)
class Rubric:
    name: str
    prompt: Path
    model: str
    scale: tuple[int, int]
    worst_score: int
    needs_reference: bool


def rubric_prompt_name(metric: str) -> str:
    return f"rubric {metric}"
