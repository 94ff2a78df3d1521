"""Locates and loads a model from the hub or a folder, and explains to the user why loading failed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import chain_of


@dataclass(frozen=True)
class ModelSource:
    """A hub name with its commit, or a folder's absolute path with the digest of its files."""

    location: str
    revision: str | None = None
    tokenizer: "ModelSource | None" = None
    """An adapter's folder, whose tokenizer and chat template take the place of the model's."""

    @property
    def base(self) -> "ModelSource":
        return replace(self, tokenizer=None)

    @property
    def is_folder(self) -> bool:
        return Path(self.location).is_absolute()

    @property
    def identity(self) -> str:
        """A string that identifies the model. For a local folder, it does not depend on where the folder is."""
        return str(self.revision) if self.is_folder else f"{self.location}@{self.revision}"

    @property
    def cache_fields(self) -> dict[str, str]:
        """What an engine's cached answers depend on."""
        return {"model": self.identity} | ({"tokenizer": self.tokenizer.identity} if self.tokenizer else {})

    def load(self, auto_class: Any, **options: Any) -> Any:
        with explaining_failures(self.location):
            revision = None if self.is_folder else self.revision
            return auto_class.from_pretrained(self.location, revision=revision, trust_remote_code=False, **options)


def config_at_hand(location: str, revision: str | None = None) -> dict[str, Any]:
    """Return a model's config.json if it is on this machine, or else nothing. This needs no network and no torch."""
    from huggingface_hub import try_to_load_from_cache

    try:
        if Path(location).is_absolute():
            file = Path(location, "config.json")
        else:
            file = Path(str(try_to_load_from_cache(location, "config.json", revision=revision)))
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def has_longrope(source: ModelSource) -> bool:
    config = config_at_hand(source.location, source.revision)
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return "longrope" in (rope.get("rope_type"), rope.get("type"))


def resolve_commit(hub_name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    # A file's path in the hub cache contains its commit, so this works offline once the file is cached.
    with explaining_failures(hub_name):
        try:
            file = hf_hub_download(hub_name, "config.json", revision=revision)
        except RemoteEntryNotFoundError:  # A tokenizer published without a model.
            file = hf_hub_download(hub_name, "tokenizer_config.json", revision=revision)
    return Path(file).parent.name


@contextmanager
def explaining_failures(location: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        raise MeetMixError(_explain(location, error)) from error


def _explain(location: str, error: BaseException) -> str:
    # The hub client reports a 403 as a connection problem; the real status is further down the chain.
    for cause in chain_of(error):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403):
            return (
                f"The model {location} needs access (HTTP {status}): it is gated or private, or the name is "
                f"misspelt. Request access at https://huggingface.co/{location}, then set HF_TOKEN to a token "
                "of that account or run `hf auth login`."
            )
        if status == 404:
            return f"The model {location}, or its revision, is not on the hub. Check it in the study file."
    return f"The model {location} cannot be loaded: {error}"
