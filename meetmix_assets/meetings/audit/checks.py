"""The audit's checks. Each finding names its files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from meetmix_assets.core.errors import Severity
from meetmix_assets.core.turns import Turns
from meetmix_assets.meetings.audit.duplicates import find_twins
from meetmix_assets.meetings.audit.misreading import MISREADING_CHECKS, signs_of_misreading
from meetmix_assets.meetings.corpora.meeting import SPLITS

CHECKS = {
    "files_used": "No file is unpaired, empty or of a kind that is not read.",
    **MISREADING_CHECKS,
    "no_duplicates_across": "No transcript, or near copy of one, is in two splits or two domains.",
    "no_duplicates_within": "No transcript, or near copy of one, is twice in one split.",
    "minutes_shorter_than_transcript": "No minutes are longer than their transcript, as when the two are swapped.",
    "transcripts_fit_window": "No transcript is cut to fit tokens.window.",
    "test_sets_can_tell": "Each domain has enough test meetings for a gap to be significant.",
}
SEVERITIES: dict[str, Severity] = {
    "no_duplicates_across": "error",
    "transcripts_fit_window": "note",
}
"""Any other check is a warning."""


@dataclass(frozen=True)
class Flaw:
    name: str
    """The name of the check that found the flaw."""
    domain: str
    files: str
    message: str
    severity: Severity = "warning"
    to_exclude: str | None = None
    """The meeting, as `domain/id`, that `exclude` can leave out to remove the flaw."""

    @property
    def is_of_a_domain(self) -> bool:
        return self.name == "test_sets_can_tell"


def window_room(window: int, prompt_tokens: int) -> pl.Expr:
    """The tokens of the window that are left for a transcript. A test meeting's minutes take no room in the window."""
    reply = pl.when(pl.col("split") == "test").then(0).otherwise(pl.col("summary_tokens") + 1)
    return (window - prompt_tokens - reply).alias("room")


def find_flaws(
    meetings: pl.DataFrame, turns: Mapping[str, Mapping[str, Turns]], left_out: pl.DataFrame, others: Iterable[Flaw]
) -> list[Flaw]:
    """Run every check, and return the flaws, with the `others`, in the order of `CHECKS`.

    `meetings` has the columns of the table `meetings`, plus `origin` and `room`. `turns` is by domain and id.
    `left_out` has the columns `domain`, `origin` and `problem`.
    """
    flaws = [Flaw("files_used", *row) for row in left_out["domain", "origin", "problem"].rows()]
    used = meetings.filter("used")
    transcripts = [turns[domain][name] for domain, name in used["domain", "meeting_id"].iter_rows()]
    flaws += _duplicates(used, transcripts)
    for row, its_turns in zip(used.iter_rows(named=True), transcripts, strict=True):
        meeting = f"{row['domain']}/{row['meeting_id']}"
        found = _of_meeting(row, its_turns)
        flaws += (Flaw(name, row["domain"], row["origin"], why, to_exclude=meeting) for name, why in found)
    flaws += others
    flaws = [replace(flaw, severity=SEVERITIES.get(flaw.name, "warning")) for flaw in flaws]
    return sorted(flaws, key=lambda flaw: list(CHECKS).index(flaw.name))


def _duplicates(meetings: pl.DataFrame, transcripts: Sequence[Turns]) -> Iterator[Flaw]:
    kinds, origins = meetings["domain", "split"].rows(), meetings["origin"]
    for twins in find_twins(transcripts, kinds):
        first, second = kinds[twins.earlier], kinds[twins.later]
        how = "the same words" if twins.overlap == 1 else f"{twins.overlap:.0%} of their text"
        files = f"{origins[twins.earlier]}; {origins[twins.later]}"
        # Keep the test meeting, so that the test set stays comparable with other studies'.
        dropped = min(twins.later, twins.earlier, key=lambda row: SPLITS.index(kinds[row][1]))
        meeting = f"{kinds[dropped][0]}/{meetings['meeting_id'][dropped]}"
        name = "no_duplicates_within" if first == second else "no_duplicates_across"
        where = f"in {first[1]}" if first == second else f"across {' '.join(first)} and {' '.join(second)}"
        yield Flaw(name, second[0], files, f"they share {how}, {where}", to_exclude=meeting)


def _of_meeting(row: dict[str, Any], turns: Turns) -> Iterator[tuple[str, str]]:
    if row.get("is_users_own", True):  # The public corpora have readers of their own.
        yield from signs_of_misreading(turns, row["summary"], row.get("share_read"))
    tokens, room, minutes = row["tokens"], row["room"], row["summary_tokens"]
    if minutes > tokens:
        yield "minutes_shorter_than_transcript", f"the minutes have {minutes:,} tokens, and the transcript {tokens:,}"
    if room <= 0:
        yield "transcripts_fit_window", f"it is left out of {row['split']}: its minutes alone fill the window"
    elif tokens > room:
        yield "transcripts_fit_window", f"the window holds {room / tokens:.0%} of its {tokens:,} tokens, before pruning"
