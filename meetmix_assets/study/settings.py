"""The sections of a study file. Every default is the paper's."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, JsonValue, StringConstraints, model_validator

from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.executor_kinds import ExecutorKind
from meetmix_assets.study.metrics import CustomMetric, Metric, MetricName
from meetmix_assets.study.values import (
    Address,
    Budget,
    Cap,
    Condition,
    Count,
    Encoding,
    FilePath,
    MeetingName,
    Minutes,
    ModelLocation,
    Name,
    Number,
    Pattern,
    SchemeName,
    Section,
    Seed,
    SignificanceTest,
    SlurmName,
    StudyName,
    VariableName,
)

BUILT_IN_CORPORA = ("ami", "icsi", "elitr", "epm", "mb")
BUDGETED_SCHEMES = ("balanced", "natural")
UNBUDGETED_SCHEMES = ("example", "zero-shot")
VLLM_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
MAX_PILOTS = 200

LongMeetings = Annotated[Literal["truncate", "merge"], BeforeValidator(lambda value: str(value).strip().lower())]


class Corpus(Section):
    path: FilePath | None = None
    test_only: bool = False
    prune: bool = True
    licence: str | None = None
    max_train_meetings: Cap = None
    fit_window: bool | None = None
    exclude: list[MeetingName] = Field(default=[], max_length=100_000)

    columns: dict[Literal["id", "transcript", "summary", "split", "group_id", "subset"], str] = Field(default={})
    encoding: Encoding | None = None
    layout: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    series: Pattern | None = None
    test_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    dev_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    split_seed: Seed = 0

    @model_validator(mode="after")
    def _leaves_some_to_train(self) -> Self:
        if self.test_share + self.dev_share >= 1:
            raise ValueError("test_share and dev_share leave nothing to train on. Lower them, or set test_only.")
        return self


READING_KEYS = ("columns", "encoding", "layout", "series", "test_share", "dev_share", "split_seed")
"""The keys of a corpus section that say how the user's own files are read."""


class SampleSettings(Section):
    max_dev_meetings: Cap = None
    max_test_meetings: Cap = None
    seed: Seed = 42
    screen_on_dev: bool = False
    fit_window: bool = False


class Tokens(Section):
    tokenizer: Annotated[ModelLocation, Field(min_length=1)] = "mistralai/Mistral-7B-Instruct-v0.3"
    revision: str | None = None
    window: Count = 16_384


class Training(Section):
    bnb_4bit_quant_type: Literal["nf4", "fp4"] = "nf4"
    bnb_4bit_use_double_quant: bool = True
    bnb_4bit_compute_dtype: Literal["auto", "bfloat16", "float32"] = "auto"
    r: Count = 32
    lora_alpha: Count = 16
    lora_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    target_modules: list[str] = Field(
        default=["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"], min_length=1
    )
    optim: Literal["paged_adamw_8bit", "adamw_8bit", "adamw_torch"] = "paged_adamw_8bit"
    learning_rate: Annotated[float, Field(gt=0)] = 1e-4
    lr_scheduler_type: Literal["cosine", "linear", "constant", "constant_with_warmup"] = "cosine"
    warmup_ratio: Annotated[float, Field(ge=0, lt=1)] = 0.03
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    max_grad_norm: Annotated[float, Field(gt=0)] = 0.3
    per_device_train_batch_size: Count = 1
    gradient_accumulation_steps: Count = 16
    num_train_epochs: Count = 5
    early_stopping_patience: Count = 2
    loss_mean: Literal["examples", "tokens"] = "examples"
    select_on: Literal["pooled", "macro"] = "pooled"
    gradient_checkpointing: bool = True
    spare_memory: Annotated[Number, Field(ge=0, le=0.9)] = 0.4
    packing: bool = False


class ModelGeneration(Section):
    """The keys of [generation] that one model can have its own values for."""

    window: Count | None = None
    long_meetings: LongMeetings | None = None


