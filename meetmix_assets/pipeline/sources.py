"""Where a domain's meetings come from: a built-in corpus's archives, or the user's file."""

from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.corpora.catalogue import ARCHIVE_SUFFIXES, CATALOGUE, BuiltIn, corpora_folder
from meetmix_assets.corpora.jsonl import read_jsonl_corpus
from meetmix_assets.corpora.meeting import Meeting
from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import digest, path_digest
from meetmix_assets.pipeline.step import Job


@dataclass(frozen=True)
class Source:
    paths: list[Path]
    """Empty for a built-in corpus that is not on this machine."""
    built_in: BuiltIn | None
    test_only: bool

    def digest(self) -> str:
        self._require_files()
        return digest([file_digest(path) for path in self.paths])

    def read(self) -> list[Meeting]:
        self._require_files()
        return self.built_in.read(self.paths) if self.built_in else read_jsonl_corpus(self.paths[0], self.test_only)

    def _require_files(self) -> None:
        if self.built_in and not self.paths:
            raise MeetMixError(
                f"No copy of {self.built_in.title} was found. Get it from {self.built_in.homepage}, put it in a "
                f"folder under a name like {self.built_in.file_patterns[0]}, and set MEETMIX_CORPORA to that folder."
            )


def source_of(job: Job) -> Source:
    corpus, built_in = job.study.corpora[job.key], CATALOGUE.get(job.key)
    if path := corpus.path:
        in_publishers_form = path.is_dir() or path.suffix in ARCHIVE_SUFFIXES
        return Source([path], built_in if in_publishers_form else None, corpus.test_only)
    if built_in is None:
        raise MeetMixError(f"corpora.{job.key}: this MeetMix cannot read that corpus. Give a JSON-lines path.")
    folder = corpora_folder()
    return Source(built_in.find_in(folder) if folder else [], built_in, corpus.test_only)


def file_digest(path: Path) -> str:
    """Of a file that the study file names."""
    try:
        return path_digest(path)
    except OSError as error:
        raise MeetMixError(f"{path} cannot be read: {error.strerror}. Check its path in the study file.") from error
