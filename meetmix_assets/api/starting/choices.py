"""Models that suit the machine, and a window and budgets that suit the meetings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from meetmix_assets.api.starting.survey import SurveyedDomain
from meetmix_assets.engine.forecast.corpus_sizes import PROMPT_TOKENS, estimated_tokens
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.study.models import PAPER_MODELS

_SMALL_MODELS = {f"smollm2-{size}m": f"HuggingFaceTB/SmolLM2-{size}M-Instruct" for size in (135, 360)}


@dataclass(frozen=True)
class Tier:
    least_gpu_gb: int
    name: str
    most_window: int
    most_new_tokens: int
    most_budget: int
    why: str
    prunes_and_judges: bool = False

    @property
    def is_gated(self) -> bool:
        return self.name in PAPER_MODELS

    @property
    def id(self) -> str:
        return _SMALL_MODELS.get(self.name) or PAPER_MODELS[self.name].id


TIERS = (
    Tier(75, "mistral-7b", 16_384, 2048, 32_000_000, "it holds the paper's summariser, pruner and judge", True),
    Tier(38, "mistral-7b", 16_384, 2048, 32_000_000, "it holds the paper's summariser, but not its pruner and judge"),
    Tier(20, "llama-3.2-3b", 8192, 2048, 8_000_000, "it holds the paper's smaller model"),
    Tier(6, "smollm2-360m", 4096, 1024, 2_000_000, "only a small model fits"),
    Tier(0, "smollm2-135m", 2048, 512, 128_000, "only a tiny model trains in hours; expect poor minutes"),
)


@dataclass(frozen=True)
class Choices:
    tier: Tier
    window: int
    max_new_tokens: int
    training_tokens: int
    examples: int
    """The approximate number of training examples in the smallest budget."""
    budgets: list[int]


def choose(domains: Sequence[SurveyedDomain], gpu_gb: float) -> Choices:
    tier = next(tier for tier in TIERS if gpu_gb >= tier.least_gpu_gb)
    meetings = [meeting for domain in domains for meeting in domain.meetings]
    minutes = list(filter(None, map(_minutes_tokens, meetings))) or [tier.most_new_tokens]
    window = min(tier.most_window, max(512, _power_of_two(np.quantile(list(map(_length, meetings)), 0.95))))
    max_new_tokens = min(tier.most_new_tokens, max(64, _power_of_two(1.2 * np.quantile(minutes, 0.95))))

    pools = [
        [min(window, _length(m)) for m in domain.meetings if m.split == "train" and m.references] for domain in domains
    ]
    if not (pools := list(filter(None, pools))):
        return Choices(tier, window, max_new_tokens, 0, 0, [])
    total = sum(map(sum, pools))
    # With a smaller budget than this, the natural scheme would give some domain no meeting.
    least = max(1.1 * median(pool) * total / sum(pool) for pool in pools)
    top = _round_budget(min(tier.most_budget, max(total, least)))
    rungs = 3 if tier.least_gpu_gb else 1
    budgets = sorted({top, *(_round_budget(top / 4**n) for n in range(1, rungs) if top / 4**n >= least)})
    return Choices(tier, window, max_new_tokens, total, round(budgets[0] * sum(map(len, pools)) / total), budgets)


def _length(meeting: Meeting) -> int:
    return PROMPT_TOKENS + estimated_tokens(meeting.transcript) + _minutes_tokens(meeting)


def _minutes_tokens(meeting: Meeting) -> int:
    return max(map(estimated_tokens, meeting.references.values()), default=0)


def _power_of_two(at_least: float) -> int:
    return int(2 ** math.ceil(math.log2(at_least)))


def _round_budget(tokens: float) -> int:
    """Round up to a multiple of 1,000 or to two significant figures, whichever is coarser."""
    step = max(1000, 10 ** (len(str(int(tokens))) - 2))
    return int(math.ceil(tokens / step) * step)
