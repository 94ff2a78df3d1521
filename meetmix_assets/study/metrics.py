"""The built-in metrics, and the section of the study file that adds a custom one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from meetmix_assets.study.values import MAX_NAME_LENGTH, FilePath, Section, beside_the_study_file


@dataclass(frozen=True)
class Metric:
    name: str
    """The name as it is spelt in the column `metric` and after `--metric`."""
    title: str
    lower_is_better: bool = False

    @property
    def label(self) -> str:
        """The title for a table or a sentence, where a reader would otherwise assume that higher is better."""
        return f"{self.title} (lower is better)" if self.lower_is_better else self.title


LIKELIHOOD = "likelihood"

BUILT_IN_METRICS = {
    metric.name: metric
    for metric in (
        Metric("rougeLsum", "ROUGE-Lsum"),
        Metric("bertscore_f1", "BERTScore F1"),
        Metric(LIKELIHOOD, "Likelihood"),
        Metric("rouge1", "ROUGE-1"),
        Metric("rouge2", "ROUGE-2"),
        Metric("rougeL", "ROUGE-L"),
        Metric("completeness", "Completeness"),
        Metric("faithfulness", "Faithfulness"),
        Metric("conciseness", "Conciseness"),
    )
}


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


def _locate_function(written: str, info: ValidationInfo) -> str:
    file, _, name = (part.strip() for part in written.rpartition(":"))
    if not file.lower().endswith(".py") or not name.removesuffix("()").isidentifier():
        raise ValueError(f"'{written}' must be a Python file and a function in it, as in \"mine.py:brevity\".")
    return f"{beside_the_study_file(Path(file), info)}:{name.removesuffix('()')}"


MetricName = Annotated[str, AfterValidator(_check_metric_name)]


class CustomMetric(Section):
    """A section [metrics.custom.NAME]. Reading the section never imports the metric's Python file."""

    function: Annotated[str, AfterValidator(_locate_function)]
    lower_is_better: bool = False
    files: list[FilePath] = Field(default=[])
    """The data files or folders that the function reads. An edit to one of them rescores the metric."""

    @property
    def file(self) -> Path:
        return Path(self.function.rpartition(":")[0])

    @property
    def function_name(self) -> str:
        return self.function.rpartition(":")[2]
