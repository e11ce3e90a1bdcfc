"""Threads that stay for a moment after their work, since waking one is quicker than starting one.

A `ThreadPoolExecutor` would refuse all work once the main script has ended, and break at a `fork`.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

LINGER_SECONDS = 0.5
POLL_SECONDS = 0.05
"""On Windows, an endless wait does not hear Ctrl-C."""

_idle: list["_Helper"] = []
"""Whoever takes a helper out of this list owns it. One call on a list needs no lock."""


class _Helper(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="rosenblatt", daemon=True)
        self.jobs: SimpleQueue[tuple[Callable[[], None], threading.Event] | None] = SimpleQueue()

    def run(self) -> None:
        while True:
            try:
                if (given := self.jobs.get(timeout=LINGER_SECONDS)) is None:
                    return
            except Empty:
                with suppress(ValueError):  # Then it has just been taken, and a job is on its way.
                    _idle.remove(self)
                    return
                continue
            job, finished = given
            try:
                job()
                _idle.append(self)
            finally:
                del job, given  # They hold the caller's arrays.
                finished.set()


def start(job: Callable[[], None], count: int) -> list[threading.Event]:
    """Run a job on `count` threads, or on as many as there can be. Return events for their ends."""
    ends = []
    for _ in range(count):
        try:
            helper = _idle.pop()
        except IndexError:
            try:
                (helper := _Helper()).start()
            except RuntimeError:  # Python is exiting, or the system is at its limit of threads.
                break
        ends.append(threading.Event())
        helper.jobs.put((job, ends[-1]))
    return ends


def wait(ends: list[threading.Event]) -> None:
    for end in ends:
        while not end.wait(POLL_SECONDS):
            pass


def dismiss() -> None:
    """End the idle threads."""
    with suppress(IndexError):
        while True:
            (helper := _idle.pop()).jobs.put(None)
            helper.join()


if hasattr(os, "register_at_fork"):
    # Python warns of a fork beside other threads, and the child does not get them.
    os.register_at_fork(before=dismiss, after_in_child=_idle.clear)
