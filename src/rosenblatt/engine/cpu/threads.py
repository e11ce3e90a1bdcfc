"""How many threads a step deserves, and the team that runs it."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import cache
from queue import SimpleQueue

import joblib
from threadpoolctl import ThreadpoolController

from . import thread_pool

WORK_PER_THREAD = 1_000_000
"""Multiply-adds in a step that pay for one more thread's barriers and cache traffic."""


def thread_count(n_jobs: int | None, work: int) -> int:
    """Return the threads for a step. `n_jobs` caps them as in joblib; None allows every core."""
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
    # `threadpool_limits` caps scikit-learn's MLP through these libraries, so it caps ours too.
    for library in _thread_pools().lib_controllers:
        cores = min(cores, library.num_threads or cores)
    # joblib's worker processes find their share of the cores in this variable.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    is_nested = joblib.parallel.get_active_backend()[0].nesting_level
    if limit.isdecimal() and int(limit) > 0:
        return min(int(limit), cores)
    return 1 if is_nested else cores


@cache
def _thread_pools() -> ThreadpoolController:
    """Find the loaded BLAS and OpenMP libraries, which takes some milliseconds."""
    return ThreadpoolController()


@cache
def yield_address() -> int:
    """Return the address of the system's function that gives up a core, for waiting kernels."""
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
    ended = threading.Event()
    waiting = iter(list(jobs))
    errors: list[BaseException] = []

    def raise_if_ended() -> None:
        if ended.is_set():
            raise CancelledError

    def work() -> None:
        try:
            for job in waiting:
                job(raise_if_ended)
        except BaseException as error:
            errors.append(error)
            ended.set()

    others: list[threading.Event] = []
    try:
        others += thread_pool.start(work, min(threads, len(jobs)) - 1)
        work()
        thread_pool.wait(others)
    finally:
        ended.set()
        thread_pool.wait(others)
    if errors:
        raise errors[0]


class Team:
    """Threads that one fit or prediction keeps to itself until it ends."""

    def __init__(self) -> None:
        self._threads: list[threading.Event] = []
        self._waiting: SimpleQueue[tuple[Callable[[], None], threading.Event] | None]
        self._waiting = SimpleQueue()

    def run(
        self, jobs: Sequence[Callable[[], None]], stop: Callable[[], None], watch: bool
    ) -> None:
        """Run jobs that share their work. When any one of them returns, all the work is done.

        Native code cannot hear Ctrl-C, so the caller runs a job itself only if the work is short.
        With `watch`, it waits for the other threads instead.
        """
        others = jobs if watch else jobs[1:]
        finished = threading.Event()
        try:
            self._threads += thread_pool.start(self._work, len(others) - len(self._threads))
            for job in others[: len(self._threads)]:
                self._waiting.put((job, finished))
            if watch and self._threads:
                thread_pool.wait([finished])
            else:
                jobs[0]()
        except BaseException:
            stop()
            self.close()
            raise

    def close(self) -> None:
        for _ in self._threads:
            self._waiting.put(None)
        thread_pool.wait(self._threads)
        self._threads.clear()

    def _work(self) -> None:
        for job, finished in iter(self._waiting.get, None):
            job()
            finished.set()
