"""Addresses in object storage, such as `s3://bucket/key`. Opening one needs the extra `storage`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from meetmix_assets.core.errors import MeetMixError

if TYPE_CHECKING:
    from upath import UPath

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_BUCKET_AND_KEY = re.compile(r"s3://[\w.-]+(/.*)?")
_QUERY = re.compile(r"\?[^/]*=")  # A glob such as month=0?/day=* is no query.


class OutageError(MeetMixError):
    """The server did not answer as it should, and may do so later."""


def checked_address(address: str) -> str:
    """Return the address if it is of the right form. The error does not repeat it, because it may hold a key."""
    if not _BUCKET_AND_KEY.fullmatch(address) or _QUERY.search(address):
        raise MeetMixError(
            f"An address must have the form s3://bucket/path, with no keys in it. Keys come from {' and '.join(_KEYS)}"
            ", and a server other than Amazon's from AWS_ENDPOINT_URL."
        )
    return address


def object_path(address: str) -> "UPath":
    """Return the address as a path. Nothing is sent until the path is used, and no listing is cached."""
    checked_address(address)
    if not find_spec("s3fs"):
        raise MeetMixError(f"{address} needs s3fs, which is not installed. Install MeetMix with its extra `storage`.")
    # Without keys, the client would ask the cloud's metadata address for some.
    if missing := [name for name in _KEYS if not os.environ.get(name)]:
        raise MeetMixError(f"{address} needs keys from the environment. Set {' and '.join(missing)}.")
    return _path(address, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=8)
def _path(address: str, _environment: frozenset[tuple[str, str]]) -> "UPath":
    """A client is slow to make. fsspec's own cache would keep one although the keys or the server had changed."""
    from upath import UPath

    # s3fs retries by itself, and botocore's retries would multiply the time that it takes to notice an outage.
    retries = {"total_max_attempts": 2, "mode": "standard"}
    return UPath(address, use_listings_cache=False, skip_instance_cache=True, config_kwargs={"retries": retries})


@contextmanager
def reaching(address: str) -> Iterator[None]:
    """Explain the client's errors. Only a missing object is still a FileNotFoundError."""
    from aiohttp import ClientError
    from botocore.exceptions import BotoCoreError, ParamValidationError

    try:
        yield
    except (OSError, BotoCoreError, ClientError) as error:
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error.__cause__):
            raise
        is_lasting = isinstance(error, FileNotFoundError | PermissionError | ParamValidationError)
        said = str(error).rstrip(".") or type(error).__name__
        raise (MeetMixError if is_lasting else OutageError)(f"{address} cannot be used: {said}.") from error
