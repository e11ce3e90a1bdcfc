"""The perceptron: one unit that learns from one row at a time, so there is no product to tile."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

from ....formulas.graph import Formula
from ....formulas.perceptron_rules import shrink_by_l1
from ....formulas.tracing import trace
from ..ir import Type, Value, Variable, maximum, minimum, where
from ..kernel import Kernel, KernelBuilder
from ..lowering import lower
from ..views import Strided
from .rows import DenseRows, SparseRows

SETTINGS = {
    "rate": 1.0,
    "gain": 1.0,  # Multiplies a step but not the penalty.
    "bias_gain": 1.0,
    "positive": 1.0,  # The class that is learned against the rest.
    "positive_weight": 1.0,
    "negative_weight": 1.0,
    "l1": 0.0,
    "l2": 0.0,
}
STATE = ("bias", "scale", "owed", "absolute_sum", "square_sum")
"""The weights are `scale` times those stored, so that an L2 penalty costs one multiplication."""

NUMBERS = (*SETTINGS, *STATE)
"""The names of a unit's `numbers`, in the order in which they are stored."""

_DOUBLE = Type("double")


class Form(NamedTuple):
    """What a perceptron's kernel is compiled for."""

    rule: Formula
    classifies: bool
    l1: bool
    l2: bool


@Kernel
def learn(
    k: KernelBuilder,
    X: tuple[Strided, ...],
    targets: Strided,
    row_weights: Strided | None,
    weights: Strided,
    received: Strided,
    numbers: Strided,
    order: Strided,
    ahead: Value,
    out: Strided,
    *,
    form: Form,
) -> None:
    """Visit the rows in `order`, skipping those whose target is NaN.

    The loss and the number of mistakes are added to `out`.
    Rows are prefetched `ahead` visits before their turn.
    """
    rows = _rows(k, X)
    settings = {name: numbers.start[i] for i, name in enumerate(SETTINGS)}
    state = {name: Variable(numbers.start[NUMBERS.index(name)]) for name in STATE}
    bias, scale = state["bias"], state["scale"]
    loss, mistakes = Variable(out.start[0]), Variable(out.start[1])
    factor = _l2_factor(numbers)

    for row, soon, later in _visits(k, order, ahead):
        for column in (targets, row_weights):
            if column is not None:
                (column.start + soon).prefetch()
        product = rows.dot(row, weights, soon, later).to("double")
        target = targets.start[row].to("double")
        with k.when(target.equals(target)):
            rate = settings["rate"] * settings["gain"]
            if form.classifies:
                is_positive = target.equals(settings["positive"])
                target = where(is_positive, k.lift(1, _DOUBLE), -1)
                rate *= where(is_positive, settings["positive_weight"], settings["negative_weight"])
            score = (product * scale.value if form.l2 else product) + bias.value
            step, row_loss = lower(k, form.rule, [score, target], _DOUBLE)
            loss.value += row_loss
            if form.l1 or form.l2:
                l2_term = settings["l2"] * state["square_sum"].value * 0.5
                loss.value += l2_term + settings["l1"] * state["absolute_sum"].value
            if form.l2:
                state["absolute_sum"].value *= factor
                state["square_sum"].value *= factor * factor
                _shrink_by_l2(k, weights, scale, factor)
            with k.when(~step.equals(0)):
                mistakes.value += 1
                change = step * rate
                if row_weights is not None:
                    change *= row_weights.start[row].to("double")
                with k.when(~change.equals(0)):
                    _add_row(k, rows, row, weights, change, state, form)
                    bias.value += change * settings["bias_gain"]
            if form.l1:
                state["owed"].value += settings["l1"] * settings["rate"]
                _shrink_by_l1(k, rows, row, weights, received, state)

    for name in STATE:
        numbers.start[NUMBERS.index(name)] = state[name].value
    out.start[0], out.start[1] = loss.value, mistakes.value


