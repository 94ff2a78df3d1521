"""A user's corpus as JSON lines, with the default columns and splits."""

from pathlib import Path

from meetmix_assets.corpora.meeting import Meeting
from meetmix_assets.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus


def read_jsonl_corpus(path: Path, test_only: bool = False) -> list[Meeting]:
    """Where no row states a split, about 80% train, 10% are dev and 10% test; or all test, with `test_only`."""
    return read_user_corpus(path, Corpus(test_only=test_only)).require_whole().meetings
