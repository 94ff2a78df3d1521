"""A section [models.NAME], and the paper's models, which need none."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    StringConstraints,
    ValidationInfo,
    WrapSerializer,
    model_validator,
)

from meetmix_assets.core.hashing import digest, short
from meetmix_assets.study.training import Training
from meetmix_assets.study.values import (
    Address,
    Count,
    FilePath,
    ModelLocation,
    Price,
    Section,
    VariableName,
    beside_the_study_file,
    folder_of_setting,
)

LongMeetings = Annotated[Literal["truncate", "merge"], BeforeValidator(lambda value: str(value).strip().lower())]

_LIST_PRICES = {"gpt-4o-2024-11-20": (2.5, 10.0)}  # In US dollars.

WITHOUT_PROMPTS = "without prompts"
"""The context in which a study is dumped for others to read. A prompt can quote a meeting, and a query a customer."""


def _text_or_file(written: str | Path, info: ValidationInfo) -> str | Path:
    """The spelling alone decides, so that a missing file never turns its name into the message."""
    text = str(written).strip()
    if re.fullmatch(r".+\.(txt|md)", text, re.IGNORECASE):
        return beside_the_study_file(Path(text), info)
    if not text:
        raise ValueError("it is empty. Write the system message, or remove the key.")
    is_one_word = re.fullmatch(r"[!-~]+", text)
    if is_one_word or os.path.isfile(folder_of_setting(info) / text):  # noqa: PTH113
        raise ValueError(f"'{text}' could be the message or a file. Put it in a file that ends in .txt or .md.")
    return text


def _unless_shared(prompt: str | Path, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
    is_hidden = info.context == WITHOUT_PROMPTS and isinstance(prompt, str)
    return f"(a text with the digest {short(digest(prompt))})" if is_hidden else dump(prompt)


NOT_SHARED = WrapSerializer(_unless_shared)
SystemPrompt = Annotated[str | Path, AfterValidator(_text_or_file), NOT_SHARED]


class ModelGeneration(Section):
    """The keys of [generation] that one model can have its own values for."""

    window: Count | None = None
    """Overrides `generation.window` for this model."""
    long_meetings: LongMeetings | None = None
    """Overrides `generation.long_meetings` for this model."""


class Model(Section):
    id: Annotated[ModelLocation, Field(min_length=1)]
    """The model's name on Hugging Face, its folder or, for a server, the name that the server knows it by. The model
    needs a chat template."""
    revision: str | None = None
    """The model's revision on Hugging Face. By default the newest is pinned at first use. For a server, it is a label
    of your own: change it when the server's model changes. Without a label, a new `base_url` outdates the model's
    results."""
    engine: Literal["transformers", "vllm", "openai", "entailment"] = "transformers"
    """What runs the model. An entailment model can only be the judge."""

    like: str | None = None
    """The name of another model under [models], from which this one inherits every key that it does not set. Use it to
    try the same weights with other training settings or another prompt."""
    training: Training | None = None
    """This model's own training settings. Those that it does not state come from [training]."""
    prompt: FilePath | None = None
    """A file with this model's own summary prompt, in place of `prompts.summary`."""
    system_prompt: SystemPrompt | None = None
    """The system message that this model gets whenever it is trained on minutes or asked for them: the text itself, or
    a .txt or .md file."""
    generation: ModelGeneration = ModelGeneration()
    """Settings that override [generation] for this model."""

    gpus: Annotated[int, Field(ge=0, le=64)] = 1
    """The GPUs of one machine to spread the model over. With 0, it stays on the CPU. Changing this key or the next two
    outdates no result."""
    gpu_memory_utilization: Annotated[float, Field(gt=0, le=1)] = 0.9
    """The share of each GPU's memory that vLLM takes."""
    enforce_eager: bool = False
    """With true, vLLM starts sooner and decodes more slowly."""

    base_url: Address | None = None
    """The server's address. By default it is OpenAI's."""
    api_key_env: VariableName | None = None
    """The environment variable that holds the key. By default it is OPENAI_API_KEY, and none for another server."""
    concurrency: Annotated[Count, Field(le=512)] = 8
    """The most simultaneous calls to the server in each step. A rate limit halves it, and answers raise it again."""
    timeout: Annotated[float, Field(gt=0)] = 600
    """The seconds to wait for the server's answer."""
    max_retries: Annotated[int, Field(ge=0, le=100)] = 8
    """How often a call is repeated after a time-out or a server error. A rate limit uses up no retries: it is waited
    out, unless no call is answered for `timeout`."""
    extra_body: dict[str, JsonValue] | None = None
    """Fields to add to each request. If `api_style` is `vllm`, the default turns off thinking and the repetition
    penalty, and is left out for a server that rejects it."""
    api_style: Literal["openai", "vllm"] | None = None
    """Which request parameters the server accepts. By default it is `openai` for OpenAI and Azure, and `vllm` for any
    other server, so set it for a proxy in front of OpenAI or Azure. With `openai`, JSON schemas have no patterns or
    bounds and at most 100 facts, as Azure requires. A change outdates the model's results."""
    reasoning_effort: Annotated[str, StringConstraints(pattern=r"^[a-z]{1,20}$")] | None = None
    """How hard a reasoning model behind an API should think, such as "low". Its calls then have no temperature, so
    decoding is not greedy."""
    reasoning_tokens: Annotated[int, Field(ge=0, le=1_000_000)] = 8192
    """The extra tokens that each call allows for a reasoning model's thinking."""
    price_in: Price | None = None
    """What the API charges for a million tokens that it reads."""
    price_out: Price | None = None
    """What the API charges for a million tokens that it writes."""

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        if self.engine != "openai" and self.base_url:
            raise ValueError('base_url is for a server. Add engine = "openai".')
        if self.engine != "openai" and self.reasoning_effort:
            raise ValueError("reasoning_effort is for a model behind an API. Any other model is told not to think.")
        if (self.price_in is None) != (self.price_out is None):
            raise ValueError("give both price_in and price_out.")
        if self.engine != "openai" and self.price_in is not None:
            raise ValueError("price_in is for a model behind an API. For any other, set gpu_hour under [prices].")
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
    def prices(self) -> tuple[float, float] | None:
        """For a million tokens that are read, and for a million that are written."""
        if self.price_in is not None and self.price_out is not None:
            return self.price_in, self.price_out
        return None if self.base_url else _LIST_PRICES.get(self.id)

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
    def request_style(self) -> str:
        return "openai" if self.takes_openais_parameters else "vllm"

    @property
    def reasoning(self) -> dict[str, JsonValue]:
        """The settings that shape a reasoning model's answers. There are none for any other model."""
        settings = {"reasoning_effort": self.reasoning_effort, "reasoning_tokens": self.reasoning_tokens}
        return dict(settings) if self.reasoning_effort else {}

    @property
    def counts_thinking_apart(self) -> bool:
        """Whether this is a Gemini or a Grok that may think. Their APIs count that only in a call's total."""
        name = self.id.lower()
        never_thinks = re.search(r"gemini-(?:1|2\.0(?!.*thinking))|grok-(?:2|3(?!-mini))|non-reasoning", name)
        return bool(re.search(r"\b(?:gemini|grok)", name)) and not never_thinks and self.reasoning_effort != "none"

    @property
    def request_extras(self) -> dict[str, JsonValue]:
        """The extra fields to send with each request.

        Unless told otherwise, `vllm serve` and llama.cpp let a model think and apply its publisher's repetition
        penalty, so the default for such a server turns both off. Each has its own name for the penalty, and ignores the
        other's.
        """
        if self.extra_body is None and not self.takes_openais_parameters:
            no_penalty = dict.fromkeys(("repetition_penalty", "repeat_penalty"), 1.0)
            return {"chat_template_kwargs": {"enable_thinking": False}, **no_penalty}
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
