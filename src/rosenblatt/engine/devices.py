"""Where a network is trained."""

from typing import NamedTuple


class Device(NamedTuple):
    name: str = "cpu"
    tf32: bool = False
    """Whether a GPU's products may round their operands to 10 bits."""
