"""The processor that we compile for, described by the few facts that the kernels depend on."""

from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int
    """How many vector registers there are."""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))


@cache
def host() -> Target:
    """Describe this machine: AVX-512, AVX2, NEON, or else 16-byte vectors as in SSE2."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list them on every system; the baseline always runs.
        features = llvm.FeatureMap()
    cpu = llvm.get_host_cpu_name() if features else "generic"
    target = Target(llvm.get_process_triple(), cpu, features.flatten(), 16, 16)
    if features.get("avx512f"):
        return target._replace(vector_bytes=64, registers=32)
    if features.get("avx2"):
        return target._replace(vector_bytes=32)
    return target._replace(registers=32) if target.is_arm else target
