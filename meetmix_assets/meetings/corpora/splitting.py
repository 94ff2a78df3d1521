"""Assigning train, dev and test splits to meetings that do not state one."""

import re

from meetmix_assets.core.hashing import seed_from
from meetmix_assets.meetings.corpora.meeting import Split
from meetmix_assets.study.settings import Corpus

_STEPS_IN_A_TENTH = 2**32 // 10 + 1


def seeded_split(name: str, corpus: Corpus) -> Split:
    """Choose a split by hashing the name of the meeting or its series, so adding meetings never moves an old one."""
    if corpus.test_only:
        return "test"
    # The tenth comes from the hash's last digit. Changing this would move meetings between splits at the default
    # shares.
    within, tenth = divmod(seed_from("split", name, *filter(None, [corpus.split_seed])), 10)
    place = (tenth + within / _STEPS_IN_A_TENTH) / 10
    if place < corpus.test_share:
        return "test"
    return "dev" if place < corpus.test_share + corpus.dev_share else "train"


def series_of(meeting_id: str, corpus: Corpus) -> str | None:
    match = re.search(corpus.series, meeting_id) if corpus.series else None
    return (match[1] if match.re.groups else match[0]) or None if match else None
