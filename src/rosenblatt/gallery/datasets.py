"""The data of the trained examples: made from formulas, or read from the book's own files.

The book's files are under a non-commercial licence, so they are not shipped, and nothing here is
derived from their points. As in the book, points are columns and a target is the last row.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ..arrays import Array as Array


class DataError(ValueError):
    """One of the book's files is missing or malformed."""


def _waves(random: RandomState) -> Array:
    x = np.sort(random.uniform(0, 1, 50))
    y = 2.5 * np.sin(9 * x) + 3 * np.tanh(14 * (x - 0.6))
    return np.array([x, y + random.normal(0, 0.45, x.shape)])


def _hook(random: RandomState) -> Array:
    turn = np.linspace(0, 1.15 * np.pi, 100)
    radius = 1 + 0.35 * turn
    return random.normal([radius * np.cos(turn), radius * np.sin(turn)], 0.06)


def _spread_points(count: int) -> Array:
    """Fill the unit square evenly, by the multiples of two irrational numbers."""
    return (0.5 + np.outer([0.7548776662, 0.5698402910], np.arange(count))) % 1


def _rings(random: RandomState) -> Array:
    x = _spread_points(150) + random.normal(0, 0.012, (2, 150))
    radius = np.hypot(*(x - 0.5))
    is_clear = (np.abs(radius - 0.2) > 0.025) & (np.abs(radius - 0.39) > 0.025)
    return np.vstack([x, np.digitize(radius, [0.39, 0.2])])[:, is_clear]


def _sine(random: RandomState) -> Array:
    x = np.linspace(0.02, 0.98, 21) + random.uniform(-0.015, 0.015, 21)
    return np.array([x, np.sin(2 * np.pi * x) + random.normal(0, 0.2, x.shape)])


def _ovals(random: RandomState) -> Array:
    x = _spread_points(130) + random.normal(0, 0.012, (2, 130))
    upper = np.hypot((x[0] - 0.3) / 0.2, (x[1] - 0.7) / 0.19)
    lower = np.hypot((x[0] - 0.66) / 0.26, (x[1] - 0.26) / 0.17)
    reach = np.minimum(upper, lower)
    return np.vstack([x, np.sign(reach - 1)])[:, np.abs(reach - 1) > 0.13]


def _horseshoe(random: RandomState) -> Array:
    turn = np.linspace(-0.6 * np.pi, 0.6 * np.pi, 100)
    return random.normal([np.sin(turn), -1.2 * np.cos(turn)], 0.045)


class _Dataset(NamedTuple):
    formula: Callable[[RandomState], Array]
    inputs: int
    has_target: bool
    labels: tuple[int, ...] = ()


DATASETS = {
    "universal_regression_samples_0.csv": _Dataset(_waves, 1, True),
    "universal_autoencoder_samples_0.csv": _Dataset(_hook, 2, False),
    "3_layercake_data.csv": _Dataset(_rings, 2, True, (0, 1, 2)),
    "noisy_sin_sample.csv": _Dataset(_sine, 1, True),
    "2_eggs.csv": _Dataset(_ovals, 2, True, (-1, 1)),
    "universal_autoencoder_samples.csv": _Dataset(_horseshoe, 2, False),
}


def load(name: str, folder: Path | None = None) -> tuple[Array, ...]:
    """Return ``(x, y)``, or ``(x,)``, from the file `name` in `folder`, or else from a formula."""
    dataset = DATASETS[name]
    table = dataset.formula(RandomState(0)) if folder is None else _read(folder / name, dataset)
    return (table[:-1], table[-1:]) if dataset.has_target else (table,)


def _read(path: Path, dataset: _Dataset) -> Array:
    if not path.is_file():
        raise DataError(f"{path} is missing. Leave out --data to use generated data.")
    try:
        with warnings.catch_warnings(action="ignore"):  # An empty file is reported below.
            table = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise DataError(f"{path} is not a table of comma-separated numbers: {error}") from None
    rows = dataset.inputs + (1 if dataset.has_target else 0)
    if len(table) != rows or table.shape[1] < 3:
        raise DataError(
            f"{path} should have {rows} rows and a column for each of 3 or more points, "
            f"but its shape is {table.shape}."
        )
    if not np.isfinite(table).all():
        raise DataError(f"{path} holds a value that is not a finite number.")
    if dataset.labels and set(table[-1]) != set(dataset.labels):
        raise DataError(f"The last row of {path} should hold the labels {dataset.labels}.")
    return table
