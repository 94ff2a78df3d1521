"""The value types of a study file, and the base class of its sections."""

import codecs
import math
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_validator,
    model_validator,
)

from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.core.object_storage import checked_address
from meetmix_assets.core.paths import local_path
from meetmix_assets.study.budget import ALL, parse_budget

RESERVED_NAMES = ("macro", "micro", "external")
MAX_NAME_LENGTH = 64
_COUNTRIES_ONLY = ("jp", "cn", "cz", "dk", "gr", "ua", "gb", "us")


class Inherited(str):
    """A value from a file that the study extends. If it is a path, it starts at that file's folder."""

    folder: Path

    @classmethod
    def written_in(cls, folder: Path, text: str) -> Self:
        inherited = cls(text)
        inherited.folder = folder
        return inherited


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="wrap")
    @classmethod
    def _remember_what_is_written(
        cls, written: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """The validators of paths get plain values, so `folder_of_setting` looks here for the `Inherited` ones."""
        if info.context is None or not isinstance(written, dict):
            return validate(written)
        outer, info.context["section"] = info.context.get("section", {}), written
        try:
            return validate(written)
        finally:
            info.context["section"] = outer

    @field_validator("*", mode="before")
    @classmethod
    def _check_choices(cls, value: Any, info: ValidationInfo) -> Any:
        """Accept a choice in any letter case, and suggest the nearest choice for a wrong one."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        if get_origin(annotation) is list:
            values = value if isinstance(value, list) else [value]
            return [_choose(item, get_args(annotation)[0]) for item in values]
        return _choose(value, annotation)


def _choose(value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is not Literal:
        return value
    choices = {str(choice).lower(): choice for choice in get_args(annotation)}
    if (written := str(value).strip().lower()) not in choices:
        raise ValueError(f"'{value}' is unknown. {suggest(written, choices)}")
    return choices[written]


def _check_name(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError(f"the name '{name}' is reserved. Choose another.")
    if "..." in name and name.strip("."):
        raise ValueError(
            f"the name '{name}' has three dots in a row, which Dagster does not allow in a partition's key."
        )
    if not re.fullmatch(r"[a-z0-9.-]+", name) or not name.strip(".") or len(name) > MAX_NAME_LENGTH:
        nearest = re.sub(r"[^a-z0-9.]+", "-", name.lower())[:MAX_NAME_LENGTH].strip("-.")
        raise ValueError(
            f"the name '{name}' must be 1 to {MAX_NAME_LENGTH} lower-case letters, digits, '.' and '-'."
            + (f" Did you mean '{nearest}'?" if nearest else "")
        )
    return name


def _check_study_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name) if any(map(unicodedata.combining, name)) else name
    # `\w` does not match combining accents and vowel signs, so they are removed before the check.
    letters = "".join(character for character in name if not unicodedata.category(character).startswith("M"))
    if not re.fullmatch(r"\w[\w .-]*", letters) or len(name) > MAX_NAME_LENGTH:
        raise ValueError(
            f"'{name}' cannot name the study's folder. Use 1 to {MAX_NAME_LENGTH} letters, digits, spaces, '.', '_' "
            "and '-', starting with a letter or digit."
        )
    return name


def folder_of_setting(info: ValidationInfo) -> Path:
    """Return the folder of the study file that states the setting which is being validated."""
    context = info.context or {}
    written = context.get("section", {}).get(info.field_name)
    written = written[0] if isinstance(written, list) else written  # A list is inherited whole.
    return written.folder if isinstance(written, Inherited) else Path(context.get("folder", "."))


def beside_the_study_file(path: Path, info: ValidationInfo) -> Path:
    try:
        return (folder_of_setting(info) / local_path(path)).absolute()
    except MeetMixError as error:
        raise ValueError(str(error)) from None


def _locate_corpus(written: str | Path, info: ValidationInfo) -> str | Path:
    """Return an s3:// address as text, and anything else as an absolute path."""
    if not str(written).lower().startswith("s3://"):
        return beside_the_study_file(Path(written), info)
    try:
        return checked_address(f"s3{str(written).strip()[2:]}")
    except MeetMixError as error:
        raise ValueError(str(error)) from None


def _parse_grid_budget(written: object) -> int | str:
    return ALL if str(written).strip().lower() == ALL else parse_budget(written)


def _locate_model(name: str, info: ValidationInfo) -> str:
    """Return a hub name unchanged, or the absolute path of a model folder."""
    if "://" in name:  # A server's name for a model can look like an address. Loading any other will fail.
        return name
    folder = beside_the_study_file(Path(name), info)
    return str(folder) if name and (name.startswith((".", "~", "/")) or folder.is_dir()) else name


def _check_address(address: str) -> str:
    parts = urlsplit(address.strip())
    if "@" in address or parts.query:  # The message leaves out the address, which may hold a password.
        raise ValueError("an address cannot hold a password or a query. Keys come from the environment.")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"'{address}' must start with http:// or https://, as in http://127.0.0.1:8000.")
    return parts.geturl().rstrip("/")


