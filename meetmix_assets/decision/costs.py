"""What a system's minutes cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from meetmix_assets.core.wording import duration

MEETINGS = 1000


@dataclass(frozen=True)
class Cost:
    """For a thousand meetings like the test meetings."""

    money: float | None
    """In the currency of the study file's prices. None if it lacks the price."""
    hours: float | None
    basis: str

    @classmethod
    def mean(cls, costs: Sequence["Cost"]) -> "Cost | None":
        if not costs:
            return None
        money = [cost.money for cost in costs if cost.money is not None]
        hours = [cost.hours for cost in costs if cost.hours is not None]
        return cls(fmean(money) if money else None, fmean(hours) if hours else None, costs[0].basis)

    @property
    def price(self) -> str:
        if self.money is None:
            return "no price"
        return f"{self.money:,.2f}" if self.money >= 0.1 else f"{self.money:.4f}"

    @property
    def time(self) -> str:
        return "" if self.hours is None else duration(self.hours)
