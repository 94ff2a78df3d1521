"""Defines `Step`, which says how to build an asset, and `Job`, a step's view of the study for one partition."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, Protocol

from meetmix_assets.assets.pins import Pins
from meetmix_assets.assets.workloads import FixedCost, Sizes, Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import Severity, some_of
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Prompt, load_prompt
from meetmix_assets.store.migrations import without_earlier_values
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output, Partition
from meetmix_assets.store.table import Table
from meetmix_assets.study import Study, System
from meetmix_assets.study.frozen import adapter_of_model
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import Metric
from meetmix_assets.study.settings import model_prompt_name, system_prompt_name
from meetmix_assets.study.values import Section

UNKNOWN = "(not known until it is built)"
NOT_REPORTED = "(as first stored)"
"""Stands in for the digest of a part that an output does not report. It is in stored fingerprints."""


class Inputs(Protocol):
    def digest(self, partition: Partition, part: str) -> str: ...

    def output(self, partition: Partition) -> Output: ...

    def current(self, partition: Partition) -> Output | None: ...

    def first_change(self, partition: Partition) -> str: ...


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

    def reads_whole(self, needed: Sequence[Partition]) -> Fingerprint:
        """As `draws_on`, for upstreams. While one is not current, the fingerprint matches no stored output."""
        return dict.fromkeys(map(str, needed), UNKNOWN) | self.draws_on(needed)

    def tokenizer(self) -> ModelSource:
        return self.pins.source(self.study.tokens.tokenizer, self.study.tokens.revision)

    def model(self, name: str) -> ModelSource:
        model, adapter = self.study.models[name], adapter_of_model(self.study.frozen, name)
        source = self.pins.source(model.id, model.revision)
        return replace(source, tokenizer=self.pins.source(str(adapter))) if adapter else source

    def prompt(self, name: str) -> Prompt:
        """Return the named prompt. For a system, the summary prompt is its model's if the model has one."""
        system = self.workspace.systems.get(self.key) if name == "summary" else None
        return self.summary_prompt_of(system.model) if system and not system.external else self._load_prompt(name)

    def summary_prompt_of(self, model: str) -> Prompt:
        stated = self.study.models[model]
        system = self._load_prompt(system_prompt_name(model)).template if stated.system_prompt else None
        return replace(self._load_prompt(model_prompt_name(model) if stated.prompt else "summary"), system=system)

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
        return {f"{name} prompt": self.prompt(name).digest for name in names}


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
    uses_engine: bool = False
    """Whether the model is queried through its engine. If not, it is loaded with transformers."""
    has_adapter: bool = False


def needs_to_ask(study: Study, name: str, has_adapter: bool = False) -> Needs:
    model = study.models[name]
    return Needs(None if model.engine == "openai" else model.gpus, name, True, has_adapter)


def needs_to_load(study: Study, name: str) -> Needs:
    """Return the needs of a step that loads a model with transformers, whatever its engine: one GPU at most."""
    return Needs(min(1, study.models[name].gpus), name)


@dataclass(frozen=True)
class Check:
    description: str
    severity: Severity = "warning"
    """It is not stored, so changing it rebuilds nothing."""


Build = Callable[[Job, Draft], Built]


