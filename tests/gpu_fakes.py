"""Stand-ins for a GPU. They hold the back end to the rules that real hardware would enforce."""

from contextlib import contextmanager, nullcontext
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import torch

from rosenblatt.engine.gpu import runtime


class FakeGraph:
    def __init__(self, cuda):
        self.cuda, self.launches, self.is_complete = cuda, [], False

    def capture_begin(self, capture_error_mode):
        assert capture_error_mode == "thread_local"
        assert self.cuda.current_stream is not None, "the default stream cannot be captured"
        self.cuda.outside_capture()
        self.cuda.capturing, self.stream = self, self.cuda.current_stream
        self.cuda.captures += 1

    def capture_end(self):
        assert self.cuda.capturing is self and self.cuda.current_stream is self.stream
        self.cuda.capturing, self.is_complete = None, True

    def replay(self):
        assert self.is_complete and self.launches
        assert self.cuda.current_stream is None, "replays must queue behind the uploads"
        self.cuda.outside_capture()
        self.cuda.replays += 1
        for launch in self.launches:
            launch()


class FakeCuda:
    """`torch.cuda`, with the CPU's memory. A graph keeps its launches with their arguments.

    `execute(function, grid, arguments, options)` carries out a launch.
    """

    def __init__(self, monkeypatch, execute):
        self.capturing = self.current_stream = None
        self.captures = self.replays = 0
        self.free, self.copied, self.execute, self._loaded = 2**33, [], execute, set()
        jit, triton = runtime.jit, import_module("triton")
        modules = {
            "torch": SimpleNamespace(
                **{name: getattr(torch, name) for name in ["float32", "float64", "int32", "int64"]},
                cuda=self,
                zeros=self._zeros,
                tensor=self._tensor,
                from_numpy=self._from_numpy,
            ),
            "triton": SimpleNamespace(
                jit=triton.jit, knobs=SimpleNamespace(runtime=SimpleNamespace(interpret=False))
            ),
        }
        monkeypatch.setattr(runtime, "import_module", lambda n: modules.get(n) or import_module(n))
        monkeypatch.setattr(runtime, "jit", lambda source: _Launcher(self, jit(source)))

    def outside_capture(self):
        assert self.capturing is None, "not permitted during a capture"

    def launch(self, function, grid, arguments, options):
        def run():
            self.execute(function, grid, arguments, options)

        if self.capturing:
            assert function in self._loaded, "a kernel cannot be loaded during a capture"
            assert self.current_stream is self.capturing.stream
            self.capturing.launches.append(run)
        else:
            assert self.current_stream is None
            run()
            self._loaded.add(function)

    def _zeros(self, shape, dtype, device):
        self.outside_capture()
        assert device == "cuda:0"
        return torch.zeros(shape, dtype=dtype)

    def _tensor(self, array, device):
        self.outside_capture()
        assert device == "cuda:0"
        self.copied.append(array.shape)
        return torch.tensor(array)

    def _from_numpy(self, array):
        self.outside_capture()
        return torch.from_numpy(array)

    @contextmanager
    def stream(self, stream):
        earlier, self.current_stream = self.current_stream, stream
        try:
            yield
        finally:
            self.current_stream = earlier

    Stream = object

    def CUDAGraph(self):
        return FakeGraph(self)

    def device(self, number):
        return nullcontext()

    def is_available(self):
        return True

    def mem_get_info(self):
        return self.free, 2**33

    def current_device(self):
        return 0

    memory_reserved = memory_allocated = current_device


class _Launcher:
    def __init__(self, cuda, function):
        self.cuda, self.function = cuda, function

    def __getitem__(self, grid):
        return lambda *arguments, **options: self.cuda.launch(
            self.function, grid, arguments, options
        )


class Watchdog:
    """Interprets launches, and fails where a GPU could go out of bounds or have a race.

    The interpreter runs one block at a time, and all of a block's threads in step, so by itself it
    shows neither.
    """

    def __init__(self, monkeypatch):
        builder = import_module("triton.runtime.interpreter").interpreter_builder
        load, store = builder.create_masked_load, builder.create_masked_store

        def note(pointers, mask, is_write):
            addresses = np.unique(pointers.data[np.broadcast_to(mask.data, pointers.data.shape)])
            self._accesses.append((builder.grid_idx[0], self._barriers, is_write, addresses))

        def watched_load(pointers, mask, *rest, **options):
            note(pointers, mask, False)
            return load(pointers, mask, *rest, **options)

        def watched_store(pointers, value, mask, *rest, **options):
            note(pointers, mask, True)
            return store(pointers, value, mask, *rest, **options)

        def barrier():
            self._barriers += 1

        monkeypatch.setattr(builder, "create_masked_load", watched_load)
        monkeypatch.setattr(builder, "create_masked_store", watched_store)
        monkeypatch.setattr(builder, "create_barrier", barrier)

    def __call__(self, function, grid, arguments, options):
        self._accesses, self._barriers = [], 0
        function[grid](*arguments, **options)
        spans = [(x.data_ptr(), x.data_ptr() + x.nbytes) for x in arguments if torch.is_tensor(x)]
        for *_, addresses in self._accesses:
            assert not addresses.size or any(
                start <= addresses[0] and addresses[-1] < stop for start, stop in spans
            ), "out of bounds"
        sizes = [len(access[-1]) for access in self._accesses]
        addresses = np.concatenate([access[-1] for access in self._accesses])
        blocks, barriers, writes = np.repeat([a[:-1] for a in self._accesses], sizes, axis=0).T
        shared = np.isin(addresses, addresses[writes == 1])
        order = np.flatnonzero(shared)[np.argsort(addresses[shared], kind="stable")]
        same = addresses[order][1:] == addresses[order][:-1]
        before, after = order[:-1][same], order[1:][same]
        assert (blocks[before] == blocks[after]).all(), "a race between blocks"
        unordered = (barriers[before] == barriers[after]) & (writes[before] | writes[after] == 1)
        assert not unordered.any(), "a race between threads"


class Compiler:
    """In place of running a launch, compiles it for a GPU as Triton would on meeting it."""

    def __init__(self, capability):
        triton = import_module("triton")
        target = import_module("triton.backends.compiler").GPUTarget("cuda", capability, 32)
        driver = SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: target,
        )
        triton.runtime.driver.set_active(driver)
        self.kernels = {}

    def __call__(self, function, grid, arguments, options):
        kernel = function.warmup(*arguments, grid=grid, **options)
        assert self.kernels.setdefault(function, kernel) is kernel, "it was compiled anew"
