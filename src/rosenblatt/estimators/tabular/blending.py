"""Where events are few, a net does worse than logistic regression unless it is blended with one."""

import numpy as np
import scipy.optimize
from scipy.special import log_softmax

from ...arrays import Array
from ...training.table_net import Net
from .targets import HeldOut

_USUAL_WEIGHTS, _PULL = (0.5, 0.9), 3
"""Those of a net and its linear partner, and how firmly a blend is held to them, in nats."""


def blend(
    nets: list[Net], linear_nets: list[Net], held_out: HeldOut, linear_sums: Array
) -> list[Net]:
    """Weigh each net against its linear partner, and shift the classes, by the held-out rows."""
    both, y = np.stack([held_out.sums, linear_sums]).astype(float), held_out.y.astype(np.intp)
    centres = both.mean(axis=1)
    both -= centres[:, None]
    weights = np.ones(len(y)) if held_out.weights is None else held_out.weights
    weights = weights * len(np.unique(held_out.rows)) / weights.sum()  # Each row counts once.
    start = np.array([*_USUAL_WEIGHTS, *centres.mean(axis=0)])
    pulls = np.array([_PULL, _PULL, *[0.1] * both.shape[2]])

    def cost(values: Array) -> tuple[float, Array]:
        logs = log_softmax(values[0] * both[0] + values[1] * both[1] + values[2:], axis=1)
        slopes = np.exp(logs)
        slopes[np.arange(len(y)), y] -= 1
        slopes *= weights[:, None]
        gradient = np.array([*(both * slopes).sum(axis=(1, 2)), *slopes.sum(axis=0)])
        loss = -np.sum(weights * logs[np.arange(len(y)), y])
        return loss + np.sum(pulls * (values - start) ** 2), gradient + 2 * pulls * (values - start)

    bounds = [(0, 4)] * 2 + [(None, None)] * both.shape[2]
    found = scipy.optimize.minimize(cost, start, jac=True, bounds=bounds).x
    offsets = found[2:] - found[0] * centres[0] - found[1] * centres[1]
    return [
        net.blended((linear.graph, linear.parameters), found[:2], offsets)
        for net, linear in zip(nets, linear_nets)
    ]
