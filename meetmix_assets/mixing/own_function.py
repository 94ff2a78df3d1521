"""A scheme that is a function in the user's own file, and the checks of what it chooses."""

from collections.abc import Sequence

import polars as pl

from meetmix_assets.core.children import temporary_folder
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.user_function import Stamps, UserFunction, UserFunctionError
from meetmix_assets.mixing import function_caller
from meetmix_assets.mixing.schemes import TrainingMeeting, draw_mixture, quotas_of


def draw_balanced(pool: pl.DataFrame, budget: int, seed: int) -> list[tuple[str, str]]:
    """Draw from a pool as the scheme `balanced` does, for use in a scheme's function.

    Each domain in the pool gets an equal share of the budget. Its meetings are drawn at random, and are repeated only
    once all of them have been drawn.

    Args:
        pool: The pool that the function was given, or some of its rows. It needs `domain`, `meeting_id` and `tokens`.
        budget: The most tokens to draw.
        seed: Chooses the meetings and their order.

    Returns:
        The `(domain, meeting_id)` of each draw, in a random order.
    """
    pools: dict[str, list[TrainingMeeting]] = {}
    for domain, meeting_id, tokens in pool["domain", "meeting_id", "tokens"].iter_rows():
        pools.setdefault(domain, []).append(TrainingMeeting(domain, meeting_id, tokens))
    drawn = draw_mixture(pools, quotas_of("balanced", int(budget), pools), int(seed))
    return [(meeting.domain, meeting.meeting_id) for meeting in drawn]


def require_loadable(function: UserFunction, seconds: float) -> None:
    try:
        function.call(function_caller, [], seconds=seconds)
    except UserFunctionError as error:
        raise MeetMixError(f"The scheme's function {function} {error}") from None


def choose_meetings(
    function: UserFunction, pool: pl.DataFrame, budget: int, seed: int, seconds: float, is_redacted: bool = False
) -> tuple[list[TrainingMeeting], Stamps]:
    """Return the meetings that the function chooses, in its order, and the files that it read."""
    try:
        with temporary_folder() as folder:
            pool.write_parquet(file := folder / "pool.parquet", compression="lz4")
            [chosen], files_read = function.call(function_caller, [[str(file), budget, seed]], seconds=seconds)
        return _checked(list(map(tuple, chosen)), pool, budget, is_redacted), files_read
    except UserFunctionError as error:
        columns = f" The pool has the columns {', '.join(pool.columns)}." if "ColumnNotFound" in str(error) else ""
        raise MeetMixError(f"The scheme's function {function} {error}{columns}") from None


def _checked(
    chosen: Sequence[tuple[str, ...]], pool: pl.DataFrame, budget: int, is_redacted: bool
) -> list[TrainingMeeting]:
    known = {row[:2]: TrainingMeeting(*row) for row in pool["domain", "meeting_id", "tokens"].iter_rows()}
    if unknown := [pair for pair in dict.fromkeys(chosen) if pair not in known]:
        raise UserFunctionError(_not_in_the_pool(unknown, any(pair[::-1] in known for pair in unknown), is_redacted))
    if not chosen:
        shortest = min(meeting.tokens for meeting in known.values())
        raise UserFunctionError(
            f"chose no meeting. The budget is {budget:,} tokens, and the shortest has {shortest:,}."
        )
    drawn = [known[pair] for pair in chosen]
    if (tokens := sum(meeting.tokens for meeting in drawn)) > budget:
        raise UserFunctionError(
            f"chose {tokens:,} tokens, which is over the budget of {budget:,}. A meeting counts with its `tokens` in "
            "the pool, each time that it is chosen."
        )
    return drawn


def _not_in_the_pool(unknown: Sequence[tuple[str, ...]], are_swapped: bool, is_redacted: bool) -> str:
    if are_swapped:
        return "returned (meeting_id, domain). Put the domain first."
    which = f"{some_of([f'{domain:.80}/{name:.80}' for domain, name in unknown], 3)}."
    if is_redacted:  # An id from the user's own files may name someone.
        which = f"{len(unknown):,} in all. Redaction replaces an id that names someone, so use the pool's ids."
    return (
        f"chose meetings that are not in its pool: {which} The pool has only the training meetings of the scheme's "
        "domains, and never a dev or test meeting."
    )
