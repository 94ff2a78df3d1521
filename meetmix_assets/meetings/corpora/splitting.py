"""Assigning train, dev and test splits to meetings that do not state one."""

import heapq
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from meetmix_assets.core.hashing import seed_from
from meetmix_assets.meetings.corpora.meeting import Meeting, Split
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


def split_by_date(meetings: Sequence[Meeting], corpus: Corpus) -> list[Meeting]:
    """Test on the latest meetings, choose the epoch on those before them, and train on the earliest.

    A day is never divided. The shares are of the meetings that have minutes, since the newest often have none yet.
    """
    days = [meeting.date or date.min for meeting in meetings]
    counted = [day for day, meeting in zip(days, meetings, strict=True) if meeting.references] or days

    def first_day_of_latest(share: float, before: date) -> date:
        wanted = math.ceil(round(share * len(counted), 6))
        return min(heapq.nlargest(wanted, (day for day in counted if day < before)), default=before)

    tested_from = date.min if corpus.test_only else first_day_of_latest(corpus.test_share, date.max)
    dev_from = first_day_of_latest(corpus.dev_share, tested_from)
    return [
        replace(meeting, split="test" if day >= tested_from else "dev" if day >= dev_from else "train")
        for day, meeting in zip(days, meetings, strict=True)
    ]