class Model(Section):
    id: Annotated[ModelLocation, Field(min_length=1)]
    revision: str | None = None
    engine: Literal["transformers", "vllm", "openai", "entailment"] = "transformers"

    like: str | None = None
    training: Training | None = None
    """The model's whole training recipe: the keys that the file states for it, completed from [training]."""
    prompt: FilePath | None = None
    generation: ModelGeneration = ModelGeneration()

    gpus: Annotated[int, Field(ge=0, le=64)] = 1
    gpu_memory_utilization: Annotated[float, Field(gt=0, le=1)] = 0.9
    enforce_eager: bool = False

    base_url: Address | None = None
    api_key_env: VariableName | None = None
    concurrency: Annotated[Count, Field(le=512)] = 8
    timeout: Annotated[float, Field(gt=0)] = 600
    max_retries: Annotated[int, Field(ge=0, le=100)] = 8
    extra_body: dict[str, JsonValue] | None = None
    api_style: Literal["openai", "vllm"] | None = None
    reasoning_effort: Annotated[str, StringConstraints(pattern=r"^[a-z]{1,20}$")] | None = None
    reasoning_tokens: Annotated[int, Field(ge=0, le=1_000_000)] = 8192

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        if self.engine != "openai" and self.base_url:
            raise ValueError('base_url is for a server. Add engine = "openai".')
        if self.engine != "openai" and self.reasoning_effort:
            raise ValueError("reasoning_effort is for a model behind an API. Any other model is told not to think.")
        if self.engine in ("openai", "entailment") and self.training:
            raise ValueError(f'a model with engine = "{self.engine}" is never trained. Remove training.')
        if self.engine in ("transformers", "entailment") and self.gpus > 1:
            raise ValueError('only vLLM spreads a model over several GPUs. Add engine = "vllm", or remove gpus.')
        return self

    @property
    def key_variable(self) -> str | None:
        """The name of the API key's variable. OpenAI's key goes to another server only if api_key_env says so."""
        return self.api_key_env or (None if self.base_url else "OPENAI_API_KEY")

    @property
    def served_identity(self) -> str:
        """The identity of a model on a server: its name with its revision, or with the address if it has no revision.

        The name alone is not enough, because a server can serve any model under any name.
        """
        return f"{self.id}@{self.revision or self.base_url or 'api'}"

    @property
    def takes_openais_parameters(self) -> bool:
        """OpenAI and Azure reject any parameter that they do not know, unlike `vllm serve` and llama.cpp."""
        if self.api_style or not self.base_url:
            return self.api_style != "vllm"
        return (urlsplit(self.base_url).hostname or "").endswith((".azure.com", ".azure.us", ".openai.com"))

    @property
    def reasoning(self) -> dict[str, JsonValue]:
        """The settings that shape a reasoning model's answers. There are none for any other model."""
        settings = {"reasoning_effort": self.reasoning_effort, "reasoning_tokens": self.reasoning_tokens}
        return dict(settings) if self.reasoning_effort else {}

    @property
    def request_extras(self) -> dict[str, JsonValue]:
        """The extra fields to send with each request.

        Unless told otherwise, `vllm serve` and llama.cpp let a model think and apply its publisher's repetition
        penalty, so the default for such a server turns both off.
        """
        if self.extra_body is None and not self.takes_openais_parameters:
            return {"chat_template_kwargs": {"enable_thinking": False}, "repetition_penalty": 1.0}
        return self.extra_body or {}


PAPER_MODELS = {
    "mistral-7b": Model(id="mistralai/Mistral-7B-Instruct-v0.3", engine="vllm"),
    "llama-3.2-3b": Model(id="meta-llama/Llama-3.2-3B-Instruct", engine="vllm"),
    "llama-3.1-8b": Model(id="meta-llama/Llama-3.1-8B-Instruct", engine="vllm"),
    "qwen3-8b": Model(id="Qwen/Qwen3-8B", engine="vllm"),
    "gemma-4-12b": Model(id="google/gemma-4-12B-it", engine="vllm"),
    "gpt-4o": Model(id="gpt-4o-2024-11-20", engine="openai"),
    "gemma-3-27b": Model(id="google/gemma-3-27b-it", engine="vllm"),
    "qwen2.5-72b": Model(id="Qwen/Qwen2.5-72B-Instruct-AWQ", engine="vllm"),
}


