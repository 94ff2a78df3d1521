"""Writes and reads a corpus's table `turns`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from meetmix_assets.core.turns import Turn, Turns, turns_in
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.store.outputs import Output, Row


def turn_rows(domain: str, meetings: Iterable[Meeting]) -> Iterator[Row]:
    for meeting in meetings:
        for number, turn in enumerate(meeting.turns, start=1):
            said = {"speaker": turn.speaker, "label": turn.label, "text": turn.text}
            yield {"domain": domain, "meeting_id": meeting.id, "line": number, **said}


def stored_turns(corpus: Output, meetings: pl.DataFrame) -> dict[str, Turns]:
    """Return the turns of these rows of `meetings`, by id and in their order.

    A corpus that was stored without its turns has them found in its transcripts.
    """
    rows = corpus.read("turns").join(meetings.select("meeting_id"), on="meeting_id").sort("line")
    found: dict[str, list[Turn]] = defaultdict(list)
    for name, speaker, label, text in rows["meeting_id", "speaker", "label", "text"].iter_rows():
        before, _, after = label.partition(speaker) if speaker else ("", "", ": ")
        found[name].append(Turn(speaker, text, before, after))
    return {name: found.get(name) or turns_in(text) for name, text in meetings["meeting_id", "transcript"].iter_rows()}
