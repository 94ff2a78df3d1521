"""Copying what is new in a study's folder to object storage."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial

from meetmix_assets.core.hashing import visible_files
from meetmix_assets.store.files import locked
from meetmix_assets.store.outputs import Outputs
from meetmix_assets.store.placeholders import fetch_weights
from meetmix_assets.store.remote import items
from meetmix_assets.store.remote.bucket import TRANSFERS_AT_ONCE, Upload
from meetmix_assets.store.remote.claim import Claim, TakenOverError
from meetmix_assets.store.remote.erased import require_nothing_erased
from meetmix_assets.store.remote.remote import Remote


def not_copied(remote: Remote) -> list[str]:
    """Return the items that the copy lacks in their present version. A damaged output is never copied."""
    root, index, outputs = remote.folder.root, remote.seen().index, Outputs(remote.folder)
    changed = (name for name, version in items.local_versions(root).items() if version != index.version(name))
    return [name for name in changed if not items.is_output(name) or outputs.whole(root / name)]


def upload_changes(claim: Claim) -> None:
    remote = claim.remote
    with one_uploader(remote):
        names = not_copied(remote)
        require_nothing_erased(remote)
        if names:
            claim.commit({})  # A machine that was taken over must send nothing: it may hold erased text.
        # Each checkpoint goes by itself, so that no finished output waits for one.
        checkpoints = [name for name in names if items.matches(name, items.CHECKPOINTS)]
        others = [name for name in names if name not in checkpoints]
        batches = [others[start : start + TRANSFERS_AT_ONCE] for start in range(0, len(others), TRANSFERS_AT_ONCE)]
        for batch in (*batches, *([name] for name in checkpoints)):
            _upload_batch(claim, batch)
        if finished := _finished_checkpoints(remote):
            claim.commit(dict.fromkeys(finished))


def one_uploader(remote: Remote) -> AbstractContextManager[None]:
    return locked(remote.folder.storage / "upload.lock")


def _upload_batch(claim: Claim, names: list[str]) -> None:
    bucket = claim.remote.bucket
    with ThreadPoolExecutor(TRANSFERS_AT_ONCE) as pool:
        uploaded = zip(names, pool.map(partial(_upload, claim.remote), names), strict=True)
        uploads = {name: upload for name, upload in uploaded if upload}
    try:
        claim.commit(uploads)
    except TakenOverError:
        bucket.delete(bucket.addresses_of(uploads.values()))
        raise


def _upload(remote: Remote, name: str) -> Upload | None:
    """Return None if the item was removed or replaced meanwhile."""
    root = remote.folder.root
    with suppress(FileNotFoundError):
        if items.is_weights(name):
            fetch_weights((root / name).parent)
        if not items.is_output(name):
            companion = items.companion_of(name)
            return remote.bucket.upload(
                root, [name, companion] if companion and (root / companion).exists() else [name]
            )
        fetch_weights(root / name)  # They are still at an earlier address.
        before = Outputs(remote.folder).whole(root / name)
        upload = remote.bucket.upload(root, (f.relative_to(root).as_posix() for f in visible_files(root / name)))
        if before and before == Outputs(remote.folder).whole(root / name):
            return upload
    return None


def _finished_checkpoints(remote: Remote) -> list[str]:
    """A checkpoint stays in the copy until the adapter that it became is there."""
    root, index = remote.folder.root, remote.seen().index
    checkpoints = (name for name in index.items if items.matches(name, items.CHECKPOINTS))
    finished = [name for name in checkpoints if items.is_finished(root, name) and items.output_of(name) in index.items]
    return [name for name in finished if items.output_of(name) not in not_copied(remote)]