def _check_object_address(address: str) -> str:
    try:
        return checked_address(address)
    except MeetMixError as error:
        raise ValueError(str(error)) from None


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):  # The message leaves out the value, which may be the key itself.
        raise ValueError("give the name of an environment variable, in capitals, and not the key.")
    return name


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name.strip())
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not a text encoding. Examples: utf-8, windows-1251, iso-8859-2.") from None
    return codecs.lookup(name.strip()).name


def _check_language(written: str) -> str:
    """A region or script, as in pt-BR, changes nothing here."""
    found = re.fullmatch(r"([a-z]{2})(?:[-_]\w{2,8})*", written.strip().lower())
    if not found or found[1] in _COUNTRIES_ONLY:
        raise ValueError(f"'{written}' is not a language's code of two letters, such as en, de or ja.")
    return found[1]


def _check_pattern(pattern: str) -> str:
    try:
        return re.compile(pattern).pattern
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}.") from None


def _check_speaker_pattern(pattern: str) -> str:
    if "speaker" not in re.compile(pattern).groupindex:
        raise ValueError(f"'{pattern}' has no group named speaker, as in '^(?P<speaker>[A-Z]+) > '.")
    return pattern


def _check_slurm_name(name: str) -> str:
    name = name.strip()
    if not re.fullmatch(r"[\w.,&|*+@/\[\]()-]{1,200}", name):
        raise ValueError(f"{name!r} is not a name that Slurm takes.")
    return name


def _parse_minutes(written: Any) -> Any:
    """Read a time limit as Slurm spells it, except for `12:00`, which Slurm takes for minutes and people for hours."""
    if type(written) is int:
        return written
    text = str(written).strip().lower()
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(d|days?|h|hours?|m|min|minutes?|)", text):
        return math.ceil(float(found[1]) * {"d": 24 * 60, "h": 60}.get(found[2][:1], 1))
    if found := re.fullmatch(
        r"(\d+)-(\d+)(?::(\d\d)(?::(\d\d))?)?", text if "-" in text or text.count(":") < 2 else f"0-{text}"
    ):
        days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
        return (days * 24 + hours) * 60 + minutes + bool(seconds)
    raise ValueError(f'\'{written}\' is not clear. Write a time such as "12:00:00", "2-00:00:00", "12h" or "90m".')


def _not_true_or_false(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"a number is needed, not {str(value).lower()}.")
    return value


def _all_is_no_cap(value: Any) -> Any:
    return None if value == "all" else value


Name = Annotated[str, AfterValidator(_check_name)]
StudyName = Annotated[str, AfterValidator(_check_study_name)]
Address = Annotated[str, AfterValidator(_check_address)]
ObjectAddress = Annotated[str, AfterValidator(_check_object_address)]
VariableName = Annotated[str, AfterValidator(_check_variable_name)]
SlurmName = Annotated[str, AfterValidator(_check_slurm_name)]
Minutes = Annotated[int, Field(ge=1), BeforeValidator(_parse_minutes)]
Budget = Annotated[int, BeforeValidator(parse_budget)]
GridBudget = Annotated[int | Literal["all"], BeforeValidator(_parse_grid_budget)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_not_true_or_false)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_true_or_false)]
Number = Annotated[float, BeforeValidator(_not_true_or_false)]
Price = Annotated[Number, Field(ge=0)]
MeetingName = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
"""A meeting's id or file. An id that is a number may be written without quotes."""
Pattern = Annotated[str, AfterValidator(_check_pattern)]
SpeakerPattern = Annotated[Pattern, AfterValidator(_check_speaker_pattern)]
Language = Annotated[str, AfterValidator(_check_language)]
Encoding = Annotated[str, AfterValidator(_check_encoding)]
Cap = Annotated[Count | None, BeforeValidator(_all_is_no_cap)]
FilePath = Annotated[Path, AfterValidator(beside_the_study_file)]
CorpusLocation = Annotated[str | Path, AfterValidator(_locate_corpus)]
ModelLocation = Annotated[str, AfterValidator(_locate_model)]
SignificanceTest = Literal["welch", "paired"]
Condition = Literal["pruned", "unpruned"]
Scheme = Literal["balanced", "natural", "example", "zero-shot"]
SchemeName = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
"""A `Scheme`, or a name under [schemes]."""
