"""Splits a transcript that is longer than the window into parts that fit. No word is lost."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.turns import Turn, turns_in
from meetmix_assets.llm.encoding import ChatEncoder

_PLACES_TO_CUT = (re.compile(r"[.?!]\s+|[\u3002\uff1f\uff01]"), re.compile(r"\s+"))
_LEAST_ROOM = 16


def split_transcript(transcript: str, encoder: ChatEncoder, room: int, fits: Callable[[str], bool]) -> list[str]:
    """Return as few parts as fit, of about equal length, so that the last part is not a scrap.

    A part ends where a turn ends. A turn that is too long by itself is cut after a sentence, or else after a word, and
    its speaker is named again. `room` is about how many tokens a part may have, and `fits` has the last word.
    """
    if fits(transcript):
        return [transcript]
    turns = [turn for turn in turns_in(transcript) if turn.line.strip()]
    lengths = encoder.count_tokens([turn.line for turn in turns])
    while room >= _LEAST_ROOM:
        pieces = [
            piece
            for turn, length in zip(turns, lengths, strict=True)
            for piece in ([turn.line] if length < room else _pieces_of(turn, encoder, room - 1))
        ]
        groups = even_groups([length + 1 for length in encoder.count_tokens(pieces)], room)
        parts = ["\n".join(pieces[group]) for group in groups]
        if all(map(fits, parts)):
            return parts
        room -= max(2, room // 50)  # Joined, the turns can have more tokens than apart.
    raise MeetMixError("The prompt leaves too little room for the parts of a long meeting. Raise generation.window.")


def even_groups(sizes: Sequence[int], room: int) -> list[slice]:
    """Divide the items, in order, into the fewest groups that fit `room`, with the largest group as small as can be."""

    def packed(limit: int) -> list[slice]:
        starts, used = [0], 0
        for position, size in enumerate(sizes):
            if used and used + size > limit:
                starts, used = [*starts, position], 0
            used += size
        return list(map(slice, starts, [*starts[1:], len(sizes)]))

    fewest = len(packed(room))
    return packed(bisect_left(range(room), True, key=lambda limit: len(packed(limit)) <= fewest))


def _pieces_of(turn: Turn, encoder: ChatEncoder, room: int) -> Iterator[str]:
    label = turn.label if encoder.count_tokens([turn.label])[0] < room / 2 else ""
    speech = turn.line[len(label) :]
    starts, step = encoder.token_starts(speech), room - encoder.count_tokens([label])[0] - 1
    begin = 0
    while (last := bisect_left(starts, begin) + step) < len(starts):
        limit = max(starts[last], begin + 1)
        cuts = ([m.end() for m in place.finditer(speech, (begin + limit) // 2, limit)] for place in _PLACES_TO_CUT)
        end = next(filter(None, cuts), [limit])[-1]
        yield label + speech[begin:end].strip()
        begin = end
    if rest := speech[begin:].strip():
        yield label + rest
