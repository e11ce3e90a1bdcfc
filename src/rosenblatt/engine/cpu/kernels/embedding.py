"""The piecewise-linear embedding: a look-up and an interpolation for each number."""

from ....formulas import binning
from ....formulas.tracing import trace
from ...operations import BINS, EMBEDDED
from ..ir import Pointer, Type, Value, Variable, minimum, multiply_add, where
from ..kernel import Kernel, KernelBuilder
from ..lowering import lower
from ..views import Strided


@Kernel
def locate(k: KernelBuilder, values: Strided, descriptions: Strided, out: Strided) -> None:
    """Find each value's position among its bins. Counting the starts below it needs no branch."""
    scale, share_passed = trace(binning.scale, 3), trace(binning.share_passed, 3)
    numbers, bins = k.stack(k.vector), k.stack(k.vector.of("i64"))
    for j in k.loop(values.columns, k.lanes):
        edge = k.first_lanes(values.columns - j)
        about = [descriptions.load(k.lift(i), j, k.lanes, edge) for i in (0, 1)]
        (scaled,) = lower(k, scale, [(values.start + j).load(k.lanes, edge), *about], k.vector)
        count = k.lift(0, k.vector.of("i64"))
        for b in range(1, BINS):
            count += (scaled >= descriptions.load(k.lift(2 + 2 * b), j, k.lanes, edge)).to("i64")
        numbers.store(scaled)
        bins.store(count)
        for lane in k.loop(minimum(values.columns - j, k.lanes)):
            own = [descriptions.at(2 * bins[lane] + i, j + lane).load() for i in (2, 3)]
            (share,) = lower(k, share_passed, [numbers[lane], *own], k.real)
            out.at(0, j + lane).store((bins[lane].to(k.real.element) + share).to("float"))


@Kernel
def embed(
    k: KernelBuilder,
    positions: Strided,
    slopes: Strided,
    means: Strided,
    out: Strided,
    *,
    count: int,
) -> None:
    """Run `operations.Embed` on `count` columns at a time.

    A running sum of the slopes leaves one bin to interpolate in.
    """
    vector = Type(k.real.element, EMBEDDED)
    starts = [k.stack(vector, BINS) for _ in range(count)]
    for j in k.loop(positions.columns, count):
        belows, centres = ([Variable(k.lift(0, vector)) for _ in starts] for _ in range(2))
        for b in k.loop(BINS):
            for c, (below, centre) in enumerate(zip(belows, centres)):
                slope = slopes.at(j + c, b * EMBEDDED).load(EMBEDDED)
                (starts[c] + b * EMBEDDED).store(below.value)
                below.value += slope
                centre.value = multiply_add(slope, means.at(j + c, b).load(), centre.value)
        for i in k.loop(positions.rows):
            to = out.at(i, j * EMBEDDED)
            for c, (place, fraction) in enumerate(_bins_of(positions.at(i, j).load(count))):
                start = (starts[c] + place).load(EMBEDDED) - centres[c].value
                slope = (slopes.at(j + c) + place).load(EMBEDDED)
                (to + c * EMBEDDED).store(multiply_add(slope, fraction, start))


@Kernel
def unembed(
    k: KernelBuilder,
    positions: Strided,
    errors: Strided,
    means: Strided,
    gradient: Strided,
    *,
    count: int,
) -> None:
    """Run `operations.Unembed`. A row counts fully for the bins below its own.

    Many rows add to one bin, each after the last. So `count` columns take turns, to hide the wait.
    """
    vector = Type(k.real.element, EMBEDDED)
    wholes = [k.stack(vector, BINS) for _ in range(count)]
    for j in k.loop(positions.columns, count):
        parts = [gradient.at(j + c) for c in range(count)]
        for b in k.loop(BINS):
            for sums in (*wholes, *parts):
                (sums + b * EMBEDDED).store(k.lift(0, vector))
        totals = [Variable(k.lift(0, vector)) for _ in range(count)]
        for i in k.loop(positions.rows):
            row = errors.at(i, j * EMBEDDED)
            for c, (place, fraction) in enumerate(_bins_of(positions.at(i, j).load(count))):
                error = (row + c * EMBEDDED).load(EMBEDDED)
                whole, part = wholes[c] + place, parts[c] + place
                totals[c].value += error
                whole.store(whole.load(EMBEDDED) + error)
                part.store(multiply_add(error, fraction, part.load(EMBEDDED)))
        for c in range(count):
            _finish_gradient(k, parts[c], wholes[c], totals[c].value, means.at(j + c))


def _finish_gradient(
    k: KernelBuilder, gradient: Pointer, wholes: Pointer, total: Value, means: Pointer
) -> None:
    """So far, one column's `gradient` holds only what each bin's own rows give to it."""
    learned = (k.sequence("i32", range(EMBEDDED)) > 0).to("i32").to(k.real.element)
    above = Variable(k.lift(0, total.type))
    for n in k.loop(BINS):
        b = BINS - 1 - n
        own, mean = gradient + b * EMBEDDED, means[b]
        # A bin that every training row passes has no gradient, but would have rounding noise,
        # which Adam magnifies.
        own.store(where(mean < 1, (above.value + own.load(EMBEDDED) - total * mean) * learned, 0))
        above.value += (wholes + b * EMBEDDED).load(EMBEDDED)


def _bins_of(positions: Value) -> list[tuple[Value, Value]]:
    """For each lane, return where its bin starts in a row of slopes, and how far into it it is."""
    positions = where(positions > 0, where(positions < BINS, positions, BINS), 0)  # NaN becomes 0.
    bins = where(positions < BINS - 1, positions, BINS - 1).to("i32")
    places, fractions = bins * EMBEDDED, positions - bins.to(positions.type.element)
    return [(places.lane(i).to("i64"), fractions.lane(i)) for i in range(positions.type.lanes)]
