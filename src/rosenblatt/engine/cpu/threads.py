"""How many threads a step deserves, and the team that runs it."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache

import joblib

WORK_PER_THREAD = 1_000_000
"""Multiply-adds in a step that pay for one more thread's barriers and cache traffic."""


def thread_count(n_jobs: int | None, work: int) -> int:
    """`n_jobs` is a cap, negative as in joblib. None stands for the cores that we may use."""
    worthwhile = work // WORK_PER_THREAD
    if worthwhile < 2 or n_jobs == 1:
        return 1
    return max(1, min(worthwhile, usable_cores(n_jobs)))


def usable_cores(n_jobs: int | None) -> int:
    # joblib knows about affinity and container quotas. A core's second hardware thread would only
    # compete with the first for the same multipliers.
    cores: int = joblib.cpu_count(only_physical_cores=True)
    if n_jobs is not None:
        return min(n_jobs, cores) if n_jobs > 0 else cores + 1 + n_jobs
    # joblib's worker processes find their share of the cores in this variable.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    is_nested = joblib.parallel.get_active_backend()[0].nesting_level
    if limit.isdecimal() and int(limit) > 0:
        return min(int(limit), cores)
    return 1 if is_nested else cores


@cache
def yield_address() -> int:
    """The system's function that gives up a core, for kernels that have waited too long."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def side_by_side(jobs: Sequence[Callable[[Callable[[], None]], None]], threads: int) -> None:
    """Run independent jobs. Each is given a function to call often, which raises if it must end."""
    if min(threads, len(jobs)) == 1:
        for job in jobs:
            job(lambda: None)
        return
    ended, waiting = threading.Event(), iter(list(jobs))

    def check_in() -> None:
        if ended.is_set():
            raise CancelledError

    def work() -> None:
        for job in waiting:
            job(check_in)

    with ThreadPoolExecutor(threads, "rosenblatt") as pool:
        try:
            others = [pool.submit(work) for _ in range(min(threads, len(jobs)) - 1)]
            work()
            while wait(others, timeout=0.05).not_done:  # An endless wait may not hear Ctrl-C.
                pass
            for other in others:
                other.result()
        finally:
            ended.set()


class Team:
    """Threads that live only as long as one fit or prediction, so `fork` has nothing to break."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pool: ThreadPoolExecutor | None = None

    def run(
        self, jobs: Sequence[Callable[[], None]], stop: Callable[[], None], watch: bool
    ) -> None:
        """Run jobs of which any one, on returning, has seen all the work finished.

        Native code cannot hear Ctrl-C, so the caller either takes a short job itself or, for a
        long one, only keeps `watch`.
        """
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._size, "rosenblatt")
        try:
            futures = [self._pool.submit(job) for job in (jobs if watch else jobs[1:])]
            if not watch:
                jobs[0]()
            while watch and wait(futures, timeout=0.05).not_done:
                pass
        except BaseException:
            stop()
            self.close()
            raise

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
