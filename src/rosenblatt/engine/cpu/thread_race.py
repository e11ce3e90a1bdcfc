"""How many threads are fastest, found out by timing each choice as it works.

On one machine, the same step on two threads took 24 µs at some moments and 56 µs at others, against
36 µs on one. No rule could know which, and every choice gives the same bits.
"""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

_TRIAL_SECONDS, _TRIAL_STEPS = 0.0015, 2
"""A trial lasts this long, so that waking the threads and moving the data hardly count."""

_FIRST_STEPS = 32

_LOST_SHARE = 1 / 40
"""The share of all the time that trials may lose."""
_LONGEST_PAUSE = 10
"""The most seconds between trials, however much the last one lost."""

_SPARE_TASKS, _UNEVEN_FROM = 3, 4
"""From so many threads on, some cores may be slow. Fast ones can take their spare tasks."""


class Crew(NamedTuple):
    threads: int
    tasks: int


def crews(threads: int) -> list[Crew]:
    """Return the choices: one thread, all of them, and then ever fewer."""
    counts = [threads, *(2**i for i in reversed(range(1, (threads - 1).bit_length())))]
    found = [Crew(count, count) for count in dict.fromkeys([1, *counts])]
    if threads >= _UNEVEN_FROM:
        found.append(Crew(threads, _SPARE_TASKS * threads))
    return found


class _Timing(NamedTuple):
    step_seconds: float
    when: float
    """The seconds that the race had run by then."""


class ThreadRace:
    def __init__(self, count: int) -> None:
        self.count, self._clock = count, 0.0
        self._latest: dict[int, _Timing] = {}
        self._credit = _TRIAL_SECONDS * (count - 1)

    def turns(self, steps: int) -> Iterator[tuple[range, int]]:
        """Cut steps into turns, each for the crew of some number. Report each one as it ends."""
        start = 0
        while start < steps:
            crew, count = self._next_turn() if self._latest else (1, _FIRST_STEPS)
            yield range(start, min(steps, start + count)), crew
            start += count

    def report(self, crew: int, steps: int, seconds: float) -> None:
        if self._latest and crew != (best := self._best()):
            lost = max(seconds - steps * self._latest[best].step_seconds, seconds / 4)
            self._credit = max(self._credit - lost, -_LOST_SHARE * _LONGEST_PAUSE)
        else:
            self._credit += _LOST_SHARE * seconds
        self._clock += seconds
        # Fits in several threads share a race, so this is replaced and never changed.
        self._latest = self._latest | {crew: _Timing(max(seconds, 1e-9) / steps, self._clock)}

    def _best(self) -> int:
        latest = self._latest
        return min(latest, key=latest.__getitem__)

    def _next_turn(self) -> tuple[int, int]:
        """Return a crew and its steps: the best for all, or another for a trial if one is due."""
        best, latest = self._best(), self._latest
        least = latest[best].step_seconds
        trial = max(_TRIAL_SECONDS, _TRIAL_STEPS * least)
        if self._credit < trial:
            return best, sys.maxsize
        if untried := [crew for crew in [*range(1, self.count), 0] if crew not in latest]:
            return untried[0], math.ceil(trial / least)

        def urgency(crew: int) -> float:
            """Crews that came near the best are tried more often."""
            return (self._clock - latest[crew].when) / (latest[crew].step_seconds - 0.75 * least)

        crew = max(latest.keys() - {best}, key=urgency)
        return crew, math.ceil(trial / latest[crew].step_seconds)
