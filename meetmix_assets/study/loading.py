"""Loads and validates a study from a preset's name or a study file."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from meetmix_assets.core.errors import MeetMixError, problems_in, some_of
from meetmix_assets.study.extending import (
    PRESETS,
    StudyFile,
    merged,
    merged_settings,
    parents_of,
    read_chain,
    suggest_preset,
)
from meetmix_assets.study.frozen import model_name_of, model_of
from meetmix_assets.study.like_models import with_whole_models
from meetmix_assets.study.models import PAPER_MODELS
from meetmix_assets.study.problems import conflicts_in, describe
from meetmix_assets.study.service import LIVE, Version, with_version_in_service
from meetmix_assets.study.settings import Study
from meetmix_assets.study.values import Inherited


def locate_study(name_or_file: str | Path) -> str:
    """Return the preset's name or the study file's absolute path, so that another process finds the same study."""
    written = str(name_or_file)
    if written in PRESETS:
        return written
    for path in (Path(written).expanduser(), Path(f"{written}.toml").expanduser()):
        if path.is_file():
            return str(path.absolute())
    raise MeetMixError(f"The study '{written}' is neither a file nor a preset. {suggest_preset(written)}")


def load_study(name_or_file: str | Path, in_service: Version | None = None) -> Study:
    """`in_service` is the current version under [service], if there is one."""
    chain = read_chain(locate_study(name_or_file))
    file, parents = chain[0], parents_of(chain)
    defaults = {"models": {name: model.model_dump(exclude_unset=True) for name, model in PAPER_MODELS.items()}}
    try:
        settings = merged(defaults, merged_settings(chain))
        study = _validated(settings, file, in_service)
    except RecursionError:
        raise MeetMixError(f"{file.path}: its tables or lists are nested too deeply.") from None
    except MeetMixError as error:
        if files := [parent.origin for parent in parents if parent.origin not in PRESETS]:
            raise MeetMixError(
                f"{error}\nThe file takes settings from {', '.join(files)}, so look there too."
            ) from None
        raise
    queries = {domain: corpus.get("query") for domain, corpus in settings["corpora"].items()}
    query_folders = {domain: query.folder for domain, query in queries.items() if isinstance(query, Inherited)}
    return study.with_recorded(parents=parents, query_folders=query_folders)


def what_is_not_inherited(study: Study) -> str | None:
    """Return advice for a study that has nothing to score because a preset's grids did not come with its settings."""
    preset = next((parent for parent in study.recorded.parents if parent.left_out), None)
    if not preset or study.grid or study.external or study.frozen:
        return None
    return (
        f"The study has no [[grid]], so nothing is trained or scored, and it has only the corpora "
        f'{some_of(study.domains)}. extends = "{preset.origin}" takes that preset\'s settings, but not its corpora or '
        f"grids. To take those too, add inherit = {json.dumps(preset.left_out)} on the next line."
    )


def _validated(settings: dict[str, Any], file: StudyFile, in_service: Version | None) -> Study:
    path, context = file.path, {"folder": file.folder}
    try:
        settings = with_version_in_service(with_whole_models(settings), in_service)
    except ValueError as error:
        raise problems_in(path, [str(error)]) from None
    try:
        study = Study.model_validate(settings, context=context)
        if study.frozen:
            models = settings["models"] | _frozen_models(study, path, in_service.stand_in if in_service else None)
            study = Study.model_validate(settings | {"models": models}, context=context)
    except ValidationError as error:
        raise problems_in(path, describe(error)) from None
    if conflicts := list(conflicts_in(study, "systems" in file.written.get("judge", {}))):
        raise problems_in(path, conflicts)
    return study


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
