"""Bringing a study's folder up to date with its copy. Weights stay there, and get placeholders."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from meetmix_assets.core.errors import some_of
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import read_derived_json, read_json, write_json
from meetmix_assets.store.history import read_history, store_entry
from meetmix_assets.store.outputs import Outputs
from meetmix_assets.store.placeholders import (
    WEIGHTS_SUFFIXES,
    LostObjectError,
    download,
    placeholder_of,
    write_placeholder,
)
from meetmix_assets.store.remote import items
from meetmix_assets.store.remote.bucket import TRANSFERS_AT_ONCE, Index, Upload
from meetmix_assets.store.remote.erased import texts_of
from meetmix_assets.store.remote.remote import Remote


def fetch(remote: Remote, index: Index) -> None:
    """Fetch what the folder lacks or another machine has changed, and remove what was removed there.

    What only this folder has changed stays, to be uploaded. The caller must hold `remote.locked()`.
    """
    folder, erased = remote.folder, remote.bucket.read_erased()
    local, seen = items.local_versions(folder.root), remote.seen().index
    base = seen if seen.id == index.id else Index()
    for name, version in local.items():
        if name not in index.items and version == base.version(name):
            # A corpus with erased text stays, because it shows `clean` that this machine's caches quote that text.
            if erased.isdisjoint(texts_of(folder, name, version)):
                _remove_item(remote, name)
        elif version == index.version(name) and index.items[name] != base.items.get(name):
            _repoint_placeholders(remote, index.items[name])

    def fetch_item(name: str) -> bool:
        with suppress(LostObjectError):
            _fetch_item(remote, name, index.items[name], local.get(name) not in (None, base.version(name)))
            return True
        return False

    news = (n for n in index.items if n not in local or index.version(n) not in (local[n], base.version(n)))
    wanted = [name for name in news if not items.is_finished(folder.root, name)]
    if outputs := sum(map(items.is_output, wanted)):
        log.info(f"fetching {outputs:,} outputs from {remote.bucket.address}")
    try:
        with ThreadPoolExecutor(TRANSFERS_AT_ONCE) as pool:
            lost = {name for name, arrived in zip(wanted, pool.map(fetch_item, wanted), strict=True) if not arrived}
    finally:
        shutil.rmtree(_incoming(remote), ignore_errors=True)
    if lost:
        latest = remote.bucket.read_index().index  # A machine that is writing may just have replaced them.
        if damaged := sorted(name for name in lost if latest.items.get(name) == index.items[name]):
            log.warning(f"These are damaged in {remote.bucket.address}, and were not fetched: {some_of(damaged)}.")
    if folder.exists and (undos := remote.bucket.read_undos()):
        stored = read_history(folder)
        for entry in (entry for entry in read_history(folder, undos) if entry not in stored):
            store_entry(folder, entry)
    agreed = {name: (base if name in lost else index).items.get(name) for name in index.items}
    remote.remember(index.model_copy(update={"items": {n: upload for n, upload in agreed.items() if upload}}), erased)


def _remove_item(remote: Remote, name: str) -> None:
    path = remote.folder.root / name
    if items.is_output(name):
        Outputs(remote.folder).remove(path)
    elif items.is_weights(name):
        shutil.rmtree(path.parent)
    else:
        path.unlink()


def _fetch_item(remote: Remote, name: str, upload: Upload, is_changed_here: bool) -> None:
    staging, path = _incoming(remote) / uuid.uuid4().hex, remote.folder.root / name
    for file, stored in remote.bucket.objects_of(upload).items():
        (staging / file).parent.mkdir(parents=True, exist_ok=True)
        if file.endswith(WEIGHTS_SUFFIXES):
            write_placeholder(staging / file, stored)
        else:
            download(remote.bucket.filesystem, stored, staging / file)
    arrived = staging / name
    if is_changed_here and name == items.PINS:
        write_json(arrived, (read_derived_json(path) or {}) | read_json(arrived))
    elif is_changed_here and (items.matches(name, items.ANNOTATIONS) or (path / "adapter").exists()):
        _set_aside(remote, name)
    elif path.is_dir():
        path.rename(staging / "replaced")
    path.parent.mkdir(parents=True, exist_ok=True)
    if (companion := items.companion_of(name)) and companion in upload.files:
        (staging / companion).replace(remote.folder.root / companion)
    if arrived.exists():
        arrived.replace(path)
    else:
        placeholder_of(arrived).replace(placeholder_of(path))
        path.unlink(missing_ok=True)


def _set_aside(remote: Remote, name: str) -> None:
    """The copy's version wins, because other work there may rest on it. But this one cannot be made again."""
    place = remote.folder.damaged / ".".join([*name.split("/")[1:3], uuid.uuid4().hex[:8]])
    place.parent.mkdir(exist_ok=True)
    (remote.folder.root / name).rename(place)
    log.warning(f"Another machine wrote {name} too, and its version is used. This machine's is kept as {place}.")


def _repoint_placeholders(remote: Remote, upload: Upload) -> None:
    """The same files are at another address, as after the copy was moved."""
    for file, stored in remote.bucket.objects_of(upload).items():
        if placeholder_of(remote.folder.root / file).exists():
            write_placeholder(remote.folder.root / file, stored)


def _incoming(remote: Remote) -> Path:
    return remote.folder.storage / "incoming"