@Kernel
def learn_in_place(
    k: KernelBuilder,
    X: tuple[Strided, ...],
    targets: Strided,
    row_weights: Strided | None,
    coef: Strided,
    intercept: Strided,
    numbers: Strided,
    seeds: Strided | None,
    order: Strided,
    ahead: Value,
    weights: Strided,
    work: Strided,
    renumbering: tuple[Strided, ...],
    out: Strided,
    *,
    form: Form,
) -> None:
    """Run one epoch for each row of `coef`, in the padded `weights`. `out` gets the mistakes.

    If anything is not finite, `out` gets -1 instead, and `coef` and `intercept` stay as they are.
    `weights` and `work`, which is for copies of the `numbers`, have a spare last row.
    Given room for `renumbering` sparse rows, `weights` holds only the columns that occur.
    """
    nan_check = Variable(k.lift(0, k.vector))  # It sums x - x, which is 0 only if x is finite.
    totals, received = _row(work, coef.rows), _row(weights, coef.rows)
    totals.start[0] = totals.start[1] = 0
    if renumbering:
        places, columns, indices = renumbering
        used = _renumber(k, X[1], places, columns, indices)
        X, weights = (X[0], indices, X[2]), weights._replace(columns=maximum(used, 1))
    elif len(X) == 1:
        for row in k.loop(X[0].rows):
            for _, x in DenseRows(k, *X).pieces(row):
                nan_check.value += x - x
    bias, scale = NUMBERS.index("bias"), NUMBERS.index("scale")
    for unit in k.loop(coef.rows):
        own, state = _row(weights, unit), _row(work, unit)
        for j in k.loop(weights.columns, k.lanes):
            for padded in (own, received):
                (padded.start + j).store(k.lift(0, k.vector))
        if renumbering:
            for j in k.loop(used):
                own.start[j] = coef.at(unit)[columns.start[j].to("i64")]
        else:
            for column, w in DenseRows(k, coef).pieces(unit):
                (own.start + column).store(w)
        for i in range(len(NUMBERS)):
            state.start[i] = numbers.at(unit, i).load()
        state.start[bias] = intercept.start[unit].to("double")
        for row in k.loop(order.columns):
            order.start[row] = row.to("i32")
        if seeds is not None:
            permutation.body(k, order, seeds._replace(start=seeds.start + unit))
        learn.body(
            k, X, targets, row_weights, own, received, state, order, ahead, totals, form=form
        )
        for j in k.loop(weights.columns, k.lanes):
            at = own.start + j
            w = at.load(k.lanes) * state.start[scale].to(k.real.element)
            at.store(w)
            nan_check.value += (w - w) + (state.start[bias] * 0).to(k.real.element)
    out.start[0] = -1
    with k.when(nan_check.value.reduce(operator.add).equals(0)):
        out.start[0] = totals.start[1].to("i64")
        for unit in k.loop(coef.rows):
            intercept.start[unit] = work.at(unit, bias).load().to(intercept.start.element)
            if renumbering:
                if form.l2:
                    _shrink_as_an_epoch_does(k, _row(coef, unit), numbers, order.columns)
                for j in k.loop(used):
                    coef.at(unit)[columns.start[j].to("i64")] = weights.at(unit)[j]
            else:
                for j in k.loop(coef.columns, k.lanes):
                    to = coef.at(unit, j)
                    to.store(weights.at(unit, j).load(k.lanes), k.first_lanes(coef.columns - j))


@Kernel
def learn_until_perfect(
    k: KernelBuilder,
    X: tuple[Strided, ...],
    targets: Strided,
    row_weights: Strided | None,
    weights: Strided,
    received: Strided,
    numbers: Strided,
    order: Strided,
    ahead: Value,
    by: Strided | None,
    spare: Strided | None,
    out: Strided,
    *,
    form: Form,
) -> None:
    """Run epochs until the weights get every row right, permuting `order` `by` another for each.

    A row of `out`, which must be zeros, gets an epoch's loss and mistakes, and then a 1 if the
    weights before it got some row wrong. The last row has no epoch, and only gets that verdict.
    """
    rows, epoch = _rows(k, X), Variable(k.lift(0))
    is_wrong = Variable(k.lift(1))
    with k.repeat(lambda: (epoch.value < out.rows) & is_wrong.value.equals(1)):
        is_wrong.value = (_first_mistake(k, rows, targets, weights, numbers) < order.columns).to(
            "i64"
        )
        totals = _row(out, epoch.value)
        totals.start[2] = is_wrong.value.to("double")
        epoch.value += 1
        with k.when(is_wrong.value.equals(1) & (epoch.value < out.rows)):
            if by is not None and spare is not None:
                permute.body(k, order, by, spare)
                for i in k.loop(order.columns):
                    order.start[i] = spare.start[i]
            learn.body(
                k,
                X,
                targets,
                row_weights,
                weights,
                received,
                numbers,
                order,
                ahead,
                totals,
                form=form,
            )


@Kernel
def permutation(k: KernelBuilder, order: Strided, seed: Strided) -> None:
    """Shuffle as scikit-learn's SGD does before each epoch, always from the same seed."""
    state = Variable(seed.start[0])
    for i in k.loop(order.columns - 1):
        x = state.value ^ (state.value << 13)
        x ^= x >> 17
        x ^= x << 5
        state.value = x
        j = i + ((x & (2**31 - 1)) % (order.columns - i).to("i32")).to("i64")
        order.start[i], order.start[j] = order.start[j], order.start[i]


@Kernel
def permute(k: KernelBuilder, order: Strided, by: Strided, out: Strided) -> None:
    """Set `out = order[by]`."""
    for i in k.loop(by.columns):
        out.start[i] = order.start[by.start[i].to("i64")]


def _row(matrix: Strided, row: Value) -> Strided:
    return matrix._replace(start=matrix.at(row))


