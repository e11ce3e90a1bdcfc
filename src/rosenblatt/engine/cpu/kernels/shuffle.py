"""NumPy's legacy shuffle, draw for draw. NumPy's own can take longer than a small net's epoch."""

from ..ir import Pointer, Value, Variable, maximum, where
from ..kernel import Kernel, KernelBuilder
from ..views import Strided

WORDS = 624
"""The size of the Mersenne Twister's state (Matsumoto and Nishimura, 1998)."""

_LAG, _LANES = 397, 8


@Kernel
def shuffle(
    k: KernelBuilder, orders: Strided, previous: Strided, state: Strided, work: Strided
) -> None:
    """Make each row of `orders` a shuffle of the one before it, the first of `previous`.

    `state` holds the generator's words and then its position; `work` has two rows of `WORDS`.
    """
    position = Variable(maximum(state.start[WORDS].to("i64"), 0))
    draws, partners = work.at(0), work.at(1)
    _temper(k, state.start, draws)
    for epoch in k.loop(orders.rows):
        order = orders.at(epoch)
        sources = [(previous.start, epoch.equals(0)), (orders.at(epoch - 1), epoch > 0)]
        for source, condition in sources:
            with k.when(condition):
                whole = orders.columns & -_LANES
                for j in k.loop(whole, _LANES):
                    (order + j).store((source + j).load(_LANES))
                for j in k.loop(orders.columns, start=whole):
                    order[j] = source[j]

        last = Variable(orders.columns - 1)
        with k.repeat(lambda: last.value > 0):  # noqa: B023
            with k.when(position.value >= WORDS):
                _twist(k, state.start)
                _temper(k, state.start, draws)
                position.value = 0
            # Draw partners first and swap afterwards: neither loop then has a branch to guess.
            top = last.value
            mask = k.lift(-1) >> k.call(top.type, "llvm.ctlz.i64", top, "i1 true")
            with k.repeat(lambda: (last.value > mask >> 1) & (position.value < WORDS)):  # noqa: B023
                partner = draws[position.value].to("i64") & mask
                partners[top - last.value] = partner.to("i32")
                last.value -= (partner <= last.value).to("i64")
                position.value += 1
            for n in k.loop(top - last.value):
                partner = partners[n].to("i64") & mask
                order[top - n], order[partner] = order[partner], order[top - n]
    state.start[WORDS] = position.value.to("i32")


def _twist(k: KernelBuilder, words: Pointer) -> None:
    def renew(i: Value | int, following: Value | int, lagged: Value | int, lanes: int) -> None:
        top_bit = (words + i).load(lanes) & 0x80000000
        mixed = top_bit | ((words + following).load(lanes) & 0x7FFFFFFF)
        odd = where((mixed & 1).equals(1), k.lift(0x9908B0DF, mixed.type), 0)
        (words + i).store((words + lagged).load(lanes) ^ (mixed >> 1) ^ odd)

    for start, stop, lag in [(0, WORDS - _LAG, _LAG), (WORDS - _LAG, WORDS - 1, _LAG - WORDS)]:
        whole = stop - (stop - start) % _LANES
        for i in k.loop(whole, _LANES, start):
            renew(i, i + 1, i + lag, _LANES)
        for i in k.loop(stop, start=whole):
            renew(i, i + 1, i + lag, 1)
    renew(WORDS - 1, 0, _LAG - 1, 1)


def _temper(k: KernelBuilder, words: Pointer, out: Pointer) -> None:
    for i in k.loop(WORDS, _LANES):
        y = (words + i).load(_LANES)
        y ^= y >> 11
        y ^= (y << 7) & 0x9D2C5680
        y ^= (y << 15) & 0xEFC60000
        (out + i).store(y ^ (y >> 18))
