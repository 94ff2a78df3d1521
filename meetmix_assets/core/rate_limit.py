"""Keeps the calls to a server within a rate limit that only the server's refusals reveal."""

import time

_LONGEST_GUESSED_PAUSE = 60.0


class RateLimit:
    """Halves the number of simultaneous calls at a refusal, and adds one after each round of answers."""

    def __init__(self, most_calls: int) -> None:
        self._most = self._allowed = most_calls
        self._answers = self._pauses = 0
        self._paused_until = 0.0
        self._refused_since: float | None = None

    @property
    def allowed(self) -> int:
        """How many calls may be under way now. It is 0 during a pause."""
        return 0 if time.monotonic() < self._paused_until else self._allowed

    @property
    def seconds_without_an_answer(self) -> float:
        """The time from the first refusal since the last answer to the end of the pause."""
        return 0.0 if self._refused_since is None else self._paused_until - self._refused_since

    def answered(self) -> None:
        self._answers, self._pauses, self._refused_since = self._answers + 1, 0, None
        if self._answers > self._allowed:
            self._answers, self._allowed = 0, min(self._most, self._allowed + 1)

    def refused(self, retry_after: float | None) -> None:
        now = time.monotonic()
        if now >= self._paused_until:  # Calls that were sent together are refused together, and count once.
            self._answers, self._allowed, self._pauses = 0, max(1, self._allowed // 2), self._pauses + 1
        pause = retry_after or min(2.0 ** (self._pauses - 1), _LONGEST_GUESSED_PAUSE)
        self._paused_until = max(self._paused_until, now + pause)
        self._refused_since = self._refused_since or now
