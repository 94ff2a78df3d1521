"""The old-to-new table, which keeps every released import path and name working after a move or a rename.

Paths are relative to `meetmix_assets`. Add a line whenever something public moves, and never remove one.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

MOVED_MODULES = {
    "bundled": "core.bundled",
    "cli.advising": "cli.advise",
    "cli.annotating": "cli.annotate",
    "cli.auditing": "cli.audit",
    "cli.checking": "executors.before_running",
    "cli.console": "cli.common.console",
    "cli.forecast": "cli.plan",
    "cli.querying": "api.sql",
    "cli.reporting": "cli.report",
    "cli.running": "runner.scheduling",
    "cli.serving": "api.ui",
    "cli.starting": "cli.init",
    "cli.summarizing": "cli.summarize",
    "cli.summary": "cli.run",
    "corpora.ami": "corpora.public.ami",
    "corpora.catalogue": "corpora.public.catalogue",
    "corpora.disfluency": "corpora.public.disfluency",
    "corpora.download": "corpora.public.download",
    "corpora.elitr": "corpora.public.elitr",
    "corpora.europarlmin": "corpora.public.europarlmin",
    "corpora.icsi": "corpora.public.icsi",
    "corpora.meetingbank": "corpora.public.meetingbank",
    "corpora.nxt": "corpora.public.nxt",
    "corpora.own": "corpora.user_corpus",
    "errors": "core.errors",
    "executors.choice": "executors.registry",
    "executors.cluster": "executors.ray",
    "hashing": "core.hashing",
    "office": "formats.office",
    "pipeline.chosen": "runner.chosen_system",
    "pipeline.cleaning": "runner.cleaning",
    "pipeline.comparing": "assets.answers.comparing",
    "pipeline.cost": "runner.cost",
    "pipeline.engines": "assets.engines",
    "pipeline.exhaustion": "core.exhaustion",
    "pipeline.export": "api.export",
    "pipeline.judging": "assets.judge.judging",
    "pipeline.labels": "assets.validation.labels",
    "pipeline.lengths": "assets.lengths",
    "pipeline.minutes": "assets.evaluation.minutes",
    "pipeline.pins": "assets.pins",
    "pipeline.plan": "runner.plan",
    "pipeline.preflight": "runner.preflight",
    "pipeline.probing": "assets.validation.probing",
    "pipeline.results": "runner.database",
    "pipeline.samples": "assets.validation.samples",
    "pipeline.scoring": "assets.scoring",
    "pipeline.selection": "runner.selection",
    "pipeline.sizes": "runner.sizes",
    "pipeline.sources": "assets.data.sources",
    "pipeline.splits": "assets.splits",
    "pipeline.step": "assets.step",
    "pipeline.steps.adapters": "assets.training.adapters",
    "pipeline.steps.agreement": "assets.validation.agreement",
    "pipeline.steps.audit": "assets.data.audit",
    "pipeline.steps.contrasts": "assets.answers.contrasts",
    "pipeline.steps.corpora": "assets.data.corpora",
    "pipeline.steps.judge_probes": "assets.validation.judge_probes",
    "pipeline.steps.judge_scores": "assets.judge.judge_scores",
    "pipeline.steps.metric_scores": "assets.evaluation.metric_scores",
    "pipeline.steps.mixtures": "assets.training.mixtures",
    "pipeline.steps.predictions": "assets.evaluation.predictions",
    "pipeline.steps.pruned_transcripts": "assets.data.pruned_transcripts",
    "pipeline.steps.pruner_probes": "assets.validation.pruner_probes",
    "pipeline.steps.reference_facts": "assets.judge.reference_facts",
    "pipeline.steps.report": "assets.answers.report",
    "pipeline.steps.single_verdicts": "assets.validation.single_verdicts",
    "pipeline.worker": "runner.worker",
    "pipeline.workspace": "assets.workspace",
    "progress": "core.progress",
    "sentences": "core.sentences",
    "spreadsheets": "formats.spreadsheets",
    "textfiles": "formats.text",
}

REMOVED_PACKAGES = ("pipeline", "pipeline.steps")

# By the module's released path: the names that were renamed, or that did not move with the rest of their module.
MOVED_NAMES = {
    "cli.advising": {
        "advice_from_paper": "api.advise:advice_from_paper",
        "advice_from_study": "api.advise:advice_from_study",
    },
    "cli.auditing": {"audit_study": "api.audit:audit_study"},
    "cli.commands": {
        "advise": "cli.advise:advise_command",
        "audit": "cli.audit:audit_command",
        "clean": "cli.clean:clean_command",
        "export": "cli.export:export_command",
        "init": "cli.init:init_command",
        "plan": "cli.plan:plan_command",
        "report": "cli.report:report_command",
        "run": "cli.run:run_command",
        "sql": "cli.sql:sql_command",
        "summarize": "cli.summarize:summarize_command",
        "ui": "cli.ui:ui_command",
        "annotate_export": "cli.annotate:annotate_export_command",
        "annotate_import": "cli.annotate:annotate_import_command",
        "Checked": "cli.annotate:Checked",
        "SheetFormat": "cli.annotate:SheetFormat",
        "Format": "cli.sql:Format",
        "Only": "cli.common.options:Only",
        "Seeds": "cli.common.options:Seeds",
        "StudyOption": "cli.common.options:StudyOption",
        "SystemArgument": "cli.common.options:SystemArgument",
        "Until": "cli.common.options:Until",
    },
    "cli.running": {"build_partitions": "api.run:build_partitions"},
    "corpora.own": {"read_own_corpus": "corpora.user_corpus:read_user_corpus"},
    "defs.assets": {"Card": "released_names:RetiredAssetCard"},
    "exporting.card": {"Card": "exporting.card:ModelCard"},
    "llm.vllm_engine": {"require_vllm": "llm.vllm_process:require_vllm"},
    "mixing.schemes": {"Candidate": "mixing.schemes:TrainingMeeting"},
    "pipeline.sources": {"Source": "assets.data.sources:CorpusSource"},
    "pipeline.steps": {"STEPS": "assets.registry:STEPS"},
    "reporting.answers": {
        "Question": "reporting.answers:ResearchQuestion",
        "Answer": "reporting.answers:ResearchAnswer",
    },
    "reporting.blocks": {"Table": "reporting.blocks:ReportTable", "Section": "reporting.blocks:ReportSection"},
    "starting.survey": {"Domain": "starting.survey:SurveyedDomain"},
    "study.settings": {
        "Sample": "study.settings:SampleSettings",
        "Judge": "study.settings:JudgeSettings",
        "Executor": "study.settings:ExecutorSettings",
        "OwnScheme": "study.settings:CustomScheme",
    },
    "training.recipe": {"Recipe": "training.recipe:TrainingSettings"},
    "validation.probes": {"Source": "validation.probes:ProbeMeeting"},
}

_ROOT = "meetmix_assets"


@dataclass(frozen=True)
class RetiredAssetCard:
    """Released as `defs.assets.Card`. A `Step` now has these three fields itself."""

    group: str
    kinds: set[str]
    description: str


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def find_released_name(module: str, name: str) -> Any:
    """Return what `name` meant in the module that was released as `module`, which is empty for the top package."""
    if target := MOVED_NAMES.get(module, {}).get(name):
        new_module, _, new_name = target.partition(":")
        return getattr(import_module(f"{_ROOT}.{new_module}"), new_name)
    if (submodule := f"{module}.{name}".lstrip(".")) in (*MOVED_MODULES, *REMOVED_PACKAGES):
        return import_module(f"{_ROOT}.{submodule}")
    path = f"{_ROOT}.{module}".rstrip(".")
    raise AttributeError(f"module '{path}' has no attribute '{name}'")


def _add_released_names(module: ModuleType, released_as: str) -> None:
    vars(module)["__getattr__"] = lambda name: find_released_name(released_as, name)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root, _, released_as = name.partition(".")
        if root != _ROOT:
            return None
        if released_as in MOVED_MODULES or released_as in REMOVED_PACKAGES:
            return ModuleSpec(name, _OldPathLoader(name, ""), is_package=released_as in REMOVED_PACKAGES)
        if released_as in MOVED_NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _OldNamesLoader(name, spec.origin)
            return spec
        return None


class _OldPathLoader(SourceFileLoader):
    """Makes an old path the very same module as the new one, so that patching either patches both."""

    def exec_module(self, module: ModuleType) -> None:
        released_as = self.name.partition(".")[2]
        if released_as in MOVED_MODULES:
            module = sys.modules[self.name] = import_module(f"{_ROOT}.{MOVED_MODULES[released_as]}")
        _add_released_names(module, released_as)


class _OldNamesLoader(SourceFileLoader):
    """Loads a module that has stayed where it was, and adds the names that it no longer has."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_released_names(module, self.name.partition(".")[2])
