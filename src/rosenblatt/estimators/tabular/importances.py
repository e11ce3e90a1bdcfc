"""How much each column of a table matters to a bag of nets."""

import numpy as np

from ...arrays import Array
from ...engine.trainer import Data
from ...tables.encoding import Encoder
from ...training.table_net import Net
from .bag import Inputs, level_codes, level_matrix
from .bagging import Trained

_ROWS, _PREDICTIONS = 1200, 60_000
"""Held-out rows, of all nets together. A narrow table gets more, up to these predictions."""
_FEWEST_ROWS = 4
"""For each net, however short the time."""
_TRIALS = 100
"""Each trial passes over all columns, so a wider table's columns are first tried in groups."""
_CELLS_AT_ONCE = 2**20
_BATCHES = 48


def by_shuffling(
    encoder: Encoder, trained: Trained, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Return each column's share in the error that shuffling adds, and its standard error."""
    inputs = trained.bag.inputs
    places = _places(encoder, inputs)
    harms = _harms(trained, places, random)
    gains, wide = harms[: len(encoder.columns)], harms[len(encoder.columns) :]
    if inputs.wide is not None:
        # The scores sum several columns, which share their harm as they share their variance.
        columns = [*enumerate(encoder.columns.values())]
        with_levels = np.array([i for i, column in columns if column.levels is not None], int)
        with_words = [i for i, column in columns if column.vocabulary is not None]
        of_terms, of_texts = np.split(
            wide[-1] * trained.wide_shares[:, None], [len(inputs.wide.terms)]
        )
        np.add.at(gains, with_levels[inputs.wide.terms], (of_terms + wide[:-1])[:, None] / 2)
        gains[with_words] += of_texts
    gains[[not column.is_used for column in encoder.columns.values()]] = 0
    means = gains.mean(axis=1).clip(0)
    total = means.sum() or 1
    # A share is a ratio, whose total is uncertain too.
    shares, counted = means / total, gains.sum(axis=0)
    deviations = (gains - shares[:, None] * counted).std(axis=1) / total
    return shares, np.minimum(deviations / np.sqrt(max(1, gains.shape[1] - 1)), 1)


def _places(encoder: Encoder, inputs: Inputs) -> list[list[slice]]:
    """Return the nets' positions and codes for each column, then each term, then all scores."""
    before = np.append(0, np.cumsum(inputs.looked_up > 0)).tolist()
    places = [
        [numbers, slice(before[code.start], before[code.stop])]
        for _, _, numbers, code in encoder.places()
    ]
    if inputs.wide is not None:
        starts = range(len(inputs.factors), len(inputs.factors) + len(inputs.wide.terms) + 1)
        no_codes = slice(before[-1], before[-1])
        places += [[slice(a, b), no_codes] for a, b in zip(starts, [*starts[1:], inputs.numbers])]
    return places


def _harms(trained: Trained, places: list[list[slice]], random: np.random.RandomState) -> Array:
    """Return the error that shuffling each of the places adds, in each of a few batches of rows."""
    pairs = [*zip(trained.bag.nets, trained.held_out)]
    trials = 1 + (len(places) if len(places) <= _TRIALS else 2 * _TRIALS)
    count = min(max(_ROWS, _PREDICTIONS / trials), trained.workshop.plan.importance_rows / trials)
    each = max(_FEWEST_ROWS, int(count) // len(pairs))
    samples = [random.permutation(data.rows)[:each] for _, data in pairs]

    def harm(groups: list[range]) -> Array:
        spans = [
            [slice(a.start, b.stop) for a, b in zip(places[group[0]], places[group[-1]])]
            for group in groups
        ]
        errors = np.hstack(
            [
                _errors(trained, net, data._replace(rows=rows), [[], *spans])
                for (net, data), rows in zip(pairs, samples)
            ]
        )
        batches = np.array_split(errors[1:] - errors[0], min(_BATCHES, errors.shape[1]), axis=1)
        return np.column_stack([batch.sum(axis=1) for batch in batches])

    columns = range(len(places))
    size = -(-len(columns) // _TRIALS)
    groups = [columns[start : start + size] for start in columns[::size]]
    found = harm(groups)
    gains = np.repeat(found / size, size, axis=0)[: len(columns)]
    if size > 1:
        worst = np.argsort(-found.sum(axis=1))[: max(1, _TRIALS // size)]
        singles = [j for i in worst for j in groups[i]]
        gains[singles] = harm([columns[j : j + 1] for j in singles])
    return gains


def _errors(trained: Trained, net: Net, data: Data, trials: list[list[slice]]) -> Array:
    """Return each row's error in each trial, which shuffles some positions and some codes."""
    rows, bag = data.rows, trained.bag
    own = [data.X[rows], level_codes(data.levels[rows])]
    others = [np.roll(part, 1, axis=0) for part in own]
    weights = 1 if data.sample_weight is None else data.sample_weight[rows]
    cells = sum(part.size for part in own) + len(rows) * net.graph.outputs
    at_once, errors = max(1, _CELLS_AT_ONCE // cells), []
    for start in range(0, len(trials), at_once):
        some = trials[start : start + at_once]
        parts = [np.tile(part, (len(some), 1, 1)) for part in own]
        for i, places in enumerate(some):
            for part, other, place in zip(parts, others, places):
                part[i, :, place] = other[:, place]
        positions, codes = (np.concatenate(part) for part in parts)
        sums = net.sums(positions, level_matrix(codes, bag.inputs.level_count))
        each = trained.workshop.problem.goal.errors(
            sums, np.concatenate([data.y[rows]] * len(some))
        )
        errors.append(each.reshape(len(some), -1) * weights)
    return np.concatenate(errors)
