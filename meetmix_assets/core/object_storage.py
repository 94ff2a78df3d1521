"""Addresses in object storage, such as `s3://bucket/key`. Opening one needs the extra `storage`."""

import os
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from meetmix_assets.core.errors import MeetMixError

if TYPE_CHECKING:
    from upath import UPath

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_BUCKET_AND_KEY = re.compile(r"s3://[\w.-]+(/.*)?")
_QUERY = re.compile(r"\?.*=")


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
    from upath import UPath

    # A cached client would keep the keys and the server that the environment named earlier.
    return UPath(address, use_listings_cache=False, skip_instance_cache=True)
