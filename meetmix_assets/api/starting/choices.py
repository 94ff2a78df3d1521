"""Models that suit the machine, and a window and budgets that suit the meetings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from meetmix_assets.api.starting.survey import SurveyedDomain
from meetmix_assets.engine.forecast.corpus_sizes import PROMPT_TOKENS, estimated_tokens
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.study.models import PAPER_MODELS
from meetmix_assets.study.training import Training

_SMALL_MODELS = {f"smollm2-{size}m": f"HuggingFaceTB/SmolLM2-{size}M-Instruct" for size in (135, 360)}
_EPOCHS_ON_A_CPU = 2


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
class Sized:
    """What a study gives up to fit its hours. Each cap is on a domain's meetings, and None keeps them all."""

    seeds: int
    max_dev_meetings: int | None
    max_test_meetings: int | None
    max_judged_meetings: int | None


@dataclass(frozen=True)
class Choices:
    tier: Tier
    uses_vllm: bool
    window: int
    max_new_tokens: int
    epochs: int
    has_papers_judge: bool
    """If so, it has the paper's pruner too."""
    has_quick_judge: bool = False
    training_tokens: int = 0
    example_tokens: float = 0
    least_budget: float = 0
    """With a smaller budget than this, the natural scheme would give some domain no meeting."""
    budgets: tuple[int, ...] = ()
    sized: Sized | None = None

    @property
    def examples(self) -> int:
        """The approximate number of training examples in the smallest budget."""
        return round(self.budgets[0] / self.example_tokens) if self.budgets else 0


def choose(domains: Sequence[SurveyedDomain], gpu_gb: float, has_vllm: bool) -> Choices:
    tier = next(tier for tier in TIERS if gpu_gb >= tier.least_gpu_gb)
    meetings = [meeting for domain in domains for meeting in domain.meetings]
    minutes = list(filter(None, map(_minutes_tokens, meetings))) or [tier.most_new_tokens]
    window = min(tier.most_window, max(512, _power_of_two(np.quantile(list(map(_length, meetings)), 0.95))))
    max_new_tokens = min(tier.most_new_tokens, max(64, _power_of_two(1.2 * np.quantile(minutes, 0.95))))
    epochs = Training().num_train_epochs if tier.least_gpu_gb else _EPOCHS_ON_A_CPU
    uses_vllm = has_vllm and tier.least_gpu_gb > 0
    untrained = Choices(tier, uses_vllm, window, max_new_tokens, epochs, uses_vllm and tier.prunes_and_judges)

    pools = [
        [min(window, _length(m)) for m in domain.meetings if m.split == "train" and m.references] for domain in domains
    ]
    if not (pools := list(filter(None, pools))):
        return untrained
    total = sum(map(sum, pools))
    least = max(1.1 * median(pool) * total / sum(pool) for pool in pools)
    return replace(
        untrained,
        training_tokens=total,
        example_tokens=total / sum(map(len, pools)),
        least_budget=least,
        budgets=budgets_up_to(min(tier.most_budget, max(total, least)), least, 3 if tier.least_gpu_gb else 1),
    )


def budgets_up_to(most: float, least: float, count: int, step: int = 1000) -> tuple[int, ...]:
    """Return up to `count` round budgets. Each is a quarter of the next."""
    top = _round_budget(most, step)
    return tuple(sorted({top, *(_round_budget(top / 4**n, step) for n in range(1, count) if top / 4**n >= least)}))


def _length(meeting: Meeting) -> int:
    return PROMPT_TOKENS + estimated_tokens(meeting.transcript) + _minutes_tokens(meeting)


def _minutes_tokens(meeting: Meeting) -> int:
    return max(map(estimated_tokens, meeting.references.values()), default=0)


def _power_of_two(at_least: float) -> int:
    return int(2 ** math.ceil(math.log2(at_least)))


def _round_budget(tokens: float, step: int) -> int:
    """Round up to a multiple of `step` or to two significant figures, whichever is coarser."""
    step = max(step, 10 ** (len(str(int(tokens))) - 2))
    return int(math.ceil(tokens / step) * step)
