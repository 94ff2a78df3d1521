"""Reads a study file together with the files or the preset that it extends, and merges their settings."""

import os
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError, problems_in, suggest
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.core.paths import local_path
from meetmix_assets.study.problems import describe
from meetmix_assets.study.service import LIVE_SYSTEM
from meetmix_assets.study.settings import Extension, InheritedSection, Parent
from meetmix_assets.study.values import Inherited, StudyName

Table = dict[str, Any]

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}

MAX_STUDY_FILE_MB = 1
MAX_PARENTS = 20

# When a file changes one of these settings, the inherited keys beside it no longer apply.
_DEPENDENT_KEYS = {
    "corpora.*.path": ("query",),
    "corpora.*.query": ("path",),
    "models.*.id": ("revision",),
    "models.*.base_url": ("api_key_env", "revision"),
    "tokens.tokenizer": ("revision",),
    "metrics.bertscore_model": ("bertscore_layer",),
    "judge.model": ("even_if_unreliable", "threshold"),
    # Weights are relative to each other, so they are replaced together.
    "decision.weights": ("weights",),
    "schemes.*.weights": ("weights",),
}


@dataclass(frozen=True)
class StudyFile:
    origin: str
    """The preset's name, or the file's absolute path."""
    written: Table

    @property
    def is_preset(self) -> bool:
        return self.origin in PRESETS

    @property
    def path(self) -> Path:
        return PRESETS.get(self.origin, Path(self.origin))

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return BUNDLED if self.is_preset else self.path.parent

    @property
    def name(self) -> Any:
        return self.written.get("name", self.path.stem)

    @property
    def extension(self) -> Extension:
        try:
            return Extension.model_validate({k: v for k, v in self.written.items() if k in Extension.model_fields})
        except ValidationError as error:
            raise problems_in(self.path, describe(error)) from None

    def sections_taken_from(self, parent: "StudyFile") -> Sequence[str]:
        by_default = () if parent.is_preset else get_args(InheritedSection)
        return self.extension.inherit if "inherit" in self.written else by_default


def read_chain(origin: str) -> list[StudyFile]:
    """Return the study file, then the one that it extends, and so on."""
    chain = [_read(origin)]
    while (extends := chain[-1].extension.extends) is not None:
        parent = _read(_locate(extends, chain[-1].path))
        if not parent.is_preset and any(parent.path.samefile(file.path) for file in chain):
            cycle = " -> ".join(file.origin for file in (*chain, parent))
            raise MeetMixError(f"{chain[-1].path}: extends: these files extend each other in a cycle: {cycle}.")
        if len(chain) > MAX_PARENTS:
            raise MeetMixError(f"{chain[0].path}: extends: the chain is over the limit of {MAX_PARENTS} files.")
        chain.append(parent)
    _require_its_own_folder(chain)
    return chain


def merged_settings(chain: Sequence[StudyFile]) -> Table:
    """Return the settings of the chain's first file, with all that it inherits."""
    file, *parents = chain
    inherited = _handed_down(merged_settings(parents), parents[0], file) if parents else {}
    return merged(_without_what_is_replaced(inherited, file.written), file.written) | {"name": file.name}


def parents_of(chain: Sequence[StudyFile]) -> list[Parent]:
    parents = []
    for child, parent in pairwise(chain):
        taken = child.sections_taken_from(parent)
        left_out = [key for key in get_args(InheritedSection) if key in parent.written and key not in taken]
        # A preset that lends only its settings has no results that could match.
        name = _folder_name(parent) if "corpora" in taken or not parent.is_preset else None
        parents.append(Parent(origin=parent.origin, name=name, left_out=[] if "inherit" in child.written else left_out))
    return parents


def merged(base: Table, overrides: Table) -> Table:
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }


def suggest_preset(name: str) -> str:
    if name in ("demo-1", "demo-2"):  # Taking `demo` for one of these would outdate its results.
        return "That preset was removed. The changelog gives its settings, and says how to open its results."
    return suggest(name, PRESETS)


