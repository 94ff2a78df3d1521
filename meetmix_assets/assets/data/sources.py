"""Where a domain's meetings come from: a built-in corpus's archives, or the user's file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from meetmix_assets.assets.data.gathering import Gathered, gather_glob, gather_objects, gather_query, is_a_glob
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, path_digest
from meetmix_assets.meetings.corpora.files import READ_SUFFIXES, holds_files, paths_in
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE, BuiltIn, corpora_folder
from meetmix_assets.meetings.corpora.tables import Entry
from meetmix_assets.meetings.corpora.user_corpus import Reading, read_files, read_user_corpus
from meetmix_assets.store.files import locked
from meetmix_assets.study.settings import Corpus

_folder_digests: ContextVar[dict[Path, str] | None] = ContextVar("folder_digests", default=None)


@contextmanager
def reading_folders_once() -> Iterator[None]:
    """Hash each corpus folder only once inside the `with` block.

    Use it for the part of a command that builds nothing, which does not need to notice edits made in the meantime.
    """
    token = _folder_digests.set({})
    try:
        yield
    finally:
        _folder_digests.reset(token)


def notice_edits_to_folders() -> None:
    """End `reading_folders_once` early, because the command is about to build something."""
    _folder_digests.set(None)


@dataclass(frozen=True)
class CorpusSource:
    paths: list[Path]
    """Empty for a built-in corpus that is not on this machine."""
    built_in: BuiltIn | None
    test_only: bool
    settings: Corpus = field(default_factory=Corpus)

    @property
    def is_at_hand(self) -> bool:
        """Whether the meetings can be read here. If not, those that the study has stored stay in use."""
        return bool(self.paths)

    @property
    def location(self) -> str:
        return ", ".join(map(str, self.paths))

    @property
    def holds_transcript_files(self) -> bool:
        """Whether the source is the user's own folder or archive, rather than a single table."""
        return not self.built_in and holds_files(self.paths[0])

    def digest(self) -> str:
        self._require_files()
        if not self.built_in and self.paths[0].is_dir():
            return folder_digest(self.paths[0])
        return digest([file_digest(path) for path in self.paths])

    def reading(self) -> Reading:
        """Read the corpus. Anything that cannot be read is listed in the result instead of raising an error."""
        try:
            self._require_files()
            if not self.built_in:
                return self._read_own().with_languages(self.settings.language)
            return Reading([Entry(meeting, "", "", True) for meeting in self.built_in.read(self.paths)])
        except MeetMixError as error:
            return Reading(unreadable=[str(error)])

    def _read_own(self) -> Reading:
        return read_user_corpus(self.paths[0], self.settings)

    def _require_files(self) -> None:
        if self.built_in and not self.paths:
            raise MeetMixError(f"{self.built_in.title} is not in MEETMIX_CORPORA, and is not downloaded yet")


@dataclass(frozen=True, kw_only=True)
class GatheredSource(CorpusSource):
    """A glob, an s3:// address or a query."""

    name: str
    gather: Callable[[], Gathered]
    can_gather: bool = True

    @property
    def is_at_hand(self) -> bool:
        return self.can_gather

    @property
    def location(self) -> str:
        return self.name

    @property
    def holds_transcript_files(self) -> bool:
        return True  # Only gathering could tell, and a worker does not gather.

    def digest(self) -> str:
        return self.gather().digest

    def _read_own(self) -> Reading:
        gathered = self.gather()
        reading = read_files(self.name, gathered.files, gathered.is_table, self.settings)
        if self.settings.query:  # Its rows have no place that the user could look up.
            reading.entries = [replace(entry, place=f"meeting '{entry.meeting.id}'") for entry in reading.entries]
        return reading


def folder_digest(folder: Path) -> str:
    if (known := _folder_digests.get()) is None:
        return _hash_folder(folder)
    return known.get(folder) or known.setdefault(folder, _hash_folder(folder))


def _hash_folder(folder: Path) -> str:
    # Files that MeetMix does not read count only by name, because a folder of exports may hold gigabytes.
    names = paths_in(folder)
    return digest({name: name.lower().endswith(READ_SUFFIXES) and file_digest(folder / name) for name in names})


def source_of(workspace: Workspace, domain: str) -> CorpusSource:
    corpus, built_in = workspace.study.corpora[domain], CATALOGUE.get(domain)
    if corpus.query:
        name = f"corpora.{domain}.query"
        folder = workspace.study.recorded.query_folders.get(domain, Path(workspace.origin).parent)
        return _fetched_once(workspace, corpus, gather_query, name, corpus.query, str(folder))
    if isinstance(path := corpus.path, str):
        return _fetched_once(workspace, corpus, gather_objects, path)
    if path and is_a_glob(path):
        return GatheredSource([], None, corpus.test_only, corpus, name=str(path), gather=partial(gather_glob, path))
    if path:
        return CorpusSource([path], built_in if holds_files(path) else None, corpus.test_only, corpus)
    built_in, user_folder, downloads = CATALOGUE[domain], corpora_folder(), workspace.folder.downloads
    paths = built_in.find_in(user_folder) if user_folder else []
    if not paths and not built_in.lacking(downloads):
        paths = built_in.find_in(downloads)
    return CorpusSource(paths, built_in, corpus.test_only)


def _fetched_once(workspace: Workspace, corpus: Corpus, gather: Callable[..., Gathered], *named: str) -> CorpusSource:
    """A failure is remembered too, or every partition that is planned would wait for a server that is down."""
    fetched = {} if workspace.fetched is None else workspace.fetched

    def fetch() -> Gathered:
        if named not in fetched:
            # A folder that was opened alone may hold someone else's query.
            workspace.require_study_file("read its meetings")
            try:
                fetched[named] = gather(*named)
            except MeetMixError as error:
                fetched[named] = str(error)
        if isinstance(found := fetched[named], Gathered):
            return found
        raise MeetMixError(found)

    can_gather = workspace.fetched is not None
    return GatheredSource([], None, corpus.test_only, corpus, name=named[0], gather=fetch, can_gather=can_gather)


def licence_of(workspace: Workspace, domain: str) -> str | None:
    corpus, built_in = workspace.study.corpora.get(domain), CATALOGUE.get(domain)
    return (corpus and corpus.licence) or (built_in.licence if built_in else None)


def download_if_absent(workspace: Workspace, domain: str) -> None:
    from meetmix_assets.meetings.corpora.public.download import download_corpus

    if workspace.study.corpora[domain].is_built_in and not source_of(workspace, domain).is_at_hand:
        with locked(workspace.folder.downloads / ".lock", "another download"):
            download_corpus(CATALOGUE[domain], workspace.folder.downloads)


def file_digest(path: Path) -> str:
    """Return the digest of a file that the study file names."""
    try:
        return path_digest(path)
    except OSError as error:
        raise MeetMixError(f"{path} cannot be read: {error.strerror}. Check its path in the study file.") from error
