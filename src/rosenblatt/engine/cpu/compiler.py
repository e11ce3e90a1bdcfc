"""From IR text to the address of machine code in this process."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ... import source
from . import cache as disk
from .target import Target

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child forked while another thread is inside LLVM would wait for ever on LLVM's own lock.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )

seconds_compiling = 0.0
"""The time that this process has spent on kernels that were not in the disk cache."""


def address_of(label: str, key: object, target: Target, write_ir: Callable[[str], str]) -> int:
    """Load the function that `write_ir(name)` defines, compiling it unless it is on disk.

    `repr(key)` must hold all that the IR depends on, apart from this package's own source.
    """
    global seconds_compiling
    # The source stands in for the IR, since writing IR takes longer than a small fit.
    identity = repr((source.AT_IMPORT, llvmlite.__version__, target, key))
    name = f"{label}_{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
    with _lock:
        engine = _engine(target)
        if not engine.get_function_address(name):
            code = disk.read(name)
            if code is None:
                started = time.perf_counter()
                code = _machine(target).emit_object(optimised(write_ir(name), target))
                disk.write(name, code)
                seconds_compiling += time.perf_counter() - started
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
        address: int = engine.get_function_address(name)
    if not address:
        raise RuntimeError(f"LLVM did not load {name}. Delete {disk.folder()} and try again.")
    return address


def optimised(ir: str, target: Target) -> Any:
    """Parse IR and move its variables to registers. It is already vectorised and unrolled."""
    machine = _machine(target)
    module = llvm.parse_assembly(ir)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()  # One that is run twice aborts the process.
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
    return module


def new_machine(target: Target) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )


_machine = cache(new_machine)


@cache
def _engine(target: Target) -> Any:
    """Return the owner of all loaded code, which is never freed. It needs its own machine."""
    llvm.check_jit_execution()
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), new_machine(target))
