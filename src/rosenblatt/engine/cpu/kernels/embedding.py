"""The piecewise-linear embedding: a look-up and an interpolation for each number."""

from ....formulas import binning
from ....formulas.tracing import trace
from ...operations import BINS, EMBEDDED
from ..ir import Type, Value, Variable, minimum, multiply_add, where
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
    k: KernelBuilder, positions: Strided, slopes: Strided, means: Strided, out: Strided
) -> None:
    """Run `operations.Embed`. A running sum of the slopes leaves one bin to interpolate in."""
    vector = Type(k.real.element, EMBEDDED)
    starts = k.stack(vector, BINS)
    for j in k.loop(positions.columns):
        below, centre = Variable(k.lift(0, vector)), Variable(k.lift(0, vector))
        for b in k.loop(BINS):
            slope = slopes.at(j, b * EMBEDDED).load(EMBEDDED)
            (starts + b * EMBEDDED).store(below.value)
            below.value += slope
            centre.value = multiply_add(slope, means.at(j, b).load(), centre.value)
        for i in k.loop(positions.rows):
            place, fraction = _bin_of(positions.at(i, j).load())
            start = (starts + place).load(EMBEDDED) - centre.value
            to = out.at(i, j * EMBEDDED)
            to.store(multiply_add(slopes.at(j, place).load(EMBEDDED), fraction, start))


@Kernel
def unembed(
    k: KernelBuilder, positions: Strided, errors: Strided, means: Strided, gradient: Strided
) -> None:
    """Run `operations.Unembed`. A row counts fully for the bins below its own."""
    vector = Type(k.real.element, EMBEDDED)
    whole, partly = k.stack(vector, BINS), k.stack(vector, BINS)
    learned = (k.sequence("i32", range(EMBEDDED)) > 0).to("i32").to(k.real.element)
    for j in k.loop(positions.columns):
        for b in k.loop(BINS):
            for sums in (whole, partly):
                (sums + b * EMBEDDED).store(k.lift(0, vector))
        total = Variable(k.lift(0, vector))
        for i in k.loop(positions.rows):
            place, fraction = _bin_of(positions.at(i, j).load())
            error = errors.at(i, j * EMBEDDED).load(EMBEDDED)
            total.value += error
            (whole + place).store((whole + place).load(EMBEDDED) + error)
            (partly + place).store(multiply_add(error, fraction, (partly + place).load(EMBEDDED)))
        above = Variable(k.lift(0, vector))
        for n in k.loop(BINS):
            b = BINS - 1 - n
            own = (partly + b * EMBEDDED).load(EMBEDDED)
            mean = means.at(j, b).load()
            # A bin that every training row passes has no gradient, but would have rounding noise,
            # which Adam magnifies.
            slope = where(mean < 1, (above.value + own - total.value * mean) * learned, 0)
            gradient.at(j, b * EMBEDDED).store(slope)
            above.value += (whole + b * EMBEDDED).load(EMBEDDED)


def _bin_of(position: Value) -> tuple[Value, Value]:
    """Return where a position's bin starts in a row of slopes, and how far into the bin it is."""
    position = where(position > 0, where(position < BINS, position, BINS), 0)  # NaN becomes 0.
    whole = where(position < BINS - 1, position, BINS - 1).to("i64")
    return whole * EMBEDDED, position - whole.to(position.type.element)
