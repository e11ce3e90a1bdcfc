"""Whether a team really beats one thread, found out by timing both as they work.

On one machine, the same step on two threads took 24 µs at some moments and 56 µs at others, against
36 µs on one. No rule could know which, and either way the results have the same bits.
"""

from collections.abc import Iterator

_TRIAL_SECONDS = 0.0015
"""A trial of the slower way lasts this long, so that waking the threads hardly counts."""

_TRIAL_SHARE = 1 / 30
"""The share of all the time that goes to such trials."""


class ThreadRace:
    def __init__(self) -> None:
        self._team_seconds = self._alone_seconds = 0.0
        """The time that a step last took each way, or 0 if that way has not been tried."""
        self._credit = _TRIAL_SECONDS

    def turns(self, steps: int) -> Iterator[tuple[range, bool]]:
        """Cut steps into turns, each for the team or not. Report each turn's time as it ends."""
        start = 0
        while start < steps:
            team = self._team_seconds <= self._alone_seconds or not self._alone_seconds
            best = self._team_seconds if team else self._alone_seconds
            count = steps - start
            if not self._team_seconds:
                count = min(count, 32)
            elif self._credit >= max(_TRIAL_SECONDS, 8 * best):
                count = min(count, int(_TRIAL_SECONDS / best) + 1)
                team = not team
            yield range(start, start + count), team
            start += count

    def report(self, team: bool, steps: int, seconds: float) -> None:
        if team:
            own, other = self._team_seconds, self._alone_seconds
            self._team_seconds = seconds / steps
        else:
            own, other = self._alone_seconds, self._team_seconds
            self._alone_seconds = seconds / steps
        is_trial = other > 0 and not 0 < own <= other
        self._credit = 0 if is_trial else self._credit + _TRIAL_SHARE * seconds
