"""Whether a team really beats one thread, found out by timing both as they work.

On one machine, the same step on two threads took 24 µs at some moments and 56 µs at others, against
36 µs on one. No rule could know which, and either way the results have the same bits.
"""

from collections.abc import Iterator

_TRIAL_SECONDS = 0.0015
"""Long enough that waking the threads hardly counts."""

_TRIAL_SHARE = 1 / 30
"""Of all the time, for the way that is losing."""


class ThreadRace:
    def __init__(self) -> None:
        self._step_seconds = {True: 0.0, False: 0.0}
        self._credit = _TRIAL_SECONDS

    def turns(self, steps: int) -> Iterator[tuple[range, bool]]:
        """Cut steps into turns, each for the team or not. Report each turn's time as it ends."""
        seconds, start = self._step_seconds, 0
        while start < steps:
            team = seconds[True] <= seconds[False] or not seconds[False]
            count = steps - start
            if not seconds[True]:
                count = min(count, 32)
            elif self._credit >= max(_TRIAL_SECONDS, 8 * seconds[team]):
                count, team = min(count, int(_TRIAL_SECONDS / seconds[team]) + 1), not team
            yield range(start, start + count), team
            start += count

    def report(self, team: bool, steps: int, seconds: float) -> None:
        known = self._step_seconds
        is_trial = known[not team] and not 0 < known[team] <= known[not team]
        self._credit = 0 if is_trial else self._credit + _TRIAL_SHARE * seconds
        known[team] = seconds / steps
