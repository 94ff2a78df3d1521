"""Fetching a built-in corpus from its publisher, once."""

import os
from pathlib import Path

import requests

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import Progress, log
from meetmix_assets.meetings.corpora.public.catalogue import BuiltIn, meetings_digest

_TIMEOUT_SECONDS = 60


def download_corpus(corpus: BuiltIn, folder: Path) -> None:
    """Download the files that `folder` lacks.

    They are kept only if they can be read as the corpus and match its digest, if it has one.
    """
    wanted = corpus.lacking(folder)
    log.info(f"Downloading {corpus.title}. Licence: {corpus.licence}.")
    for name, url in wanted.items():
        try:
            _fetch(name, url, folder)
        except requests.RequestException as error:
            status = error.response.status_code if error.response is not None else None
            # The exception is not chained, because it holds the URL, and a mirror's URL can contain a password.
            cause = f"HTTP {status}" if status else "the connection failed or was cut off"
            raise MeetMixError(f"{name} could not be downloaded ({cause}). {_by_hand(corpus, folder)}") from None
    try:
        meetings = corpus.read(corpus.find_in(folder))
        if corpus.meetings_digest not in (None, meetings_digest(meetings)):
            raise MeetMixError(f"Its meetings do not match the digest that is recorded for {corpus.title}.")
    except MeetMixError as error:
        for file in (folder / name for name in wanted):
            file.replace(file.with_name(f"{file.name}.unreadable"))
        raise MeetMixError(f"What was downloaded cannot be used: {error} {_by_hand(corpus, folder)}") from error


def _fetch(name: str, url: str, folder: Path) -> None:
    mirror = os.environ.get("MEETMIX_MIRROR", "").rstrip("/")
    log.info(f"{name}: from {'MEETMIX_MIRROR' if mirror else url}")
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_name(f".{file.name}.part")
    url = f"{mirror}/{name}" if mirror else url
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response, unfinished.open("wb") as stream:
            response.raise_for_status()
            progress = Progress(name, int(response.headers.get("Content-Length", 0)), "bytes")
            for block in response.iter_content(1 << 16):
                progress.advance(stream.write(block))
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)
    log.info(f"{name}: {file.stat().st_size / 1e6:,.1f} MB downloaded")


def _by_hand(corpus: BuiltIn, folder: Path) -> str:
    lacking = [f"{url} as {folder / name}" for name, url in corpus.lacking(folder).items()]
    return f"Run again, or save {' and '.join(lacking)}. You can also save to a folder that MEETMIX_CORPORA names."
