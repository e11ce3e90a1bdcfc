"""The networks that are timed, and their data."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    name: str
    widths: tuple[int, ...]
    batch: int
    rows: int
    epochs: int
    activation: str = "relu"
    dtype: str = "float32"
    density: float = 1
    """The share of X that is not zero."""
    deep: bool = False
    """Whether the hidden layers, of one width, have normalization and residual connections."""

    def __str__(self):
        layers = (
            "-".join(map(str, self.widths))
            if len(self.widths) < 8
            else f"{len(self.widths) - 2} layers"
        )
        return f"{self.name} {layers} / {self.batch}"

    @property
    def steps(self):
        return self.rows // self.batch * self.epochs

    @property
    def flops(self):
        """Of one step: three products for each layer, less the first layer's backward one."""
        weights = [a * b for a, b in pairwise(self.widths)]
        return self.batch * (6 * sum(weights) - 2 * weights[0])

    def data(self):
        """Classes that can be learned, so that gradients and activations look like real ones."""
        random = np.random.default_rng(0)
        X = random.standard_normal((self.rows, self.widths[0])).astype(self.dtype)
        if self.density < 1:
            X *= random.random(X.shape) < self.density
        y = (X @ random.standard_normal((self.widths[0], self.widths[-1]))).argmax(axis=1)
        y[: self.widths[-1]] = np.arange(self.widths[-1])
        return X, y


SIX = [
    Workload("tiny", (2, 10, 10, 10, 3), 96, 4800, 60, "tanh"),
    Workload("small", (16, 32, 32, 3), 32, 4800, 20),
    Workload("default", (64, 100, 10), 200, 10000, 20),
    Workload("mnist", (784, 128, 10), 200, 10000, 8),
    Workload("table", (54, 256, 256, 256, 7), 256, 10240, 6),
    Workload("wide", (512, 1024, 1024, 10), 512, 5120, 3),
]

LIKE_THEM = [
    Workload("like", (3, 13, 7, 5), 75, 3750, 60, "tanh"),
    Workload("like", (21, 45, 27, 4), 50, 5000, 25),
    Workload("like", (90, 150, 6), 128, 8960, 15),
    Workload("like", (600, 200, 26), 150, 9000, 6),
    Workload("like", (37, 300, 200, 100, 9), 300, 9000, 8),
    Workload("like", (300, 1500, 700, 20), 400, 4000, 3),
]

LARGE = [*SIX[3:], *LIKE_THEM[3:], Workload("like", (400, 900, 1100, 14), 400, 4000, 3)]

DEEP = [
    Workload("4 × 256", (54, 256, 256, 256, 256, 7), 256, 10240, 4, deep=True),
    Workload("40 × 48", (64, *[48] * 40, 10), 200, 4000, 4, deep=True),
]

EXTREMES = [
    Workload("batch 1", (64, 100, 10), 1, 1000, 3),
    Workload("batch 8", (64, 100, 100, 10), 8, 4000, 5),
    Workload("all rows", (64, 100, 10), 20000, 20000, 20),
    Workload("features", (5000, 100, 10), 200, 4000, 4),
    Workload("classes", (64, 100, 1000), 200, 10000, 4),
    Workload("80% zeros", (784, 128, 10), 200, 10000, 8, density=0.2),
    Workload("deep", (32, *[64] * 20, 5), 128, 6400, 6),
]
