"""Frees a step's model before the next step loads its own."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_FULL_COLLECTIONS = 60
_full_collection_is_due_at = 0.0


@contextmanager
def releasing_memory() -> Iterator[None]:
    """Collect what the `with` block leaves behind.

    A search of every object takes half a second once torch is imported, so the older objects are searched only rarely.
    """
    global _full_collection_is_due_at
    if time.monotonic() >= _full_collection_is_due_at:
        _release()
        _full_collection_is_due_at = time.monotonic() + _SECONDS_BETWEEN_FULL_COLLECTIONS
    gc.freeze()
    try:
        yield
    except BaseException:
        _full_collection_is_due_at = 0  # The exception keeps the step's model in memory until it has been handled.
        raise
    finally:
        try:
            _release()
        finally:
            gc.unfreeze()


def _release() -> None:
    if models := sys.modules.get("meetmix_assets.llm.models"):  # If the module was never imported, no model was loaded.
        models.release_memory()