def _read(origin: str) -> StudyFile:
    path = PRESETS.get(origin, Path(origin))
    try:
        return StudyFile(origin, tomllib.loads(read_text(path, MAX_STUDY_FILE_MB)))
    except (ValueError, RecursionError) as error:
        raise MeetMixError(f"{path} is not valid TOML: {error}.") from None


def _locate(extends: str, child: Path) -> str:
    if extends.lower() in PRESETS:
        return extends.lower()
    try:
        path = child.parent / local_path(extends)
    except MeetMixError as error:
        raise MeetMixError(f"{child}: extends: {error}") from None
    for file in (str(path), f"{path}.toml"):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            # Its paths are then spelt as when it is opened itself. After a symlink, `..` leads somewhere else.
            tidy = os.path.normpath(file)
            return tidy if Path(tidy).parent.resolve() == Path(file).parent.resolve() else file
    is_a_path = "/" in extends or extends.lower().endswith(".toml")
    advice = "It is looked for relative to the file that names it." if is_a_path else suggest_preset(extends.lower())
    raise MeetMixError(f"{child}: extends: '{extends}' is not a preset, and there is no file {path}. {advice}")


def _folder_name(file: StudyFile) -> str | None:
    """A file that is only ever extended need not have a name that a folder can have."""
    try:
        return TypeAdapter(StudyName).validate_python(file.name)
    except ValidationError:
        return None


def _have_one_name(file: StudyFile, other: StudyFile) -> bool:
    """Letter case does not count, because some file systems ignore it."""
    return len({unicodedata.normalize("NFC", str(each.name)).casefold() for each in (file, other)}) == 1


def _require_its_own_folder(chain: Sequence[StudyFile]) -> None:
    file, *parents = chain
    for parent in () if "name" in file.written else parents:
        if not parent.is_preset and _have_one_name(file, parent):
            raise MeetMixError(
                f"{file.path}: name: by default it is '{file.name}', as is that of {parent.path}, which it extends. "
                f'Both would use one folder, and replace each other\'s report. Add, say, name = "{file.name}-2".'
            )


def _handed_down(settings: Table, parent: StudyFile, child: StudyFile) -> Table:
    taken = child.sections_taken_from(parent)
    kept_back = {*Extension.model_fields, *(key for key in get_args(InheritedSection) if key not in taken)}
    if "corpora" not in taken:
        kept_back.add("notice")
    # Another study must not promote its adapters into its parent's service.
    if "service" in settings and not _have_one_name(child, parent):
        is_live = str(settings.get("baseline")).strip().lower() == LIVE_SYSTEM
        kept_back |= {"service", "baseline"} if is_live else {"service"}
    return {key: _marked(value, parent.folder) for key, value in settings.items() if key not in kept_back}


def _marked(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item, folder) for item in value]
    return Inherited.written_in(folder, value) if type(value) is str else value


def _without_what_is_replaced(inherited: Table, written: Table, place: tuple[str, ...] = ()) -> Table:
    """Drop the inherited keys that would be wrong beside the written ones, such as another model's revision."""
    changed = {key for key, value in written.items() if inherited.get(key) != value}
    is_of_another_kind = "kind" in changed or changed & ({"function", "prompt"} - inherited.keys())
    if place[:-1] in (("schemes",), ("metrics", "custom")) and is_of_another_kind:
        return {}
    section = f"{place[0]}.*" if len(place) == 2 else ".".join(place)
    dropped = {dependent for key in changed for dependent in _DEPENDENT_KEYS.get(f"{section}.{key}", ())}
    if place == ("decision",) and "metric" in changed & inherited.keys():  # The margin is in that metric's units.
        dropped.add("margin")
    return {
        key: _without_what_is_replaced(value, written[key], (*place, key))
        if isinstance(value, dict) and isinstance(written.get(key), dict)
        else value
        for key, value in inherited.items()
        if key not in dropped
    }
