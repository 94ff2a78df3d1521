"""The built-in corpora: their files, their licences, their citations and the paper's split sizes."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.core.paths import local_path
from meetmix_assets.meetings.corpora.archive import ARCHIVE_SUFFIXES, ArchiveError
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.corpora.public import citations
from meetmix_assets.meetings.corpora.public.ami import read_ami
from meetmix_assets.meetings.corpora.public.elitr import read_elitr
from meetmix_assets.meetings.corpora.public.europarlmin import read_europarlmin
from meetmix_assets.meetings.corpora.public.icsi import read_icsi
from meetmix_assets.meetings.corpora.public.meetingbank import read_meetingbank


@dataclass(frozen=True)
class BuiltIn:
    title: str
    licence: str
    bibtex: str
    paper_sizes: tuple[int, int, int]
    """Train, dev and test meetings in the paper's Table 15."""
    file_patterns: tuple[str, ...]
    """File name patterns: first that of the corpus itself, then that of any supplement."""
    downloads: dict[str, str]
    """The address of each file, by the name that it is saved under."""
    reader: Callable[[Sequence[Path]], list[Meeting]]
    meetings_digest: str | None = None
    """The digest of the meetings that `reader` reads from the publisher's release, if it is known.

    The archive itself is not hashed, because GitHub may repack it.
    """

    def lacking(self, folder: Path) -> dict[str, str]:
        return {name: url for name, url in self.downloads.items() if not (folder / name).exists()}

    def find_in(self, folder: Path) -> list[Path]:
        """For each pattern, the archive that matches it, or else its unpacked folder."""
        found: list[Path] = []
        for pattern in self.file_patterns:
            matches = [path for path in sorted(folder.iterdir()) if fnmatch(path.name.lower(), pattern)]
            candidates = [path for path in matches if path.suffix in ARCHIVE_SUFFIXES]
            candidates = candidates or [path for path in matches if path.is_dir()]
            if len(candidates) > 1:
                raise MeetMixError(
                    f"{folder} holds several copies of {self.title}: {some_of([p.name for p in candidates])}. "
                    "Remove all but one, or name one with `path` in the study file."
                )
            if not candidates and not found:  # A supplement without the corpus itself does not count.
                return []
            found += candidates
        return found

    def read(self, paths: Sequence[Path]) -> list[Meeting]:
        where = ", ".join(map(str, paths))
        try:
            meetings = self.reader(paths)
        except ArchiveError:
            raise
        except MeetMixError as error:
            raise MeetMixError(f"{where} is not a whole copy of {self.title}: {error}") from error
        if not meetings:
            address, *_ = self.downloads.values()
            raise MeetMixError(f"{where} holds no meetings of {self.title}. Get it from {address}.")
        if repeated := [name for name, count in Counter(m.id for m in meetings).items() if count > 1]:
            raise MeetMixError(f"{where} has duplicate ids: {some_of(repeated)}.")
        return meetings


_EDINBURGH = "https://groups.inf.ed.ac.uk/ami"
_LINDAT = "https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams"
_MEETINGBANK = "https://huggingface.co/datasets/huuuyeah/meetingbank/resolve/main"

# Holds EuroParlMin's test set and ELITR's test2023.
_AUTOMIN = {"automin-2023-data.tar.gz": "https://github.com/ufal/automin-2023-data/archive/0531f617bfcb.tar.gz"}

CATALOGUE = {
    "ami": BuiltIn(
        title="the AMI Meeting Corpus",
        licence="CC BY 4.0",
        bibtex=citations.AMI,
        paper_sizes=(98, 20, 20),
        file_patterns=("ami_public_manual*",),
        downloads={"ami_public_manual_1.6.2.zip": f"{_EDINBURGH}/AMICorpusAnnotations/ami_public_manual_1.6.2.zip"},
        reader=read_ami,
    ),
    "icsi": BuiltIn(
        title="the ICSI Meeting Corpus",
        licence="CC BY 4.0",
        bibtex=citations.ICSI,
        paper_sizes=(43, 9, 6),
        file_patterns=("icsi*plus*",),
        downloads={"ICSI_plus_NXT.zip": f"{_EDINBURGH}/ICSICorpusAnnotations/ICSI_plus_NXT.zip"},
        reader=read_icsi,
    ),
    "elitr": BuiltIn(
        title="the ELITR Minuting Corpus",
        licence="CC BY-NC-SA 4.0, for non-commercial use only; none is stated for test2023",
        bibtex=citations.ELITR,
        paper_sizes=(84, 10, 38),
        file_patterns=("elitr*", "automin-2023-data*"),
        downloads={"ELITR-minuting-corpus.zip": f"{_LINDAT}/76466f35-1bac-47bf-958b-c235b1fb4966/content", **_AUTOMIN},
        reader=read_elitr,
    ),
    "epm": BuiltIn(
        title="EuroParlMin",
        licence="none stated; the texts are © European Union, and may be reused if the source is named",
        bibtex=citations.EUROPARLMIN,
        paper_sizes=(2065, 187, 242),
        file_patterns=("europarlmin*", "automin-2023-data*"),
        downloads={"europarlmin.tar.gz": "https://github.com/ufal/europarlmin/archive/7e8a0ddf2cb4.tar.gz", **_AUTOMIN},
        reader=read_europarlmin,
        meetings_digest="sha256:0a9d02bd1db9b38275423e8e2d53ad37ce2c12dc25cd4b194e17f352e1a38405",
    ),
    "mb": BuiltIn(
        title="MeetingBank",
        licence="CC BY-NC-SA 4.0 or CC BY-NC-ND 4.0 (its authors state both): non-commercial; publish no pruned text",
        bibtex=citations.MEETINGBANK,
        paper_sizes=(5169, 861, 862),
        file_patterns=("meetingbank*",),
        downloads={
            f"meetingbank/{name}.json": f"{_MEETINGBANK}/{name}.json" for name in ("train", "validation", "test")
        },
        reader=read_meetingbank,
    ),
}


def bibliography(corpora: Iterable[str]) -> str:
    """Return a BibTeX file that cites the paper and these built-in corpora."""
    return "\n\n".join([citations.PAPER, *(CATALOGUE[name].bibtex for name in corpora)]) + "\n"


def meetings_digest(meetings: Sequence[Meeting]) -> str:
    return rows_digest(sorted((m.id, m.split, m.transcript, sorted(m.references.values())) for m in meetings))


def corpora_folder() -> Path | None:
    if not (written := os.environ.get("MEETMIX_CORPORA")):
        return None
    folder = local_path(written).absolute()
    if not folder.is_dir():
        raise MeetMixError(f"MEETMIX_CORPORA is {written}, which is not a folder.")
    return folder
