"""The built-in metrics, and the section of the study file that adds a custom one."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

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
            allowed = "is a logarithm, so it is 0 or less" if self.name == LIKELIHOOD else "runs from 0 to 1"
            raise ValueError(f"{self.title} {allowed}, and cannot be {value:g}.")

    def check_margin(self, margin: float) -> None:
        if not 0 < margin < math.inf:
            raise ValueError(f"it must be a number above zero, such as 0.02, not {margin:g}.")
        if self.bounds == _SHARE and margin >= 1:
            raise ValueError(f"{self.title} runs from 0 to 1, so write {margin / 100:g} for {margin:g} points.")

    @property
    def label(self) -> str:
        """The title for a table or a sentence, where a reader would otherwise assume that higher is better."""
        return f"{self.title} (lower is better)" if self.lower_is_better else self.title


DEFAULT_METRIC = "rougeLsum"
LIKELIHOOD = "likelihood"

_SHARE = (0.0, 1.0)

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


MetricName = Annotated[str, AfterValidator(_check_metric_name)]


class CustomMetric(Section):
    """A section [metrics.custom.NAME]. Reading the section never imports the metric's Python file."""

    function: Annotated[str, AfterValidator(locate_function)]
    """A Python file and a function in it, as in "mine.py:brevity"."""
    lower_is_better: bool = False
    """Whether a lower score is the better one."""
    needs_reference: bool = True
    """With false, test meetings without minutes are scored too. Their list of references is empty."""
    files: list[FilePath] = Field(default=[])
    """The data files or folders that the function reads. An edit to one of them rescores the metric."""

    @property
    def file(self) -> Path:
        return Path(self.function.rpartition(":")[0])

    @property
    def function_name(self) -> str:
        return self.function.rpartition(":")[2]
