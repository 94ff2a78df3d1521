"""What a study's assets and jobs are called in a code location, and the advice that names those jobs."""

import re
from dataclasses import dataclass

import dagster as dg

from meetmix_assets.assets.training.adapters import adapters
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.reasons import NotCurrentError
from meetmix_assets.store.outputs import Partition

BUILD_JOB = "build_what_is_missing"
RETRAIN_JOB = "retrain_outdated_adapters"
RETRAIN_ONE_JOB = "retrain_one_adapter"
PROMOTE_JOB = "build_and_promote"


@dataclass(frozen=True)
class Names:
    prefix: tuple[str, ...] = ()
    is_alone: bool = False
    """True in the study's own code location, where nothing of the user's reacts to its events."""

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def of(self, name: str) -> str:
        """Return the name of a job, sensor, schedule or group. Dagster allows few characters in these."""
        return re.sub(r"\W", "_", "_".join([*self.prefix, name]), flags=re.ASCII)

    def advice(self, retrain: Partition | None) -> str:
        """Say what to click, given a stored training that has to be done again."""
        if retrain is None:
            return f"To build it, and whatever it needs, click Jobs, {self.of(BUILD_JOB)}, Launchpad and Launch Run."
        advice = f"To train all that is outdated, click Jobs, {self.of(RETRAIN_JOB)}, Launchpad and Launch Run."
        if retrain.asset == adapters.asset:
            advice += f" For {retrain.key} alone, choose it as the partition of {self.of(RETRAIN_ONE_JOB)}."
        return (
            f"This needs training again, which costs GPU time. {advice} The old result is kept, and comes back if "
            "you undo the change."
        )

    def message(self, error: MeetMixError) -> str:
        """Return the error's message, with what to click in place of what to type."""
        return f"{error.problem} {self.advice(error.retrain)}" if isinstance(error, NotCurrentError) else str(error)