class Prompts(Section):
    summary: FilePath | None = None
    merge: FilePath | None = None
    pruning: FilePath | None = None
    facts: FilePath | None = None
    completeness: FilePath | None = None
    faithfulness: FilePath | None = None
    conciseness: FilePath | None = None


class Pruning(Section):
    method: Literal["llm", "lexicon"] = "llm"
    model: str = "gemma-3-27b"
    chunk_lines: Annotated[int, Field(ge=2, le=1000)] = 60
    max_deleted_share: Annotated[float, Field(gt=0, le=1)] = 0.5


class Generation(Section):
    max_new_tokens: Count = 2048
    precision: Literal["16-bit", "nf4"] = "16-bit"
    batch_size: Count = 16
    batch_tokens: Count = 65_536
    window: Count | None = None
    long_meetings: LongMeetings = "truncate"


class Metrics(Section):
    bertscore_model: ModelLocation = "roberta-large"
    bertscore_layer: Count | None = None
    resamples: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    resample_by: Literal["meeting", "group"] = "group"
    likelihood: bool = False
    significance_test: SignificanceTest = "welch"
    seed: Seed = 42
    custom: dict[MetricName, CustomMetric] = Field(default={}, max_length=50)

    @property
    def custom_metrics(self) -> dict[str, Metric]:
        return {name: Metric(name, name, custom.lower_is_better) for name, custom in self.custom.items()}


class JudgeSettings(Section):
    model: str = "qwen2.5-72b"
    max_new_tokens: Count = 2048
    facts_per_call: Annotated[int, Field(ge=1, le=200)] = 40
    threshold: Annotated[Number, Field(gt=0, lt=1)] = 0.05
    systems: list[str] = Field(
        default=[f"mistral-7b_{scheme}_{size}_pruned_s42" for size in ("2M", "32M") for scheme in BUDGETED_SCHEMES]
    )


class ExecutorSettings(Section):
    kind: ExecutorKind = "local"
    address: Address = "http://127.0.0.1:8265"
    python: str | None = None
    slots: Annotated[Count, Field(le=256)] | None = None

    partition: SlurmName | None = None
    account: SlurmName | None = None
    qos: SlurmName | None = None
    constraint: SlurmName | None = None
    gpu_type: SlurmName | None = None
    time_limit: Minutes = 8 * 60
    cpus: Annotated[Count, Field(le=1024)] = 4
    memory_gb: Annotated[int, Field(ge=0)] = 64
    setup: list[str] = Field(default=[], max_length=100)

    @property
    def is_local(self) -> bool:
        """Whether steps run on this machine. Every other kind of executor sends them to a cluster."""
        return self.kind == "local"


class CustomScheme(Section):
    kind: Literal["temperature", "capped", "weights", "search"]
    alpha: Annotated[Number, Field(ge=0, le=10)] | None = None
    max_repeats: Annotated[Number, Field(gt=0)] | None = None
    weights: dict[str, Annotated[Number, Field(ge=0)]] | None = None
    model: str | None = None
    pilots: Annotated[Count, Field(le=MAX_PILOTS)] | None = None
    pilot_budget: Budget | None = None

    @property
    def parameters(self) -> dict[str, JsonValue]:
        return self.model_dump(exclude={"kind"}, exclude_none=True)

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        needed = {"temperature": "alpha", "capped": "max_repeats", "weights": "weights"}.get(self.kind)
        if needed and list(self.parameters) != [needed]:
            raise ValueError(f"a scheme of the kind '{self.kind}' takes the key {needed}, and no other.")
        if self.kind == "search" and self.alpha is not None:
            raise ValueError("a search takes the keys model, pilots, pilot_budget, weights and max_repeats, not alpha.")
        if self.weights is not None and not any(self.weights.values()):
            raise ValueError("at least one domain needs a weight above zero.")
        return self


