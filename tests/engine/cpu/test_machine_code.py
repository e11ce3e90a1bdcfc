"""The code for processors that are not here: it must compile, stand alone and stay in registers."""

import pytest
from helpers import run_python

SCRIPT = """
import re
import llvmlite.binding as llvm
import numpy as np
from rosenblatt import MLPClassifier
from rosenblatt.engine.cpu import compiler, kernel, target, threads

wanted = target.Target(*{description})
here = target.host()._replace(vector_bytes=wanted.vector_bytes, registers=wanted.registers)
target.host, threads.WORK_PER_THREAD, threads.usable_cores = lambda: here, 1, lambda n_jobs: 2
X = np.random.default_rng(0).random((300, 70), np.float32)
activation = lambda z: np.sin(z) + np.logaddexp(z, 0) ** 1.5 + np.tanh(z)
MLPClassifier((128, 70), activation, max_iter=1).fit(X, np.arange(300) % 3).predict(X)

llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
import gc
most = 0
for one in [x for x in gc.get_objects() if type(x) is kernel.Kernel]:
    for setup, forms, constants in one._addresses:
        ir = one.ir("f", setup._replace(target=wanted), forms, constants)
        text = compiler.new_machine(wanted).emit_assembly(compiler.optimised(ir, wanted))
        assert one.body.__name__ == "replay" or not re.search(r"\\t(callq?|blr?)\\t", text), text
        # A loop of one block that is mostly multiplications is a tile's inner loop.
        for label, body in re.findall(r"^(\\.LBB\\w+):\\n((?:\\t.*\\n)+)", text, re.M):
            body, jumps_back, _ = body.partition(label + "\\n")
            count = len(re.findall(r"\\t{multiply}", body))
            is_epilogue = re.search("div|sqrt|fcm|cmp[a-z]+ps", body)
            if jumps_back and one.body.__name__ == "product" and not is_epilogue:
                most = max(most, count)
                spills = re.search(r"mm\\d+, -?\\d*\\(%rsp|st[rp]\\tq.*sp", body)
                assert count < 8 or not spills, body
print(most)
"""


@pytest.mark.parametrize(
    "description, multiply, accumulators",
    [
        (("x86_64-unknown-linux-gnu", "skylake-avx512", "", 64, 32), r"vfmadd\d+ps.*zmm", 24),
        (("x86_64-unknown-linux-gnu", "haswell", "", 32, 16), r"vfmadd\d+ps.*ymm", 12),
        (("x86_64-unknown-linux-gnu", "x86-64", "", 16, 16), "mulps", 8),
        (("aarch64-unknown-linux-gnu", "neoverse-n1", "", 16, 32), "fmla", 24),
    ],
    ids=["avx512", "avx2", "sse2", "neon"],
)
def test_kernels_call_nothing_and_tiles_do_not_spill(description, multiply, accumulators):
    # In a process of its own, because LLVM exits if a target lacks an intrinsic.
    script = SCRIPT.format(description=description, multiply=multiply)
    assert int(run_python(script)) >= accumulators


BFLOAT16_SCRIPT = """
import re
import llvmlite.binding as llvm
import numpy as np
from rosenblatt import MLPClassifier
from rosenblatt.engine.cpu import compiler, core_caches, machine, target
from rosenblatt.engine.cpu.kernels import copying, product

llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
target.Target.gains_from_bfloat16 = True  # An Intel core runs the real instruction in tests.
X, y = np.random.default_rng(0).random((64, 70), np.float32), np.arange(64) % 3
for wanted in [target.Target(*description) for description in {descriptions}]:
    # The steps are only recorded, so that nothing is compiled for this machine.
    target.host, compiler.address_of = lambda: wanted, lambda *_: 0
    machine.Machine.run, core_caches.sizes = lambda *_: None, lambda _: core_caches._USUAL
    MLPClassifier((80, 96, 112), max_iter=1, shuffle=False, dtype="bfloat16").fit(X, y)
    shapes, conversions = set(), set()
    for one in [product.product, copying.pack, copying.pair_columns, copying.transpose]:
        for setup, forms, constants in one._addresses:
            given = dict(constants)
            rounds = one is copying.pair_columns or given.get("pairing")
            if setup.target != wanted or not (rounds or given.get("paired")):
                continue
            module = compiler.optimised(one.ir("f", setup, forms, constants), wanted)
            text = compiler.new_machine(wanted).emit_assembly(module)
            assert not re.search(r"\\t(callq?|blr?)\\t", text), text
            if rounds:
                assert re.search(r"vcvtne2?ps2bf16|bfcvtn", text), text
                conversions.add((one, given.get("pairing")))
                continue
            counts = []
            for label, body in re.findall(r"^(\\.LBB\\w+):\\n((?:\\t.*\\n)+)", text, re.M):
                body, jumps_back, _ = body.partition(label + "\\n")
                if jumps_back and (count := len(re.findall(r"\\t(vdpbf16ps|bfdot)", body))):
                    counts.append(count)
                    # Nothing goes to the stack, and no word is shuffled or moved on its way.
                    assert not re.search(r"%rsp|\\bsp\\b|\\t(vperm|vpshuf|mov\\tv)", body), body
                    assert not re.search(r"vmov\\w+\\t%.mm", body), body
            assert max(counts) == given["tile"].rows * given["tile"].vectors
            shapes.add(max(counts))
    print(len(conversions), max(shapes))
"""


def test_bfloat16_selects_its_instructions_and_does_not_spill():
    descriptions = [
        ("x86_64-unknown-linux-gnu", cpu, "+avx512bf16", 64, 32)
        for cpu in ["znver4", "znver5", "sapphirerapids"]
    ]
    descriptions.append(("aarch64-unknown-linux-gnu", "neoverse-v1", "", 16, 32))
    printed = run_python(BFLOAT16_SCRIPT.format(descriptions=descriptions))
    assert printed.splitlines() == ["4 24"] * 4
