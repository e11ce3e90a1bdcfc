"""Dropout's random numbers: a hash of each element's counter, and so the same on every device."""

from typing import Any

STREAM_LENGTH = 2**26
"""Stream n numbers its elements, row after row, from n times this."""

UNIFORM_SCALE = 2.0**-24
"""The factor that turns `random_bits` into a uniform number in [0, 1)."""


def random_bits(x: Any, seed: Any) -> Any:
    """Hash `x`, a counter plus the seed, to 24 bits. Both are unsigned 32-bit integers."""
    # Wellons's lowbias32. The seed enters twice, or two seeds would give one stream, shifted.
    x = ((x ^ (x >> 16)) * 0x7FEB352D) ^ seed
    x = (x ^ (x >> 15)) * 0x846CA68B
    return x >> 8
