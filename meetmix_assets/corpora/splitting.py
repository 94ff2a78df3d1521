"""Splits for meetings that state none."""

import re

from meetmix_assets.core.hashing import seed_from
from meetmix_assets.corpora.meeting import Split
from meetmix_assets.study.settings import Corpus

_STEPS_IN_A_TENTH = 2**32 // 10 + 1


def seeded_split(name: str, corpus: Corpus) -> Split:
    """From the name of the meeting or its series alone, so that adding meetings moves no old one."""
    if corpus.test_only:
        return "test"
    # The tenth comes from the last digit, which keeps the default shares' splits as they have always been.
    within, tenth = divmod(seed_from("split", name, *filter(None, [corpus.split_seed])), 10)
    place = (tenth + within / _STEPS_IN_A_TENTH) / 10
    return "test" if place < corpus.test_share else "dev" if place < corpus.test_share + corpus.dev_share else "train"


def series_of(meeting_id: str, corpus: Corpus) -> str | None:
    match = re.search(corpus.series, meeting_id) if corpus.series else None
    return (match[1] if match.re.groups else match[0]) or None if match else None
