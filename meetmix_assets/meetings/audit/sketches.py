"""Recognises a transcript again, even if it was edited or cut, from a small sample of hashes that holds no text."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from meetmix_assets.meetings.audit.duplicates import NEARLY_THE_SAME, shingles

_SIZE = 256
# An excerpt meets only some of a sketch's hashes. With fewer than this, stock phrases could match by chance.
_FEWEST_SHARED = 12
# Two short meetings can share half of their words by following one formula.
_SHORT_TEXT_RUNS, _NEARLY_THE_SAME_IF_SHORT = 100, 0.75
# Stored sketches depend on this pattern, so it is not the readers', which change with each new layout.
_SPEAKER = re.compile(r"^[^\n:]{1,60}: ", re.MULTILINE)
_STORED = np.dtype("<u4")


def sketch_of(transcript: str) -> str:
    """Return a bottom-k sketch: the lowest hashes of the text's runs of words. Exports store it."""
    return b64encode(_hashes(transcript)[:_SIZE].astype(_STORED).tobytes()).decode()


def resemble_any(transcripts: Sequence[str], sketches: Sequence[str]) -> Iterator[bool]:
    """For each transcript, yield whether it is a near duplicate of a sketched one, part of one, or contains one."""
    samples = [np.frombuffer(b64decode(sketch), _STORED) for sketch in sketches]
    sizes = np.array([len(sample) for sample in samples], int)
    # A sketch has every hash of its text up to this one.
    ceilings = np.array([sample[-1] if len(sample) == _SIZE else np.iinfo(_STORED).max for sample in samples])
    pooled = np.concatenate([np.empty(0, _STORED), *samples])
    order = np.argsort(pooled)
    pooled, owners = pooled[order], np.repeat(np.arange(len(samples)), sizes)[order]
    for hashes in map(_hashes, transcripts):
        starts, ends = np.searchsorted(pooled, hashes, "left"), np.searchsorted(pooled, hashes, "right")
        matches = [owners[start:end] for start, end in zip(starts[starts < ends], ends[starts < ends], strict=True)]
        shared = np.bincount(np.concatenate([np.empty(0, int), *matches]), minlength=len(samples))
        comparable = np.searchsorted(hashes, ceilings, "right")
        is_near = np.where(
            np.minimum(sizes, len(hashes)) < _SHORT_TEXT_RUNS,
            shared >= _NEARLY_THE_SAME_IF_SHORT * np.maximum(sizes, comparable),
            shared >= np.maximum(_FEWEST_SHARED, NEARLY_THE_SAME * np.minimum(sizes, comparable)),
        )
        yield bool(is_near.any())


def _hashes(transcript: str) -> NDArray[np.uint32]:
    """Only half of each hash is kept, so that very many runs of words have the same one."""
    return np.unique((shingles(_SPEAKER.sub("", transcript)) >> np.uint64(32)).astype(np.uint32))
