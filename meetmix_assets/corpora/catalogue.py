"""The built-in corpora: their files, their licences and the paper's split sizes."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from meetmix_assets.corpora.ami import read_ami
from meetmix_assets.corpora.europarlmin import read_europarlmin
from meetmix_assets.corpora.icsi import read_icsi
from meetmix_assets.corpora.meeting import Meeting
from meetmix_assets.errors import MeetMixError, some_of

ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")


@dataclass(frozen=True)
class BuiltIn:
    title: str
    licence: str
    paper_sizes: tuple[int, int, int]
    """Train, dev and test meetings in the paper's Table 15."""
    file_patterns: tuple[str, ...]
    homepage: str
    reader: Callable[[Sequence[Path]], list[Meeting]]

    def find_in(self, folder: Path) -> list[Path]:
        """For each pattern, the archive that matches it, or else its unpacked folder."""
        found = []
        for pattern in self.file_patterns:
            matches = [path for path in sorted(folder.iterdir()) if fnmatch(path.name.lower(), pattern)]
            candidates = [path for path in matches if path.suffix in ARCHIVE_SUFFIXES]
            candidates = candidates or [path for path in matches if path.is_dir()]
            if len(candidates) > 1:
                raise MeetMixError(
                    f"{folder} holds several copies of {self.title}: {some_of([p.name for p in candidates])}. "
                    "Remove all but one, or name one with `path` in the study file."
                )
            found += candidates
        return found

    def read(self, paths: Sequence[Path]) -> list[Meeting]:
        where = ", ".join(map(str, paths))
        try:
            meetings = self.reader(paths)
        except MeetMixError as error:
            if any(str(error).startswith(str(path)) for path in paths):
                raise
            raise MeetMixError(f"{where} is not a whole copy of {self.title}: {error}") from error
        if not meetings:
            raise MeetMixError(f"{where} holds no meetings of {self.title}. Get it from {self.homepage}.")
        if repeated := [name for name, count in Counter(m.id for m in meetings).items() if count > 1]:
            raise MeetMixError(f"{where} has duplicate ids: {some_of(repeated)}.")
        return meetings


CATALOGUE = {
    "ami": BuiltIn(
        title="the AMI Meeting Corpus",
        licence="CC BY 4.0",
        paper_sizes=(98, 20, 20),
        file_patterns=("ami_public_manual*",),
        homepage="https://groups.inf.ed.ac.uk/ami/AMICorpusAnnotations/ami_public_manual_1.6.2.zip",
        reader=read_ami,
    ),
    "icsi": BuiltIn(
        title="the ICSI Meeting Corpus",
        licence="CC BY 4.0",
        paper_sizes=(43, 9, 6),
        file_patterns=("icsi*plus*",),
        homepage="https://groups.inf.ed.ac.uk/ami/ICSICorpusAnnotations/ICSI_plus_NXT.zip",
        reader=read_icsi,
    ),
    "epm": BuiltIn(
        title="EuroParlMin",
        licence="none stated; the texts are © European Union, and may be reused if the source is named",
        paper_sizes=(2065, 187, 242),
        file_patterns=("europarlmin*", "automin-2023-data*"),
        homepage="https://github.com/ufal/europarlmin",
        reader=read_europarlmin,
    ),
}


def corpora_folder() -> Path | None:
    if not (written := os.environ.get("MEETMIX_CORPORA")):
        return None
    if not (folder := Path(written).expanduser().absolute()).is_dir():
        raise MeetMixError(f"MEETMIX_CORPORA is {written}, which is not a folder.")
    return folder
