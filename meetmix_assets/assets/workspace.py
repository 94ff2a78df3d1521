"""A study together with the folder that holds its outputs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from meetmix_assets.assets.in_service import with_its_service
from meetmix_assets.core.errors import MeetMixError, problems_in, some_of
from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import log
from meetmix_assets.store.annotations import Annotations
from meetmix_assets.store.folder import StudyFolder, meetmix_home
from meetmix_assets.store.last_check import LastCheck, read_last_check
from meetmix_assets.store.migrations import earlier_pilot_budgets
from meetmix_assets.store.outputs import Outputs
from meetmix_assets.store.seeds import added_systems
from meetmix_assets.study import PRESETS, Mixture, Study, System, load_study, mixtures_of, systems_of
from meetmix_assets.study.grid import judged_systems_of, with_every_seed
from meetmix_assets.study.loading import locate_study, what_is_not_inherited
from meetmix_assets.study.models import Model
from meetmix_assets.study.problems import describe
from meetmix_assets.study.searches import FullRun, Pilot, PilotSeries, Search, searches_of
from meetmix_assets.study.service import LIVE

DEFAULT_STUDY = "demo"


@dataclass(frozen=True)
class Workspace:
    origin: str
    """The preset's name, or the absolute path of the study file, or of the folder if it was opened without one."""
    study: Study
    folder: StudyFolder
    last_check: LastCheck | None = None
    """Set only for a study that was opened from its folder. Its statuses are read from here and not recomputed."""
    fetched: dict[tuple[str, ...], Any] | None = field(default_factory=dict, compare=False, repr=False)
    """What each query and s3:// address gave, so that a command sees one state of a warehouse that is being written to.
    It is None in a worker, which uses the meetings that its run stored."""
    service_problem: str | None = None
    """Why the version in service cannot be read here. Its stored scores still count, but it cannot be used."""

    @classmethod
    def open(cls, name_or_file: str | Path, home: Path | None = None) -> Self:
        """Open a preset, a study file or a study's folder, without writing. `home` defaults to MEETMIX_HOME."""
        named = StudyFolder(local_path(name_or_file).resolve())
        home = (home or meetmix_home()).absolute()
        if str(name_or_file) in PRESETS:
            preset = cls.at(str(name_or_file), home)
            _refuse_to_hide(preset, named)
            return preset
        # `--study ours` also matches ours.toml. A study's folder takes precedence, because that file may also have come
        # from someone else.
        if named.exists:
            return cls.open_folder(named)
        try:
            origin = locate_study(name_or_file)
        except MeetMixError:
            if not named.root.is_dir():
                raise
            return cls.open_folder(named)
        workspace = cls.at(origin, home)
        if advice := what_is_not_inherited(workspace.study):
            log.warning(advice)
        return workspace

    @classmethod
    def at(cls, origin: str, home: Path) -> Self:
        """Open a preset, or a study file by its absolute path."""
        study = load_study(origin)
        folder = StudyFolder(home / study.name)
        folder.check_format()
        study, problem = with_its_service(origin, study, folder)
        workspace = cls(origin, _with_what_is_recorded(study, folder), folder, service_problem=problem)
        for parent in workspace.parent_folders:
            parent.check_format()
        return workspace

    def reopened(self) -> Self:
        """Return the study as its file now stands."""
        return self.open_folder(self.folder) if self.last_check else self.at(self.origin, self.folder.root.parent)

    @classmethod
    def open_folder(cls, folder: StudyFolder) -> Self:
        if not folder.exists:
            inside = sorted(str(path) for path in folder.root.glob("*/") if StudyFolder(path).exists)
            hint = (
                f"These are: {some_of(inside)}." if inside else "For a folder of meetings, start with `meetmix init`."
            )
            raise MeetMixError(f"{folder.root} is not a study's folder, because it has no format.json. {hint}")
        folder.check_format()
        last_check = read_last_check(folder)
        try:
            study = Study.model_validate(last_check.settings, context={"folder": folder.root})
        except ValidationError as error:
            raise problems_in(folder.last_check, [*describe(error), "A newer MeetMix may have written it."]) from None
        return cls(str(folder.root), _with_what_is_recorded(study, folder), folder, last_check)

    def with_added(self, systems: Iterable[str]) -> Self:
        """Return the study with these systems of automatic seeds, in place of those that its folder records."""
        return replace(self, study=self.study.with_recorded(added_systems=systems))

    def with_recorded_seeds(self) -> Self:
        """Return the study with the automatic seeds that its folder records now. A run may have added some."""
        return self.with_added(added_systems(self.folder))

    @cached_property
    def with_every_seed(self) -> Self:
        return replace(self, study=with_every_seed(self.study))

    def warn_if_unchecked(self) -> None:
        if self.last_check:
            log.warning(
                f"{self.folder.root} was opened without its study file, so its results could not be checked again. "
                f"They have the statuses that were recorded on {self.last_check.recorded_at:%Y-%m-%d at %H:%M} UTC."
            )

    def require_its_service(self, action: str) -> None:
        if self.service_problem:
            raise MeetMixError(f"To {action}, the study needs the version in service. {self.service_problem}")

    def require_study_file(self, action: str) -> None:
        """Refuse `action` for a folder opened without its study file, as its settings may name someone else's code."""
        if self.last_check:
            raise MeetMixError(
                f"{self.folder.root} was opened without its study file, so it can only be used for plan, sql, "
                f"advise, compare and report. To {action}, name the study file, and set MEETMIX_HOME to "
                f"{self.folder.root.parent}."
            )

    @property
    def in_service(self) -> str | None:
        """The name of the current version under [service]."""
        live = self.study.frozen.get(LIVE) if self.study.service else None
        return live.path.name if live else None

    @property
    def outputs(self) -> Outputs:
        return Outputs(self.folder)

    @property
    def parent_folders(self) -> list[StudyFolder]:
        """The folders of the studies that this one extends, nearest first. Results are copied from them."""
        names = dict.fromkeys(parent.name for parent in self.study.recorded.parents if parent.name != self.study.name)
        return [folder for name in names if name and (folder := StudyFolder(self.folder.root.parent / name)).exists]

    @property
    def annotations(self) -> Annotations:
        return Annotations(self.folder)

    @cached_property
    def systems(self) -> dict[str, System]:
        return systems_of(self.study)

    @cached_property
    def mixtures(self) -> dict[str, Mixture]:
        return mixtures_of(self.study)

    @cached_property
    def searches(self) -> dict[str, Search]:
        return searches_of(self.study)

    @cached_property
    def pilot_series(self) -> dict[str, PilotSeries]:
        return {search.series.key: search.series for search in self.searches.values()}

    @cached_property
    def pilots(self) -> dict[str, Pilot]:
        return {pilot.key: pilot for series in self.pilot_series.values() for pilot in series.pilots}

    @cached_property
    def full_runs(self) -> dict[str, FullRun]:
        return {run.key: run for search in self.searches.values() for run in search.full_runs}

    @cached_property
    def judged_systems(self) -> list[str]:
        return judged_systems_of(self.study)

    @property
    def served_models(self) -> list[Model]:
        """The models behind an API that the study uses."""
        study = self.study
        used = {study.judge.model, study.pruning.model, *(name for grid in study.grid for name in grid.models)}
        used |= {corpus.minutes_from for corpus in study.corpora.values() if corpus.minutes_from}
        used |= {rubric.model for rubric in study.metrics.rubrics.values()}
        return [model for name, model in study.models.items() if name in used and model.engine == "openai"]


def _with_what_is_recorded(study: Study, folder: StudyFolder) -> Study:
    return study.with_recorded(
        added_systems=added_systems(folder), pilot_budgets=earlier_pilot_budgets(folder.partitions)
    )


def _refuse_to_hide(preset: Workspace, named: StudyFolder) -> None:
    name = preset.origin
    own = [f"./{file}" for file in (f"{name}.toml", name) if Path(file).is_file()]
    if named.exists and named.root != preset.folder.root.resolve():
        own.append(f"./{name}")
    if own:
        raise MeetMixError(
            f"'{name}' could be the preset or your {own[0]}. For yours, write {own[0]}. To use the preset, rename "
            "your file."
        )
