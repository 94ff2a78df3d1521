"""Shrinking a first study until its forecast fits a number of hours."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from meetmix_assets.api.starting.choices import Choices, Sized, budgets_up_to
from meetmix_assets.api.starting.survey import SurveyedDomain
from meetmix_assets.decision.statistics.noise import FEWEST_SERIES
from meetmix_assets.decision.statistics.significance import FEWEST_MEETINGS
from meetmix_assets.study.stopping import Stopping

# With two seeds, the interval of a gap is so wide that a study seldom ends in a verdict.
_FEWEST_SEEDS = 3
_LEVELS = 128
_FULL_ENOUGH = 0.9
# A better judge is chosen only if the smallest study with it leaves this share of the hours for a larger one.
_SHARE_LEFT_BY_A_JUDGE = 0.5
_FEWEST_EXAMPLES, _FEWEST_DEV_MEETINGS = 10, 2
_FEWEST_TEST_MEETINGS_IN_ALL = 20


class Sizer:
    """Orders the studies that the meetings allow from the smallest to `whole`, and searches them by their forecasts.

    Automatic seeds can stop after a third of their cap, so a study that is to take a given time lists its seeds.
    """

    def __init__(self, whole: Choices, domains: Sequence[SurveyedDomain], hours_of: Callable[[Choices], float]) -> None:
        self._whole, self._domains, self._hours_of = whole, domains, hours_of

    def fit(self, hours: float) -> Choices:
        """Return the largest study that fits, or the smallest if none does."""
        if self._hours_of(self._whole) <= hours:
            return self._whole
        allowed = (1 - _SHARE_LEFT_BY_A_JUDGE) * hours
        *better, quickest = self._with_each_judge()
        base = next((b for b in better if self._hours_of(self._at(b, 0, _FEWEST_SEEDS, 1)) <= allowed), quickest)
        best = self.smallest
        for seeds, budgets in self._designs():
            if (found := self._largest(base, hours, seeds, budgets)) is None:
                break
            best = found
            if self._hours_of(best) >= _FULL_ENOUGH * hours:
                break
        return best

    @property
    def smallest(self) -> Choices:
        return self._at(self._with_each_judge()[-1], 0, _FEWEST_SEEDS, 1)

    def _with_each_judge(self) -> list[Choices]:
        """The best comes first, and the quickest last."""
        local = replace(self._whole, has_papers_judge=False)
        return [self._whole, local, replace(local, has_quick_judge=True)]

    def _designs(self) -> Iterator[tuple[int, int]]:
        """Yield the numbers of seeds and of budgets, in the order in which more hours buy them."""
        budgets = len(self._whole.budgets)
        if budgets > 1:
            yield _FEWEST_SEEDS, 1
        for seeds in range(_FEWEST_SEEDS, Stopping().max_seeds + 1):
            yield seeds, budgets

    def _largest(self, base: Choices, hours: float, seeds: int, budgets: int) -> Choices | None:
        def at(level: int) -> Choices:
            return self._at(base, level / _LEVELS, seeds, budgets)

        if self._hours_of(at(_LEVELS)) <= hours:
            return at(_LEVELS)
        fitting = bisect_right(range(_LEVELS), hours, key=lambda level: self._hours_of(at(level)))
        return at(fitting - 1) if fitting else None

    def _at(self, base: Choices, scale: float, seeds: int, budgets: int) -> Choices:
        """From a scale of 0 to 1, each size grows geometrically from the least that gives a verdict to the whole."""

        def between(least: float, most: float) -> float:
            return float(least * (most / least) ** scale) if least < most else most

        def cap(split: str, least: int) -> int | None:
            most = max(sum(meeting.split == split for meeting in domain.meetings) for domain in self._domains)
            return size if (size := round(between(least, most))) < most else None

        tested = cap("test", self._least_cap(FEWEST_MEETINGS, _FEWEST_TEST_MEETINGS_IN_ALL))
        judged = cap("test", self._least_cap(FEWEST_SERIES, FEWEST_MEETINGS))
        sized = replace(base, sized=Sized(seeds, cap("dev", _FEWEST_DEV_MEETINGS), tested, judged))
        if not base.budgets:
            return sized
        top = base.budgets[-1]
        least = min(top, max(base.least_budget, _FEWEST_EXAMPLES * base.example_tokens))
        # A token that is new teaches more than one that is repeated, so the budget grows before the epochs do.
        tokens = between(least, top * base.epochs)
        epochs = min(base.epochs, math.ceil(tokens / top))
        budget = min(top, max(least, tokens / epochs))
        return replace(sized, epochs=epochs, budgets=budgets_up_to(budget, base.least_budget, budgets, step=100))

    def _least_cap(self, in_each: int, in_all: int) -> int:
        """Return the least cap on each domain's test meetings that leaves `in_all` of them, if there are as many."""
        sizes = [domain.count("test") for domain in self._domains]
        return next(cap for cap in count(in_each) if sum(min(cap, size) for size in sizes) >= min(in_all, sum(sizes)))
