"""A study's definitions for any code location, as a function and as a component."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import dagster as dg

from meetmix_assets.api.promotion_job import promotion_job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.core.paths import local_path
from meetmix_assets.defs.names import Names
from meetmix_assets.defs.study_definitions import build_definitions
from meetmix_assets.study import PRESETS

Upstream = str | Sequence[str] | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition


def dagster_definitions(
    study: str | Path,
    key_prefix: str | Sequence[str] | dg.AssetKey | None = None,
    upstream: Mapping[str, Upstream] | None = None,
    schedule: str | None = None,
    retrain: bool = False,
    home: str | Path | None = None,
    promote: bool = False,
) -> dg.Definitions:
    """Return a study's assets, checks, jobs and sensors, to merge with your own. They set no executor or resource.

    Args:
        study: A study file, or a preset's name.
        key_prefix: What the assets' keys and the names of the jobs and sensors begin with. By default it is the
            study's name, and "" means no prefix.
        upstream: For a corpus of the study, your asset that writes it, or that asset's key, such as "raw/calls". A new
            materialization of that asset starts a build.
        schedule: A cron expression in UTC that starts a build.
        retrain: Let those two kinds of build train outdated adapters again, which costs GPU time.
        home: The folder that holds the studies' folders. By default it is MEETMIX_HOME, or else `./data`.
        promote: End those two kinds of build with `meetmix promote`. The study needs a section [service].

    Example:
        >>> minutes = dagster_definitions("study.toml", key_prefix="minutes", upstream={"calls": "transcripts"})
        >>> defs = dg.Definitions.merge(ours, minutes)
    """
    for name, value in (("retrain", retrain), ("promote", promote)):
        if not isinstance(value, bool):  # The text "false" would count as true.
            raise MeetMixError(f"{name} must be True or False, not {value!r}.")
    if not isinstance(upstream or {}, Mapping):
        raise MeetMixError('upstream must map a corpus to its asset, as in {"calls": "transcripts"}.')
    workspace = Workspace.open(study, None if home is None else local_path(home))
    names = _names(re.sub(r"[^\w-]", "_", workspace.study.name, flags=re.ASCII) if key_prefix is None else key_prefix)
    sources = [_source(workspace, corpus, asset) for corpus, asset in (upstream or {}).items()]
    job = promotion_job(workspace, names, retrain) if promote else None
    return build_definitions(workspace, names, list(dict.fromkeys(sources)), schedule, retrain, job)


class StudyComponent(dg.Component, dg.Model, dg.Resolvable):
    """A MeetMix study in a `defs.yaml`. Its attributes are the arguments of `dagster_definitions`.

    A relative `study` is looked for beside the `defs.yaml`, and then in the project's root. A relative `home` starts at
    the project's root.
    """

    study: str
    key_prefix: str | list[str] | None = None
    upstream: dict[str, str | list[str]] | None = None
    schedule: str | None = None
    retrain: bool = False
    home: str | None = None
    promote: bool = False

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        files = [] if self.study in PRESETS else [context.path / self.study, context.project_root / self.study]
        study = next((file for file in files if file.is_file()), files[-1] if files else self.study)
        home = None if self.home is None else context.project_root / local_path(self.home)
        return dagster_definitions(
            study, self.key_prefix, self.upstream, self.schedule, self.retrain, home, self.promote
        )


def _names(key_prefix: str | Sequence[str] | dg.AssetKey) -> Names:
    key_prefix = key_prefix.path if isinstance(key_prefix, dg.AssetKey) else key_prefix
    parts = tuple(filter(None, key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix))
    if not all(re.fullmatch(r"[\w-]+", part, re.ASCII) for part in parts):
        raise MeetMixError(f"key_prefix: '{'/'.join(parts)}' may hold only letters, digits, _, - and /.")
    return Names(parts)


def _source(workspace: Workspace, corpus: str, asset: Upstream) -> dg.AssetKey:
    if corpus not in workspace.study.domains:
        raise MeetMixError(f"upstream: the study has no corpus '{corpus}'. {suggest(corpus, workspace.study.domains)}")
    is_several = isinstance(asset, list) and not all(isinstance(part, str) and "/" not in part for part in asset)
    if is_several or asset == "":
        raise MeetMixError(f"upstream.{corpus}: name one asset. For several, add one that depends on them all.")
    return dg.AssetKey.from_user_string(asset) if isinstance(asset, str) else dg.AssetDep(asset).asset_key
