"""The text of a Triton kernel, while it is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count


class SourceWriter:
    """Collects lines. Each value gets a new name: Triton wants one type for a name throughout."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 1
        self._numbers = count()

    def line(self, statement: str) -> None:
        self.lines.append("    " * self._depth + statement)

    def let(self, expression: str, role: str = "v") -> str:
        name = f"{role}{next(self._numbers)}"
        self.line(f"{name} = {expression}")
        return name

    @contextmanager
    def indented(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    def loop(self, stop: int, stride: int) -> Iterator[str]:
        """Write a loop over `range(0, stop, stride)`. This yields once, with the counter's name."""
        if stop <= stride:
            yield "0"
            return
        name = f"k{next(self._numbers)}"
        with self.indented(f"for {name} in range(0, {stop}, {stride})"):
            yield name
