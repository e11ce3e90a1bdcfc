"""The caches' sizes, against what Linux reports and against known processors."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rosenblatt import MLPClassifier
from rosenblatt.engine.cpu import core_caches, machine, target

KIB = 1024
FOLDERS = sorted(Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cache/index*"))


@pytest.mark.skipif(not (FOLDERS and target.host().is_x86), reason="Needs Linux on x86")
def test_the_sizes_are_those_that_linux_reports():
    reported = {1: set(), 2: set(), 3: set(), 4: set()}
    for folder in FOLDERS:
        level, kind, size = ((folder / name).read_text() for name in ("level", "type", "size"))
        if kind.strip() != "Instruction":
            reported[int(level)].add(min(int(size.strip("K\n")), 2048) * KIB)
    found = core_caches.sizes(target.host())
    assert found.level_1 in reported[1] and found.level_2 in reported[2]


def entry(kind, level, ways, size):
    return [kind | level << 5, 63 | (ways - 1) << 22, size // (64 * ways) - 1, 0]


@pytest.mark.parametrize(
    "leaf, level_1, level_2, expected",
    [
        (4, (12, 48), (10, 1280), (48, 1280)),  # Alder Lake's large cores, which have only AVX2.
        (4, (8, 32), (16, 1024), (32, 1024)),  # Skylake's servers, which have AVX-512.
        (0x8000001D, (8, 32), (8, 512), (32, 512)),  # Zen 3.
        (4, (8, 8), (16, 65536), (32, 2048)),
        (None, (8, 32), (8, 256), (32, 512)),
    ],
)
def test_either_makers_list_is_read_and_kept_within_reason(leaf, level_1, level_2, expected):
    listed = [
        entry(1, 1, level_1[0], level_1[1] * KIB),
        entry(2, 1, 8, 64 * KIB),
        entry(3, 2, level_2[0], level_2[1] * KIB),
    ]

    def cpuid(asked, index):
        return listed[index] if asked == leaf and index < len(listed) else [0] * 4

    assert core_caches.from_cpuid(cpuid) == (expected[0] * KIB, expected[1] * KIB)


def test_no_result_depends_on_the_sizes(every_width, monkeypatch):
    X = np.random.default_rng(0).standard_normal((200, 600), np.float32)
    models = []
    for sizes in (core_caches._LEAST, core_caches._MOST):
        monkeypatch.setattr(core_caches, "sizes", lambda _, sizes=sizes: sizes)
        machine._compile.cache_clear()
        model = MLPClassifier((400, 300), random_state=0)
        models.append(model.partial_fit(X, X[:, 0] > 0, classes=[False, True]))
    machine._compile.cache_clear()
    assert models[0].loss_ == models[1].loss_
    for small, large in zip(models[0].coefs_, models[1].coefs_):
        assert_array_equal(small, large)
