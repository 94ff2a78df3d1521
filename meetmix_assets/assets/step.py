"""Defines `Step`, which says how to build an asset, and `Job`, a step's view of the study for one partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from meetmix_assets.assets.pins import Pins
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import Severity, some_of
from meetmix_assets.core.hashing import digest
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Prompt, load_prompt
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output, Partition
from meetmix_assets.store.table import Table
from meetmix_assets.study import Study, System
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import Metric
from meetmix_assets.study.settings import model_prompt_name
from meetmix_assets.study.values import Section


class Inputs(Protocol):
    def digest(self, partition: Partition, part: str) -> str: ...

    def output(self, partition: Partition) -> Output: ...

    def current(self, partition: Partition) -> Output | None: ...


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    asset: str
    key: str
    pins: Pins
    inputs: Inputs
    _prompts: dict[str, Prompt] = field(default_factory=dict)
    """The prompts read so far. All the jobs of one planner share this cache."""

    @property
    def study(self) -> Study:
        return self.workspace.study

    @property
    def system(self) -> System:
        return self.workspace.systems[self.key]

    def input(self, asset: str, key: str) -> Output:
        return self.inputs.output(Partition(asset, key))

    def reads(self, asset: str, keys: Sequence[str], *parts: str) -> Fingerprint:
        """Return fingerprint fields that hold the digests of the named `parts` of upstream outputs."""
        partitions = [Partition(asset, key) for key in keys]
        return {f"{part} of {p}": self.inputs.digest(p, part) for p in partitions for part in parts}

    def draws_on(self, wanted: Sequence[Partition]) -> Fingerprint:
        """Return a fingerprint field for each `wanted` partition that is current, with its whole output's digest."""
        return {str(p): output.contents_digest for p in wanted if (output := self.inputs.current(p))}

    def tokenizer(self) -> ModelSource:
        return self.pins.source(self.study.tokens.tokenizer, self.study.tokens.revision)

    def model(self, name: str) -> ModelSource:
        model = self.study.models[name]
        return self.pins.source(model.id, model.revision)

    def prompt(self, name: str) -> Prompt:
        """Return the named prompt. For a system or pilot, the summary prompt is its model's if the model has one."""
        model = self.workspace.model_of(self.asset, self.key) if name == "summary" else None
        return self.summary_prompt_of(model) if model else self._load_prompt(name)

    def summary_prompt_of(self, model: str) -> Prompt:
        return self._load_prompt(model_prompt_name(model) if self.study.models[model].prompt else "summary")

    def _load_prompt(self, name: str) -> Prompt:
        """Read a prompt's file only once, so that an edit during a long step neither mixes prompts nor fails it."""
        if name not in self._prompts:
            self._prompts[name] = load_prompt(*self.study.prompt_files[name])
        return self._prompts[name]

    def prompt_text(self, name: str) -> str | None:
        """Return the prompt's template. For a study opened from its folder, return the recorded template or None."""
        last_check = self.workspace.last_check
        return last_check.prompts.get(name) if last_check else self.prompt(name).template

    def prompt_fields(self, *names: str) -> Fingerprint:
        return {f"{name} prompt": digest(self.prompt(name).template) for name in names}


@dataclass(frozen=True)
class Built:
    """What a step reports about the files that it wrote: their digests, its check results and metadata."""

    digests: dict[str, str] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Needs:
    """The GPUs and the model that are needed to build a partition."""

    gpus: int | None = None
    """The number of GPUs. It is None if the step loads no model itself, and 0 if the model stays on the CPU."""
    model: str | None = None
    """The model that the step trains or queries, by its name under [models]."""


def needs_to_ask(study: Study, name: str) -> Needs:
    model = study.models[name]
    return Needs(None if model.engine == "openai" else model.gpus, name)


def needs_to_load(workspace: Workspace, system: str) -> Needs:
    """Return the needs of a step that loads a system's model with transformers, whatever its engine: 1 GPU at most."""
    name = workspace.systems[system].model
    return Needs(min(1, workspace.study.models[name].gpus), name)


