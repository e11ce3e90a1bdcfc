"""The sizes of one core's data caches, which decide how large a product's blocks may be."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from . import compiler
from .target import Target

_INTEL_LEAF, _AMD_LEAF = 4, 0x8000001D
"""These questions to `cpuid` list the caches, in the same format."""
_MOST_CACHES = 8
_END_OF_LIST, _INSTRUCTIONS = 0, 2

_CPUID = """
define void @{name}(i32 %leaf, i32 %index, ptr %out) nounwind {{
%registers = call {{i32, i32, i32, i32}} asm "cpuid", "={{ax}},={{bx}},={{cx}},={{dx}},0,2"
    (i32 %leaf, i32 %index)
store {{i32, i32, i32, i32}} %registers, ptr %out
ret void
}}"""


class Sizes(NamedTuple):
    """In bytes."""

    level_1: int
    level_2: int


_USUAL = Sizes(32 * 1024, 512 * 1024)
"""For Arm, which tells only the operating system."""
_LEAST, _MOST = Sizes(32 * 1024, 256 * 1024), Sizes(64 * 1024, 2048 * 1024)
"""A virtual machine may report anything, and a larger level 2 is shared by several cores."""


@cache
def sizes(target: Target) -> Sizes:
    """Ask the processor, which works on every operating system. No result depends on the answer."""
    if not target.is_x86:
        return _USUAL
    llvm.initialize_native_asmparser()
    address = compiler.address_of("cpuid", (), target, lambda name: _CPUID.format(name=name))
    native = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)(address)

    def cpuid(leaf: int, index: int) -> list[int]:
        registers = (ctypes.c_uint32 * 4)()
        native(leaf, index, registers)
        return list(registers)

    return from_cpuid(cpuid)


def from_cpuid(cpuid: Callable[[int, int], list[int]]) -> Sizes:
    """`cpuid` takes a leaf and an index, and returns the registers eax, ebx, ecx and edx."""
    found = _bytes_by_level(cpuid, _INTEL_LEAF) or _bytes_by_level(cpuid, _AMD_LEAF)
    level_1, level_2 = found.get(1, _USUAL.level_1), found.get(2, _USUAL.level_2)
    return Sizes(
        min(max(level_1, _LEAST.level_1), _MOST.level_1),
        min(max(level_2, _LEAST.level_2), _MOST.level_2),
    )


def _bytes_by_level(cpuid: Callable[[int, int], list[int]], leaf: int) -> dict[int, int]:
    found = {}
    for index in range(_MOST_CACHES):
        eax, ebx, ecx, _ = cpuid(leaf, index)
        kind, level = _bits(eax, 0, 5), _bits(eax, 5, 3)
        if kind == _END_OF_LIST:
            break
        if kind != _INSTRUCTIONS:
            line, partitions, ways = _bits(ebx, 0, 12), _bits(ebx, 12, 10), _bits(ebx, 22, 10)
            # Each count is stored less one.
            found[level] = (line + 1) * (partitions + 1) * (ways + 1) * (ecx + 1)
    return found


def _bits(register: int, first: int, count: int) -> int:
    return (register >> first) & ((1 << count) - 1)
