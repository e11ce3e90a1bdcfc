"""Importing this skips a module without the extra, and picks the interpreter without a GPU."""

import os

import numpy as np
import pytest
from helpers import assert_same_model

import rosenblatt

torch = pytest.importorskip("torch")
# Triton reads this when it is imported.
os.environ.setdefault("TRITON_INTERPRET", "0" if torch.cuda.is_available() else "1")
triton = pytest.importorskip("triton")

IS_INTERPRETED = triton.knobs.runtime.interpret
SMALL = {"hidden_layer_sizes": (7,), "batch_size": 16, "max_iter": 2, "learning_rate_init": 0.01}


def model(name, device="cuda", **options):
    options = {**SMALL, "random_state": 0, "dtype": "float32", **options}
    return getattr(rosenblatt, name)(device=device, **options)


def assert_fits_as_on_the_cpu(name, X, y, fit=None, tolerance=2e-5, **options):
    gpu, cpu = (model(name, device, **options).fit(X, y, **fit or {}) for device in ["cuda", "cpu"])
    assert np.isfinite(cpu.loss_curve_).all() and len(set(cpu.loss_curve_)) == cpu.n_iter_
    assert_same_model(gpu, cpu, tolerance)
    return gpu
