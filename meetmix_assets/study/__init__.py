"""The typed study file, its grid and its presets."""

from meetmix_assets.study.extending import PRESETS
from meetmix_assets.study.grid import Mixture, System, mixtures_of, systems_of
from meetmix_assets.study.loading import load_study
from meetmix_assets.study.settings import Study

__all__ = ["PRESETS", "Mixture", "Study", "System", "load_study", "mixtures_of", "systems_of"]
