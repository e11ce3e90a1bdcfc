"""Set rows aside for validation."""

import math

import numpy as np

from ..arrays import Array


def split(
    rows: int, fraction: float, random: np.random.RandomState, classes: Array | None = None
) -> tuple[Array, Array]:
    """Return the training and validation rows, stratified by the class numbers if they are given.

    These are the rows of scikit-learn's `train_test_split`, in a fraction of its time and memory.
    """
    if classes is not None and (obstacle := obstacle_to_stratifying(classes, fraction)):
        raise ValueError(f"{obstacle} Add rows, or set early_stopping=False.")
    held_out = held_out_rows(rows, fraction)
    if classes is None:
        order = random.permutation(rows).astype(np.intp, copy=False)  # It is int32 on Windows.
        return order[held_out:], order[:held_out]

    counts = _counts(classes)
    kept = _apportion(rows - held_out, counts, random)
    _apportion(held_out, counts - kept, random)  # It gets all the rest, but may draw lots.
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(counts)[:-1])
    for group in members:
        random.shuffle(group)
    training = np.concatenate([group[:n] for group, n in zip(members, kept)])
    validation = np.concatenate([group[n:] for group, n in zip(members, kept)])
    random.shuffle(training)
    random.shuffle(validation)
    return training, validation


def held_out_rows(rows: int, fraction: float) -> int:
    held_out = math.ceil(fraction * rows)
    if held_out < 2:
        raise ValueError(
            "The validation set is too small. Increase 'validation_fraction' or the size of "
            "your dataset."
        )
    if held_out >= rows:
        raise ValueError(f"validation_fraction={fraction} leaves no rows to train on. Lower it.")
    return held_out


def obstacle_to_stratifying(classes: Array, fraction: float) -> str | None:
    counts, held_out = _counts(classes), math.ceil(fraction * len(classes))
    if counts.min() < 2:
        lone = np.flatnonzero(np.bincount(classes.astype(np.intp)) == 1).tolist()
        # scikit-learn's MLP, whose wording programs match, calls two classes False and True.
        names = [str(bool(number)) for number in lone] if classes.max() <= 1 else lone
        return (
            "The least populated classes in y have only 1 member, which is too few to split. "
            f"Classes with too few members are: {names} (by their place in classes_)."
        )
    if min(held_out, len(classes) - held_out) < len(counts):
        return (
            f"The validation set is too small, or the rest is: validation_fraction={fraction} "
            f"leaves one side with fewer rows than the {len(counts)} classes."
        )
    return None


def _counts(classes: Array) -> Array:
    counts = np.bincount(classes.astype(np.intp))
    return counts[counts > 0]


def _apportion(places: int, counts: Array, random: np.random.RandomState) -> Array:
    """Share places by largest remainder, drawing lots among equals."""
    exact = counts / counts.sum() * places
    shares: Array = np.floor(exact).astype(np.intp)
    remainders = exact - shares
    for remainder in np.unique(remainders)[::-1]:
        if (left := places - shares.sum()) <= 0:
            break
        equals = np.flatnonzero(remainders == remainder)
        shares[random.choice(equals, min(left, len(equals)), replace=False)] += 1
    return shares
