"""Forecasting the studies that `init` could write, and saying how the one that it chose fits the hours."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from meetmix_assets.api.run_time import RunTime, counted_or_estimated, run_time
from meetmix_assets.api.starting.choices import Choices, Sized
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.wording import counted, duration
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.forecast.capped_sizes import CappedSizes
from meetmix_assets.engine.forecast.cpu.measuring import measure_cpu
from meetmix_assets.engine.selection import select_partitions


def parse_hours(written: str) -> float:
    try:
        hours = float(written)
    except ValueError:
        hours = math.nan
    if not 0 < hours < math.inf:
        raise MeetMixError(
            f"--hours needs a number of hours above zero, such as 8, or 0.5 for half an hour. It got {written[:40]!r}."
        )
    return hours


class Forecaster:
    """Counts the meetings and measures the CPU once, and then forecasts `whole` or any smaller study of them."""

    def __init__(self, whole: Choices, open_study: Callable[[Choices], Workspace]) -> None:
        self._open_study, workspace = open_study, open_study(whole)
        self._uncapped, self.caveat = counted_or_estimated(workspace)
        self._forecasts: dict[Choices, RunTime] = {}
        if card_for(workspace) is None:
            measure_cpu(self._uncapped, whole.tier.name)

    def run_time(self, choices: Choices) -> RunTime:
        if choices not in self._forecasts:
            workspace = self._open_study(choices)
            sizes = CappedSizes(workspace.with_every_seed, self._uncapped)
            self._forecasts[choices] = run_time(workspace, sizes, select_partitions(workspace))
        return self._forecasts[choices]

    def most_hours(self, choices: Choices) -> float:
        return self.run_time(choices).most_hours


@dataclass(frozen=True)
class Fit:
    choices: Choices
    asked_hours: float
    needed_hours: float

    @property
    def is_too_little(self) -> bool:
        return self.needed_hours > self.asked_hours

    def __str__(self) -> str:
        asked, needed = f"--hours {self.asked_hours:g}", duration(self.needed_hours)
        if self.is_too_little:
            return (
                f"{asked} is too little for a sound study of these meetings on this machine. The file holds the "
                f"smallest one, which takes about {needed}."
            )
        if self.choices.sized is None:
            return f"{asked} is enough for the whole study, which takes at most about {needed}. Nothing was left out."
        return f"Sized for {asked}: {_in_words(self.choices, self.choices.sized)}."


def _in_words(choices: Choices, sized: Sized) -> str:
    def meetings(most: int | None) -> str:
        return f"up to {most} test meetings of each domain" if most else "every test meeting"

    trained = f"{counted(sized.seeds, 'seed')}, {counted(choices.epochs, 'epoch')}, " if choices.budgets else ""
    tested, judged = meetings(sized.max_test_meetings), meetings(sized.max_judged_meetings)
    return f"{trained}scores on {tested}, and the judge on {judged}"
