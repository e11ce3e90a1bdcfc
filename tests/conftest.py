import ctypes
import gc
import itertools
import mmap
import os
import signal
import sys
import tempfile
import threading
import time

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from rosenblatt.engine import predictor
from rosenblatt.engine.cpu import machine, memory, target, threads
from rosenblatt.engine.cpu.thread_race import ThreadRace

collect_ignore = ["gpu_fakes.py"]  # It has no examples to run, and needs the `gpu` extra.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return  # The workers inherit these, and so compile each kernel once between them.
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ["MPLBACKEND"] = "Agg"
    os.environ["ROSENBLATT_CACHE_DIR"] = folder.name
    # Many tests start a process, and each would compile our Python source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # One worker's idle threads would otherwise spin on the other workers' cores.
    os.environ.update(OPENBLAS_THREAD_TIMEOUT="4", OMP_WAIT_POLICY="passive")


def pytest_collection_modifyitems(items):
    """On Windows, Dask waits for five equal readings of the clock, which may never come."""
    expects_coarse_clock = sys.platform == "win32" and sys.version_info < (3, 13)
    if expects_coarse_clock and len({time.time() for _ in range(1000)}) > 200:
        for item in items:
            if "distributed" in item.nodeid or "scaling.md" in item.nodeid:
                item.add_marker(pytest.mark.skip("Dask cannot start with so fine a clock"))


def pytest_collection_finish():
    """Every collection of garbage would otherwise walk through all the imported libraries."""
    gc.collect()
    gc.freeze()


def _targets():
    """Every shape of vector. LLVM splits those that are wider than this machine's."""
    host = target.host()
    sse2 = host._replace(cpu="x86-64", features="") if host.is_x86 else host
    avx2 = host._replace(cpu="haswell", features="") if "+avx512f" in host.features else host
    return {
        "avx512": host._replace(vector_bytes=64, registers=32),
        "avx2": avx2._replace(vector_bytes=32, registers=16),
        "neon": host._replace(vector_bytes=16, registers=32),
        "sse2": sse2._replace(vector_bytes=16, registers=16),
    }


TARGETS = _targets()


@pytest.fixture(params=TARGETS)
def every_width(request, monkeypatch):
    monkeypatch.setattr(target, "host", lambda: TARGETS[request.param])
    return TARGETS[request.param]


@pytest.fixture(params=[False, True], ids=["along units", "along batch"])
def both_layouts(request, monkeypatch):
    monkeypatch.setattr(machine, "is_faster_along_batch", lambda *_: request.param)
    machine._compile.cache_clear()
    yield
    machine._compile.cache_clear()


@pytest.fixture
def bfloat16_anywhere(monkeypatch):
    """Use bfloat16 on any processor. The instructions are emulated where they are missing."""
    monkeypatch.setattr(target.Target, "gains_from_bfloat16", True)
    machine._compile.cache_clear()
    yield
    machine._compile.cache_clear()


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return np.dtype(request.param)


def _fenced_bytes(size, at_end):
    """Bytes between two pages that cannot be touched, right up against one of them."""
    page = mmap.PAGESIZE
    inner = -(-size // page) * page
    block = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(block.ctypes.data + start), page, 0) == 0
    start = page + (inner - size if at_end else 0)
    return block[start : start + size]


@pytest.fixture
def fence(monkeypatch):
    """Put guard pages round the engine's buffers, and return what does so for a caller's array.

    A stray access then ends the test run with a segmentation fault. Each buffer touches its
    upper guard three times in four, and else its lower one.
    """
    if os.name != "posix":
        return np.ascontiguousarray
    sides = np.random.default_rng(0)

    def allocate(sizes):
        buffers = [_fenced_bytes(size, sides.random() < 0.75) for size in sizes]
        return [(buffer, buffer.ctypes.data) for buffer in buffers]

    def fenced(array):
        ((buffer, _),) = allocate([array.nbytes])
        copy = buffer.view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy

    monkeypatch.setattr(memory, "allocate", allocate)
    monkeypatch.setattr(predictor, "_idle", threading.local())
    return fenced


@pytest.fixture
def any_thread_count(monkeypatch):
    """Make `n_jobs` the number of threads, however small the step and however few the cores.

    All the crews take turns, whichever is faster.
    """
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)

    def turns(race, steps):
        crews = itertools.cycle([1, *range(2, race.count), 1, 0])
        return [(range(i, min(i + 3, steps)), next(crews)) for i in range(0, steps, 3)]

    monkeypatch.setattr(ThreadRace, "turns", turns)
    monkeypatch.setattr(threads, "usable_cores", lambda n_jobs: n_jobs or 1)


@pytest.fixture
def no_collector():
    """Only reference counts free objects."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def ctrl_c_is_heard(no_collector):
    """A background job ignores it, and Python drops it in a callback of the garbage collector."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)
