"""Loads and validates a study from a preset's name or a study file."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError, problems_in, suggest
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.study.frozen import model_name_of, model_of
from meetmix_assets.study.models import PAPER_MODELS
from meetmix_assets.study.problems import conflicts_in, describe
from meetmix_assets.study.recipes import with_whole_recipes
from meetmix_assets.study.service import LIVE, Version, with_version_in_service
from meetmix_assets.study.settings import Study

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}

MAX_STUDY_FILE_MB = 1
_NOT_INHERITED = ("name", "notice", "corpora", "grid", "external", "frozen")


def locate_study(name_or_file: str | Path) -> str:
    """Return the preset's name or the study file's absolute path, so that another process finds the same study."""
    written = str(name_or_file)
    if written in PRESETS:
        return written
    for path in (Path(written).expanduser(), Path(f"{written}.toml").expanduser()):
        if path.is_file():
            return str(path.absolute())
    raise MeetMixError(f"The study '{written}' is neither a file nor a preset. {_hint(written)}")


def load_study(name_or_file: str | Path, in_service: Version | None = None) -> Study:
    """`in_service` is the current version under [service], if there is one."""
    origin = locate_study(name_or_file)
    path = PRESETS.get(origin, Path(origin))
    file_settings = _read(path)
    settings = _merged(_inherited(file_settings, path), file_settings)
    settings.setdefault("name", path.stem)
    try:
        settings = with_version_in_service(with_whole_recipes(settings), in_service)
    except ValueError as error:
        raise problems_in(path, [str(error)]) from None
    context = {"folder": BUNDLED if origin in PRESETS else path.parent}
    try:
        study = Study.model_validate(settings, context=context)
        if study.frozen:
            models = settings["models"] | _frozen_models(study, path, in_service.stand_in if in_service else None)
            study = Study.model_validate(settings | {"models": models}, context=context)
    except ValidationError as error:
        raise problems_in(path, describe(error)) from None
    if conflicts := list(conflicts_in(study, "systems" in file_settings.get("judge", {}))):
        raise problems_in(path, conflicts)
    return study


def _hint(name: str) -> str:
    if name in ("demo-1", "demo-2"):  # Taking `demo` for one of these would outdate its results.
        return "That preset was removed. The changelog gives its settings, and says how to open its results."
    return suggest(name, PRESETS)


def _frozen_models(study: Study, path: Path, stand_in: str | None) -> dict[str, Any]:
    models = {}
    for name, frozen in study.frozen.items():
        try:
            if model_name_of(name) in study.models:
                raise MeetMixError(f"it needs the name {model_name_of(name)}, so rename that model.")
            is_absent = stand_in and name == LIVE
            models[model_name_of(name)] = _as_exported(study, str(stand_in)) if is_absent else model_of(frozen)
        except MeetMixError as error:
            raise problems_in(path, [f"frozen.{name}: {error}"]) from None
    return models


def _as_exported(study: Study, model: str) -> dict[str, Any]:
    """With these settings, the stored scores of a version are still found. If they have changed since, none is."""
    exported = {"id", "revision", "engine", "prompt", "system_prompt", "generation"}
    return study.models[model].model_dump(include=exported) if model in study.models else {"id": model}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_STUDY_FILE_MB))
    except (ValueError, RecursionError) as error:
        raise MeetMixError(f"{path} is not valid TOML: {error}.") from None


def _inherited(file_settings: dict[str, Any], path: Path) -> dict[str, Any]:
    defaults = {"models": {name: model.model_dump(exclude_unset=True) for name, model in PAPER_MODELS.items()}}
    if "extends" not in file_settings:
        return defaults
    if (preset := str(file_settings["extends"]).lower()) not in PRESETS:
        raise MeetMixError(f"{path}: extends: unknown preset '{file_settings['extends']}'. {_hint(preset)}")
    written = _read(PRESETS[preset])
    settings = {key: value for key, value in written.items() if key not in _NOT_INHERITED}
    # A preset's prompts are bundled with it, and are not beside the file that extends it.
    settings["prompts"] = {name: str(BUNDLED / path) for name, path in settings.get("prompts", {}).items()}
    if isinstance(judge := file_settings.get("judge"), dict) and "model" in judge:
        settings.get("judge", {}).pop("even_if_unreliable", None)  # The preset says that of its own judge.
    return _merged(defaults, settings)


def _merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }
