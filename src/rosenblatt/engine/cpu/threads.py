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

WORK_PER_THREAD = 1_000_000
"""Multiply-adds in a step that pay for one more thread's barriers and cache traffic."""

_POLL_SECONDS = 0.05
"""On Windows, an endless wait does not hear Ctrl-C."""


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

    others: list[threading.Thread] = []
    try:
        _start(others, min(threads, len(jobs)) - 1, work)
        work()
        _join(others)
    finally:
        ended.set()
        _join(others)
    if errors:
        raise errors[0]


class Team:
    """Threads that live only as long as one fit or prediction, so `fork` has nothing to break."""

    def __init__(self) -> None:
        self._threads: list[threading.Thread] = []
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
            _start(self._threads, len(others), self._work)
            for job in others[: len(self._threads)]:
                self._waiting.put((job, finished))
            if watch and self._threads:
                while not finished.wait(_POLL_SECONDS):
                    pass
            else:
                jobs[0]()
        except BaseException:
            stop()
            self.close()
            raise

    def close(self) -> None:
        for _ in self._threads:
            self._waiting.put(None)
        _join(self._threads)
        self._threads.clear()

    def _work(self) -> None:
        for job, finished in iter(self._waiting.get, None):
            job()
            finished.set()


def _start(threads: list[threading.Thread], count: int, work: Callable[[], None]) -> None:
    """Add to the running `threads` until there are `count`, or until no more can be started.

    A `ThreadPoolExecutor` would refuse all work once the main script has ended.
    """
    while len(threads) < count:
        thread = threading.Thread(target=work, name="rosenblatt", daemon=True)
        try:
            thread.start()
        except RuntimeError:  # Python is exiting, or the system is at its limit of threads.
            return
        threads.append(thread)


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        while thread.is_alive():
            thread.join(_POLL_SECONDS)
