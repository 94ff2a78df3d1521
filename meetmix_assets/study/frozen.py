"""A section [frozen.NAME]: a model in service, which is scored beside the study's own and never trained again."""

from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.study.models import LongMeetings, SystemPrompt
from meetmix_assets.study.values import FilePath, ModelLocation, Section

Record = TypeVar("Record", bound=BaseModel)

RECORD_FILE, PROMPT_FILE, ADAPTER_CONFIG = "meetmix.json", "prompt.txt", "adapter_config.json"
SYSTEM_PROMPT_FILE = "system_prompt.txt"
_MAX_RECORD_MB = 1000
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def _check_sketch(sketch: str) -> str:
    if len(b64decode(sketch, validate=True)) % 4:
        raise ValueError("a sketch is cut off")
    return sketch


Sketch = Annotated[str, AfterValidator(_check_sketch)]


class Frozen(Section):
    path: FilePath
    """A folder from `meetmix export`, any PEFT folder, or a whole model's folder."""
    base: ModelLocation | None = None
    """The base model, if it is no longer where the folder says."""
    prompt: FilePath | None = None
    """Its summary prompt. By default it is the folder's prompt.txt, or else the study's."""
    system_prompt: SystemPrompt | None = None
    """The system message that it is served with: the text itself, or a .txt or .md file. By default it is the folder's
    system_prompt.txt, if there is one."""
    engine: Literal["transformers", "vllm"] | None = None
    """By default, the engine that an export was scored with, or else transformers, which loads every adapter."""

    @property
    def adapter(self) -> Path | None:
        """None for an export that was merged into a whole model."""
        return self.path if (self.path / ADAPTER_CONFIG).exists() else None


class ExportRecord(BaseModel):
    """`meetmix.json`, in which an export says how it was scored and what it learnt from."""

    engine: Literal["transformers", "vllm"] = "transformers"
    window: int | None = None
    long_meetings: LongMeetings | None = None
    learnt_from: list[str] | None = None
    """A digest of each training and dev transcript. None if they are not known."""
    study: str | None = None
    """The name of the study that trained it."""
    texts_learnt: list[str] | None = None
    """A digest of each training transcript and of its minutes, by which `clean` sees that one has left that study."""
    sketches: list[Sketch] | None = None
    """A sketch of each training and dev transcript, by which it is known after an edit. Early exports have none."""
    base_weights: str | None = None
    """The digest of the base model's weights, if that is a folder. A model on the hub is named with its commit."""


class _AdapterConfig(BaseModel):
    base_model_name_or_path: str | None = None
    revision: str | None = None


def model_name_of(frozen: str) -> str:
    """Each frozen system is given a model of its own under [models], which holds its base, prompt and window."""
    return f"frozen-{frozen}"


def adapter_of_model(systems: Mapping[str, Frozen], model: str) -> Path | None:
    """Return the PEFT folder, if `model` is that of a frozen system which has one."""
    return next((frozen.adapter for name, frozen in systems.items() if model_name_of(name) == model), None)


def export_record(folder: Path) -> ExportRecord:
    return _read(ExportRecord, folder / RECORD_FILE) if (folder / RECORD_FILE).exists() else ExportRecord()


def model_of(frozen: Frozen) -> dict[str, Any]:
    folder, record = frozen.path, export_record(frozen.path)
    if frozen.adapter:
        if not any((folder / name).exists() for name in _ADAPTER_WEIGHTS):
            raise MeetMixError(f"{folder} has no {_ADAPTER_WEIGHTS[0]}. Save the adapter there with save_pretrained.")
        config = _read(_AdapterConfig, folder / ADAPTER_CONFIG)
        if not (frozen.base or config.base_model_name_or_path):
            raise MeetMixError(f"{folder / ADAPTER_CONFIG} names no base model. Name it with the key base.")
        weights = (
            {"id": frozen.base} if frozen.base else {"id": config.base_model_name_or_path, "revision": config.revision}
        )
    elif (folder / "config.json").exists():
        weights = {"id": str(folder)}
    elif inner := sorted(config.parent.name for config in folder.glob(f"*/{ADAPTER_CONFIG}")):
        raise MeetMixError(f"{folder} holds no adapter itself. Name one of its folders: {some_of(inner)}.")
    else:
        lack = f"has no {ADAPTER_CONFIG}" if folder.is_dir() else "is not a folder"
        raise MeetMixError(f"{folder} {lack}. Name a folder from `meetmix export`, a PEFT folder or a whole model.")
    prompts = {
        "prompt": frozen.prompt or _if_present(folder / PROMPT_FILE),
        "system_prompt": frozen.system_prompt or _if_present(folder / SYSTEM_PROMPT_FILE),
    }
    generation = record.model_dump(include={"window", "long_meetings"}, exclude_none=True)
    return weights | prompts | {"engine": frozen.engine or record.engine, "generation": generation}


def _if_present(file: Path) -> Path | None:
    return file if file.exists() else None


def _read(kind: type[Record], file: Path) -> Record:
    try:
        return kind.model_validate_json(read_text(file, _MAX_RECORD_MB))
    except ValidationError as error:
        raise MeetMixError(f"{file} is damaged: {error.errors()[0]['msg']}.") from None