@dataclass(frozen=True)
class Step:
    asset: str
    version: int
    """Increase this when the step's code would give a different result. That outdates everything the step built."""
    keys: Callable[[Workspace], Sequence[str]]
    upstream: Callable[[Workspace, str], Sequence[Partition]]
    fingerprint: Callable[[Job], Fingerprint]
    """Every setting and input that shapes the output, and nothing else."""
    build: Callable[[Job, Draft], Built]
    checks: Mapping[str, str]
    """The description of each finding that `build` reports, by name."""
    prepare: Callable[[Workspace, str], None] | None = None
    """Fetches what the fingerprint of a partition that is not current will need."""
    preview: Callable[[Job], dict[str, str]] | None = None
    """Returns the digests that `build` would report. Set it only if the step can compute them cheaply."""
    needs: Callable[[Workspace, str], Needs] = lambda _workspace, _key: Needs()
    needs_rebuild_flag: bool = False
    is_partitioned: bool = True
    """If False, the step has the single key WHOLE_STUDY, and its asset has no partitions in Dagster."""
    draws_on: Callable[[Workspace], Sequence[Partition]] | None = None
    """The optional inputs of a whole-study step. It reads those that are current and runs without the others."""
    link: str | None = None
    """The name of a link in the study's folder that points to the most recently used output."""
    accepts: Callable[[Output, Fingerprint], bool] | None = None
    """Tells whether a stored output can be reused although its fingerprint differs, as a build would give the same."""
    failed_calls: Callable[[Job, Output], int] | None = None
    """Counts an output's results that lack a usable answer. If a server was queried, the next run retries them."""
    description: str = ""
    """What the Dagster UI shows: what one partition is, and what one row of its tables is."""
    group: str = "evaluation"
    kinds: Sequence[str] = ("python", "duckdb")
    """The tools whose icons the Dagster UI shows, three at most."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """The tables that the step writes, by name, if `store/tables.py` does not define them."""
    metrics: Callable[[Study], Sequence[Metric]] = lambda _study: ()
    """The metrics that the step stores with `write_scores`. They reach the contrasts, the advice and the report."""
    system_of: Callable[[str], str] = lambda key: key
    """The system that a partition belongs to, for a step whose keys are not the systems' keys."""
    runs_last: bool = False
    """Wait until every system is trained and scored. The judge's steps do, because its model is slow to load."""
    makes_few_calls: bool = False
    """True if the step calls its model so rarely that the estimate of hours leaves it out."""
    uses_engine: bool = True
    """False for a step that loads its model with transformers, whichever engine the study file names."""
    severities: Mapping[str, Severity] = field(default_factory=dict)
    """The severity of each check that is not a warning. It is not stored, so changing it rebuilds nothing."""

    def severity_of(self, check: str) -> Severity:
        return self.severities.get(check, "warning")


def whole_study(workspace: Workspace) -> list[str]:
    return [WHOLE_STUDY] if workspace.systems else []


def partitions(asset: str, keys: Sequence[str]) -> list[Partition]:
    return [Partition(asset, key) for key in keys]


def settings_of(name: str, section: Section, leave_out: Sequence[str] = (), later: Sequence[str] = ()) -> Fingerprint:
    """Return a section's settings as fingerprint fields, spelt as in the study file.

    A setting in `later` is included only when it differs from its default, so that outputs which were stored before
    the setting existed stay current.
    """
    defaults = [key for key in later if getattr(section, key) == type(section).model_fields[key].default]
    values = section.model_dump(mode="json", exclude={*leave_out, *defaults})
    return {f"{name}.{key}": value for key, value in values.items()}


def differing_fields(output: Output, wanted: Fingerprint) -> set[str]:
    stored = output.manifest.fingerprint
    return {name for name in stored | wanted if stored.get(name, ...) != wanted.get(name, ...)}


def finding(offenders: Sequence[str], fine: str, wrong: str, most: int = 5) -> Finding:
    """Return a check result that passes with the message `fine` if there are no offenders, or fails with `wrong`.

    In `wrong`, {n} stands for the number of offenders and {which} for up to `most` of their names.
    """
    if not offenders:
        return Finding(True, fine)
    return Finding(False, wrong.replace("{n}", f"{len(offenders):,}").replace("{which}", some_of(offenders, most)))