def _first_mistake(
    k: KernelBuilder,
    rows: DenseRows | SparseRows,
    targets: Strided,
    weights: Strided,
    numbers: Strided,
) -> Value:
    """Return the first row that the weights misclassify, or else the number of rows."""
    row = Variable(k.lift(0))
    is_right = Variable(k.lift(1))
    bias, scale = (numbers.start[NUMBERS.index(name)] for name in ("bias", "scale"))
    with k.repeat(lambda: (row.value < targets.columns) & is_right.value.equals(1)):
        score = rows.dot(row.value, weights, row.value, row.value).to("double") * scale + bias
        target = targets.start[row.value].to("double")
        is_positive = target.equals(numbers.start[NUMBERS.index("positive")])
        is_right.value = (~((score > 0) ^ is_positive)).to("i64")
        row.value += is_right.value
    return row.value


def _renumber(
    k: KernelBuilder, indices: Strided, places: Strided, columns: Strided, out: Strided
) -> Value:
    """List the distinct `indices` in `columns`, and count them. `out` gets each one's place there.

    `places` has an entry for every column, but only those that occur are touched.
    """
    for p in k.loop(out.columns):
        places.start[indices.start[p].to("i64")] = -1
    count = Variable(k.lift(0))
    for p in k.loop(out.columns):
        column = indices.start[p].to("i64")
        with k.when(places.start[column] < 0):
            places.start[column] = count.value.to(places.start.element)
            columns.start[count.value] = column.to(columns.start.element)
            count.value += 1
        out.start[p] = places.start[column]
    return count.value


def _rows(k: KernelBuilder, X: tuple[Strided, ...]) -> DenseRows | SparseRows:
    return DenseRows(k, *X) if len(X) == 1 else SparseRows(k, *X)


def _visits(k: KernelBuilder, order: Strided, ahead: Value) -> Iterator[list[Value]]:
    last = order.columns - 1
    for i in k.loop(order.columns):
        yield [order.start[minimum(i + ahead * n, last)].to("i64") for n in range(3)]


def _add_row(
    k: KernelBuilder,
    rows: DenseRows | SparseRows,
    row: Value,
    weights: Strided,
    change: Value,
    state: dict[str, Variable],
    form: Form,
) -> None:
    """Add a multiple of a row. As in scikit-learn, the penalty counts only this row's columns."""
    scale = state["scale"].value
    factor = (change / scale if form.l2 else change).to(k.real.element)
    zero = k.lift(0, k.vector if isinstance(rows, DenseRows) else k.real)
    absolute_sum, square_sum = Variable(zero), Variable(zero)
    for column, x in rows.pieces(row):
        at = weights.start + column
        moved = at.load(x.type.lanes) + x * factor
        at.store(moved)
        if form.l1 or form.l2:
            absolute_sum.value += abs(moved)
            square_sum.value += moved * moved
    if form.l1 or form.l2:
        state["absolute_sum"].value = absolute_sum.value.reduce(operator.add).to("double") * scale
        squares = square_sum.value.reduce(operator.add).to("double")
        state["square_sum"].value = squares * (scale * scale)


def _l2_factor(numbers: Strided) -> Value:
    return maximum(1 - numbers.start[NUMBERS.index("l2")] * numbers.start[NUMBERS.index("rate")], 0)


def _shrink_by_l2(k: KernelBuilder, weights: Strided, scale: Variable, factor: Value) -> None:
    scale.value *= factor
    with k.when(scale.value < (1e-6 if k.real.bits == 32 else 1e-9)):
        _multiply(k, weights, scale.value)
        scale.value = 1


def _shrink_as_an_epoch_does(
    k: KernelBuilder, weights: Strided, numbers: Strided, rows: Value
) -> None:
    """Apply the L2 penalty of so many rows to weights that none of them moved."""
    scale, factor = Variable(k.lift(1, _DOUBLE)), _l2_factor(numbers)
    for _ in k.loop(rows):
        _shrink_by_l2(k, weights, scale, factor)
    _multiply(k, weights, scale.value)


def _multiply(k: KernelBuilder, weights: Strided, factor: Value) -> None:
    row, factor = DenseRows(k, weights), factor.to(k.real.element)
    for j in k.loop(row.whole, k.lanes):
        at = weights.start + j
        at.store(at.load(k.lanes) * factor)
    at = weights.start + row.whole
    at.store(at.load(k.lanes, row.edge) * factor, row.edge)


def _shrink_by_l1(
    k: KernelBuilder,
    rows: DenseRows | SparseRows,
    row: Value,
    weights: Strided,
    received: Strided,
    state: dict[str, Variable],
) -> None:
    shared = [state[name].value.to(k.real.element) for name in ("owed", "scale")]
    for column, x in rows.pieces(row):
        places = [weights.start + column, received.start + column]
        inputs = [*(at.load(x.type.lanes) for at in places), *(k.lift(s, x.type) for s in shared)]
        for at, result in zip(places, lower(k, trace(shrink_by_l1, 4), inputs, x.type)):
            at.store(result)