class Grid(Section):
    models: list[str] = Field(min_length=1)
    schemes: list[SchemeName] = Field(min_length=1)
    budgets: list[Budget] = Field(default=[])
    conditions: list[Condition] = Field(default=["pruned"], min_length=1)
    seeds: list[Seed] = Field(default=[42], min_length=1)

    @model_validator(mode="after")
    def _budgets_are_given(self) -> Self:
        if not self.budgets and (needy := [scheme for scheme in self.schemes if scheme not in UNBUDGETED_SCHEMES]):
            raise ValueError(f"the scheme '{needy[0]}' needs budgets. Add, say, budgets = [\"2M\"].")
        return self


class External(Section):
    path: FilePath
    columns: dict[Literal["id", "domain", "minutes"], str] = Field(default={})
    encoding: Encoding | None = None
    model: Name | None = None
    scheme: Name | None = None
    budget: Budget | None = None
    condition: Condition | None = None
    seed: Seed | None = None


def model_prompt_name(model: str) -> str:
    return f"summary for {model}"


class Study(Section):
    name: StudyName
    extends: str | None = None
    notice: str = ""
    baseline: Annotated[str, StringConstraints(strip_whitespace=True)] | None = None
    corpora: dict[Name, Corpus] = Field(default={})
    sample: SampleSettings = SampleSettings()
    tokens: Tokens = Tokens()
    models: dict[Name, Model] = PAPER_MODELS
    prompts: Prompts = Prompts()
    pruning: Pruning = Pruning()
    training: Training = Training()
    generation: Generation = Generation()
    metrics: Metrics = Metrics()
    judge: JudgeSettings = JudgeSettings()
    decision: DecisionSettings = DecisionSettings()
    executor: ExecutorSettings = ExecutorSettings()
    schemes: dict[Name, CustomScheme] = Field(default={})
    grid: list[Grid] = Field(default=[])
    external: dict[Name, External] = Field(default={})

    def training_of(self, model: str) -> Training:
        return self.models[model].training or self.training

    def generation_window(self, model: str) -> int:
        """The most tokens in a prompt from which the model writes minutes. By default it is the training window."""
        return self.models[model].generation.window or self.generation.window or self.tokens.window

    def generation_window_key(self, model: str) -> str:
        """The key that sets `generation_window`, for messages."""
        if self.models[model].generation.window:
            return f"models.{model}.generation.window"
        return "generation.window" if self.generation.window else "tokens.window"

    def merges_long_meetings(self, model: str) -> bool:
        return (self.models[model].generation.long_meetings or self.generation.long_meetings) == "merge"

    @property
    def prompt_files(self) -> dict[str, tuple[str, Path | None]]:
        """Each prompt by name: which of the bundled prompts it is, and the user's file that replaces that, if any."""
        of_models = {model_prompt_name(name): ("summary", m.prompt) for name, m in self.models.items() if m.prompt}
        return {name: (name, file) for name, file in self.prompts} | of_models

    @property
    def domains(self) -> list[str]:
        return list(self.corpora)

    def keeps_only_fitting(self, domain: str) -> bool:
        """Whether the domain uses only the meetings that fit the window whole."""
        stated = self.corpora[domain].fit_window
        return self.sample.fit_window if stated is None else stated

    @property
    def judges_by_entailment(self) -> bool:
        return self.models[self.judge.model].engine == "entailment"

    @property
    def judge_label(self) -> str:
        """The name shown with judge scores, so that nobody mistakes an entailment model for the paper's judge."""
        return "entailment judge" if self.judges_by_entailment else "judge"

    @property
    def training_domains(self) -> list[str]:
        """The domains that are not test_only. They are sorted, so that reordering the study file changes no result."""
        return sorted(domain for domain, corpus in self.corpora.items() if not corpus.test_only)
