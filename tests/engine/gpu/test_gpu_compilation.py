"""Compile the kernels for an H100, in a process where Triton does not interpret."""

import json
import os

import pytest
from gpu_helpers import model
from helpers import TESTS, classes, run_python, targets

WORKLOADS = {
    "small": ((16, 32, 32, 3), 32, 2),
    "default": ((64, 100, 10), 200, 2),
    "mnist": ((784, 128, 10), 200, 3),
    "table": ((54, 256, 256, 256, 7), 256, 7),
    "wide": ((512, 1024, 1024, 10), 512, 6),
}
"""The widths, the batch, and the launches that a step takes."""


def report():
    """Fit on a fake GPU that compiles each launch, and print what became of the kernels."""
    import gpu_fakes
    import numpy as np
    from scipy.special import erf, expit

    def everything(z):
        waves = np.sin(z) * np.cos(z) + erf(z) + expit(z) + np.expm1(z) + np.log1p(abs(z) ** 1.5)
        return np.where((z > 0) & ~(z > np.inf) | (z == 1e-42), np.tanh(z), np.sqrt(waves))

    compiler, found = gpu_fakes.Compiler(90), {}
    gpu_fakes.FakeCuda(pytest.MonkeyPatch(), compiler)

    def fit(case, name, data, **options):
        compiler.kernels.clear()
        model(name, **options).fit(*data)
        found[case] = [
            {"shared": kernel.metadata.shared, "tf32": ".tf32" in kernel.asm["ptx"]}
            for kernel in compiler.kernels.values()
            if kernel.asm["cubin"]
        ]

    for case, (widths, batch, _) in WORKLOADS.items():
        data = classes(3 * batch, widths[0], widths[-1])
        fit(
            case,
            "MLPClassifier",
            data,
            hidden_layer_sizes=widths[1:-1],
            batch_size=batch,
            tf32=True,
        )
    options = {"activation": everything, "dropout": 0.1, "weight_decay": 0.1, "batch_size": 1}
    fit("formulas", "MLPRegressor", targets(20), loss="huber", **options)
    options = {"label_smoothing": 0.1, "class_weight": "balanced", "solver": "lbfgs"}
    fit("chunks", "MLPClassifier", classes(1500, 9, 300), hidden_layer_sizes=(700,), **options)
    print(json.dumps(found))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("triton"))
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": cache}
    code = """
        import warnings
        from engine.gpu.test_gpu_compilation import report
        warnings.filterwarnings("error", module="triton")
        report()
    """
    return json.loads(run_python(code, cwd=TESTS, env=environment))


@pytest.mark.parametrize("case", WORKLOADS)
def test_a_step_takes_few_launches(kernels, case):
    # One more kernel moves the cursor, once for each graph.
    assert len(kernels[case]) == WORKLOADS[case][-1] + 1


def test_shared_memory_suffices_on_a_small_gpu(kernels):
    assert 0 < max(k["shared"] for case in kernels.values() for k in case) <= 99 * 1024


def test_only_those_who_ask_get_tf32(kernels):
    rounded = {case for case, its in kernels.items() if any(k["tf32"] for k in its)}
    assert rounded == set(WORKLOADS) < set(kernels)
