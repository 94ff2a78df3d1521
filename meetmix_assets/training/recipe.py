"""The settings and examples that a training run takes, and the losses that it reports."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

BYTES_PER_LOGIT = 12
"""A logit in 16 bits and in 32, its log-probability, and their gradients."""
MOST_LOGITS = 2**26
"""The most logits that the loss holds at once."""
MOST_SPARE_BYTES_ON_A_CPU = 4e9
"""A container or a batch job may be allowed far less memory than its machine has free."""


@dataclass(frozen=True)
class TrainingSettings:
    """The values of the study file's [training] section. The defaults are defined there and not here."""

    bnb_4bit_quant_type: str
    bnb_4bit_use_double_quant: bool
    bnb_4bit_compute_dtype: str
    r: int
    lora_alpha: int
    lora_dropout: float
    target_modules: Sequence[str]
    optim: str
    learning_rate: float
    lr_scheduler_type: str
    warmup_ratio: float
    weight_decay: float
    max_grad_norm: float
    per_device_train_batch_size: int
    gradient_accumulation_steps: int
    num_train_epochs: int
    early_stopping_patience: int
    loss_mean: str
    select_on: str
    gradient_checkpointing: bool
    spare_memory: float = 0.0
    packing: bool = False

    @property
    def examples_per_step(self) -> int:
        return self.per_device_train_batch_size * self.gradient_accumulation_steps

    def weight_of(self, example: "Example") -> int:
        """Return the weight of the example's mean token loss in a mean over several examples."""
        return len(example.reply_ids) if self.loss_mean == "tokens" else 1


@dataclass(frozen=True)
class Example:
    domain: str
    prompt_ids: Sequence[int]
    reply_ids: Sequence[int]

    @property
    def tokens(self) -> int:
        return len(self.prompt_ids) + len(self.reply_ids)


@dataclass(frozen=True)
class Losses:
    pooled: float
    by_domain: dict[str, float]

    @property
    def macro(self) -> float:
        return fmean(self.by_domain.values())

    @classmethod
    def of(cls, examples: Iterable[Example], losses: Iterable[float], recipe: TrainingSettings) -> "Losses":
        sums: dict[str, float] = defaultdict(float)
        weights: dict[str, int] = defaultdict(int)
        for example, loss in zip(examples, losses, strict=True):
            sums[example.domain] += loss * recipe.weight_of(example)
            weights[example.domain] += recipe.weight_of(example)
        by_domain = {domain: sums[domain] / weights[domain] for domain in sorted(sums)}
        return cls(sum(sums.values()) / sum(weights.values()), by_domain)


@dataclass(frozen=True)
class Epoch:
    number: int
    train: Losses
    dev: Losses


@dataclass(frozen=True)
class History:
    """The dev loss before training, and the finished epochs. Early stopping depends only on these."""

    initial_dev: Losses
    epochs: tuple[Epoch, ...] = ()

    def best(self, recipe: TrainingSettings) -> Epoch:
        macro = recipe.select_on == "macro"
        return min(self.epochs, key=lambda epoch: epoch.dev.macro if macro else epoch.dev.pooled)

    def is_finished(self, recipe: TrainingSettings) -> bool:
        if not self.epochs:
            return False
        out_of_patience = len(self.epochs) - self.best(recipe).number >= recipe.early_stopping_patience
        return out_of_patience or len(self.epochs) >= recipe.num_train_epochs
