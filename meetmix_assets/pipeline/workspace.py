"""A study together with the folder that holds its outputs."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Self

from meetmix_assets.store.annotations import Annotations
from meetmix_assets.store.folder import StudyFolder, meetmix_home
from meetmix_assets.store.outputs import Outputs
from meetmix_assets.study import Mixture, Study, System, load_study, mixtures_of, systems_of
from meetmix_assets.study.grid import likelihood_systems_of
from meetmix_assets.study.loading import locate_study

DEFAULT_STUDY = "demo"


@dataclass(frozen=True)
class Workspace:
    origin: str
    """The preset's name, or the study file's absolute path."""
    study: Study
    folder: StudyFolder

    @classmethod
    def open(cls, name_or_file: str | Path, home: Path | None = None) -> Self:
        """Writes nothing. `home` defaults to MEETMIX_HOME."""
        origin = locate_study(name_or_file)
        study = load_study(origin)
        folder = StudyFolder((home or meetmix_home()).absolute() / study.name)
        folder.check_format()
        return cls(origin, study, folder)

    @property
    def outputs(self) -> Outputs:
        return Outputs(self.folder)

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
    def likelihood_systems(self) -> list[str]:
        return likelihood_systems_of(self.study)

    @cached_property
    def judged_systems(self) -> list[str]:
        return [key for key in self.systems if any(fnmatchcase(key, glob) for glob in self.study.judge.systems)]
