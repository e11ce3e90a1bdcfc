"""Rules that learn from one row at a time: `w += rate * step * x`.

Each takes the row's score `w @ x + b` and its target, and returns the step and the row's loss.
"""

import numpy as np

from .graph import Real


def margin(score: Real, sign: Real) -> tuple[Real, Real]:
    """Apply scikit-learn's rule, for which a score of exactly 0 is a mistake for either class."""
    return np.where(sign * score <= 0, sign, 0), np.maximum(-sign * score, 0)


def classic(score: Real, sign: Real) -> tuple[Real, Real]:
    """Step by Rosenblatt's `y - ŷ`, for the labels 0 and 1. A score of exactly 0 predicts 0."""
    return 1.0 * (sign > 0) - (score > 0), np.maximum(-sign * score, 0)


def least_mean_squares(score: Real, target: Real) -> tuple[Real, Real]:
    """Step by `y - ŷ` for a real target (Widrow and Hoff, 1960)."""
    return target - score, 0.5 * (target - score) ** 2


def shrink_by_l1(weight: Real, received: Real, owed: Real, scale: Real) -> tuple[Real, Real]:
    """Move `scale * weight` towards 0, but not past it, by the L1 penalty that it is still owed.

    This is the cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009).
    """
    lowered = np.maximum(weight - (owed + received) / scale, 0)
    raised = np.minimum(weight + (owed - received) / scale, 0)
    moved = np.where(weight > 0, lowered, np.where(weight < 0, raised, weight))
    return moved, received + scale * (moved - weight)