@dataclass(frozen=True)
class Step:
    """How to build one asset. Declare it by putting `@step` on the function that builds a partition."""

    asset: str
    description: str
    """What the Dagster UI shows: what one partition is, and what one row of its tables is."""
    group: str
    build: Build
    _: KW_ONLY
    version: int
    """Increase this when the step's code would give a different result. That outdates everything the step built."""
    keys: Callable[[Workspace], Sequence[str]]
    fingerprint: Callable[[Job], Fingerprint]
    """Every setting and input that shapes the output, and nothing else."""
    upstream: Callable[[Workspace, str], Sequence[Partition]] = lambda _workspace, _key: ()
    draws_on: Callable[[Workspace], Sequence[Partition]] | None = None
    """The optional inputs of a whole-study step. It reads those that are current and runs without the others."""
    is_partitioned: bool = True
    """If False, the step has the single key WHOLE_STUDY, and its asset has no partitions in Dagster."""
    system_of: Callable[[str], str] = lambda key: key
    """The system that a partition belongs to, for a step whose keys are not the systems' keys."""

    checks: Mapping[str, Check] = field(default_factory=dict)
    """The findings that `build` reports, by name."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """The tables that the step writes, by name, if `store/tables.py` does not define them."""
    metrics: Callable[[Study], Sequence[Metric]] = lambda _study: ()
    """The metrics that the step stores with `write_scores`. They reach the contrasts, the advice and the report."""
    is_linked: bool = False
    """Whether the study's folder has a link, named after the asset, to the output that was used last."""

    needs: Callable[[Workspace, str], Needs] = lambda _workspace, _key: Needs()
    workload: Callable[[Sizes, str], Workload | FixedCost] | None = None
    """A partition's size, for `plan`, the cost and the cap on hours. A step that has `needs` must declare it."""
    makes_few_calls: bool = False
    """True in place of a workload, if the model is called so rarely that forecasts and rehearsals leave it out."""
    is_timed_in_rehearsal: bool = False
    """Whether its speed on a few meetings holds for all of them. A step that trains is always timed."""
    preflight: Callable[[Job], object] | None = None
    """Raises a MeetMixError if a build would fail. It writes nothing, downloads no weights, and reads no upstream.
    Before a run, it is called for one of the partitions that have the same needs. Their model is checked anyway."""
    training: Callable[[Workspace, str], Hashable] | None = None
    """Set for a step that trains, whose outdated partitions are built again only on request. It returns the same value
    for partitions that train alike, so that one of them is trained and the others are copied."""
    training_digest: Callable[[Fingerprint], str] | None = None
    """Like `training`, for partitions that turn out to train alike only once their upstreams are built."""
    keeps_weights: bool = True
    """For a step that trains, whether its output holds the adapter."""
    runs_last: bool = False
    """Wait until every system is trained and scored. The judge's steps do, because its model is slow to load."""
    is_built_on_demand: bool = False
    """Whether a step that has this one upstream builds it first, where any other upstream must already be current."""
    held_back: Callable[[Job], str | None] | None = None
    """Gives the reason why a partition is not worth building, if there is one."""
    prepare: Callable[[Workspace, str], None] | None = None
    """Fetches what the fingerprint of a partition that is not current will need."""
    preview: Callable[[Job], dict[str, str]] | None = None
    """Returns the digests that `build` would report. Set it only if the step can compute them cheaply."""
    accepts: Callable[[Output, Fingerprint], bool] | None = None
    """Tells whether a stored output can be reused although its fingerprint differs, as a build would give the same."""
    rejects: Callable[[Job, Output], str | None] | None = None
    """Gives the reason why a stored output is outdated although its fingerprint matches, if there is one."""
    failed_calls: Callable[[Job, Output], int] | None = None
    """Counts an output's results that lack a usable answer. If a server was queried, the next run retries them."""

    def __post_init__(self) -> None:
        if self.may_load_a_model and not (self.workload or self.makes_few_calls):
            raise TypeError(f"The step {self.asset} has needs, so it must declare its workload or makes_few_calls.")

    @property
    def may_load_a_model(self) -> bool:
        return self.needs is not Step.needs

    def severity_of(self, check: str) -> Severity:
        """A stored result of a check that the step does not declare is a warning."""
        return self.checks[check].severity if check in self.checks else "warning"


Declared = ParamSpec("Declared")


def _as_decorator(
    make: Callable[Concatenate[str, str, str, Build, Declared], Step],
) -> Callable[Declared, Callable[[Build], Step]]:
    def declare(*args: Declared.args, **kwargs: Declared.kwargs) -> Callable[[Build], Step]:
        return lambda build: make(build.__name__, *described(build), build, *args, **kwargs)

    return declare


step = _as_decorator(Step)
"""Turns a function into the step of the same name. Its docstring is the description, and its folder is the group."""


def described(function: Callable[..., object]) -> tuple[str, str]:
    """Return the description and the group of the asset that a function builds."""
    return " ".join((function.__doc__ or "").split()), function.__module__.split(".")[-2]


def whole_study(workspace: Workspace) -> list[str]:
    return [WHOLE_STUDY] if workspace.systems else []


def every_system(workspace: Workspace) -> list[str]:
    return list(workspace.systems)


def every_corpus(workspace: Workspace, _key: str) -> list[Partition]:
    return partitions("corpora", workspace.study.domains)


def its_corpus(_workspace: Workspace, domain: str) -> list[Partition]:
    return [Partition("corpora", domain)]


def partitions(asset: str, keys: Sequence[str]) -> list[Partition]:
    return [Partition(asset, key) for key in keys]


def settings_of(name: str, section: Section, leave_out: Sequence[str] = ()) -> Fingerprint:
    """Return a section's settings as fingerprint fields, spelt as in the study file."""
    values = section.model_dump(mode="json", exclude=set(leave_out))
    return without_earlier_values({f"{name}.{key}": value for key, value in values.items()})


def finding(offenders: Sequence[str], fine: str, wrong: str, most: int = 5) -> Finding:
    """Return a check result that passes with the message `fine` if there are no offenders, or fails with `wrong`.

    In `wrong`, {n} stands for the number of offenders and {which} for up to `most` of their names.
    """
    if not offenders:
        return Finding(True, fine)
    return Finding(False, wrong.replace("{n}", f"{len(offenders):,}").replace("{which}", some_of(offenders, most)))
