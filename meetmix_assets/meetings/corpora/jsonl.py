"""A user's corpus as JSON lines, with the default columns and splits."""

from pathlib import Path

from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus


def read_jsonl_corpus(path: Path, test_only: bool = False) -> list[Meeting]:
    """Read the meetings in a JSON lines file.

    If no row states a split, about 80% become train, 10% dev and 10% test. With `test_only`, all become test.
    """
    return read_user_corpus(path, Corpus(test_only=test_only)).require_whole().meetings
