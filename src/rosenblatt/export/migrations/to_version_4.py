"""Before version 4, a network was a list of layers, and a table's numbers could have a bend."""

import numpy as np

from ...formulas.graph import Real
from ...formulas.tracing import trace
from ..schema.section import Section


def migrate(file: Section) -> None:
    if "nets" in file:
        for column in file.sections("columns"):
            for number in column.sections("numbers") if column.fields.get("numbers") else []:
                if number.fields:
                    _straighten(number)


def _straighten(number: Section) -> None:
    """Move a bent scale into the number's transform, and leave a scale that changes nothing."""
    bend = number.finite("bend") if "bend" in number else 1 / 3  # As always in version 1.
    centre, spread = number.finite("centre"), number.finite("spread", positive=True)

    def bent(x: Real) -> Real:
        scaled = np.clip((x * 0.5 - centre) / spread, -1e100, 1e100)
        return scaled / np.sqrt(1 + (scaled * bend) ** 2)

    if bend:
        number.fields.update(transform=trace(bent), centre=0.0, spread=0.5)
