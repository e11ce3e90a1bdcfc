"""The processor that we compile for, described by the few facts that the kernels depend on."""

from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

_NEOVERSE_WITH_BFDOT = ("neoverse-v", "neoverse-n2", "neoverse-n3")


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

    @property
    def has_bfloat16(self) -> bool:
        """Whether one instruction multiplies a whole vector of pairs of bfloat16."""
        if self.is_x86:
            return self.vector_bytes == 64 and "+avx512bf16" in self.features
        # LLVM does not list this feature of an Arm processor, but knows it from the name.
        return self.vector_bytes == 16 and self.cpu.startswith(_NEOVERSE_WITH_BFDOT)

    @property
    def gains_from_bfloat16(self) -> bool:
        """Intel's cores have the instruction too, but do no more with it than with float32."""
        return self.has_bfloat16 and self.cpu.startswith(("znver", "neoverse"))

    @property
    def loads_slower_than_it_multiplies(self) -> bool:
        """Zen 5 does three multiply-adds of 64 bytes in the time that it takes to load two."""
        return self.vector_bytes == 64 and self.cpu == "znver5"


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
