"""Removing from a study's copy whatever `clean` removes from its folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from meetmix_assets.core.object_storage import OutageError
from meetmix_assets.store.remote.claim import Claim
from meetmix_assets.store.remote.erased import require_nothing_erased, texts_in
from meetmix_assets.store.remote.items import local_versions
from meetmix_assets.store.remote.remote import Remote
from meetmix_assets.store.remote.uploading import one_uploader, upload_changes


@contextmanager
def removing_there_too(remote: Remote) -> Iterator[None]:
    """Nothing else removes finished work from the copy, so a file that is deleted by accident is fetched again."""
    folder, bucket, claim = remote.folder, remote.bucket, Claim(remote)
    with claim.held(despite_an_outage=False):
        items, texts = local_versions(folder.root), texts_in(folder)
        yield
        require_nothing_erased(remote)
        try:
            if erased := texts - texts_in(folder):
                claim.commit({})  # Only the holder of the claim may write the list.
                bucket.write_erased(erased | remote.seen().erased)
                with remote.locked():
                    remote.remember(remote.seen().index, erased | remote.seen().erased)
            # What replaces an output or a checkpoint arrives before that is removed.
            upload_changes(claim)
            with one_uploader(remote):
                listed = bucket.list_objects()  # Before the commit, which proves that none is a later writer's.
                index = claim.commit(dict.fromkeys(items.keys() - local_versions(folder.root).keys()))
                bucket.delete(listed - bucket.addresses_of(index.items.values()))
        except OutageError as outage:
            raise OutageError(f"{outage} The copy there is not clean yet. Clean again later.") from outage
