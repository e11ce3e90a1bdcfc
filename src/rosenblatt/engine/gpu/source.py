"""The text of a Triton kernel, while it is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count


class Source:
    """Every value gets a new name, since Triton wants one type for a name in all branches."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth, self._numbers = 1, count()

    def line(self, statement: str) -> None:
        self.lines.append("    " * self._depth + statement)

    def let(self, expression: str, role: str = "v") -> str:
        name = f"{role}{next(self._numbers)}"
        self.line(f"{name} = {expression}")
        return name

    @contextmanager
    def under(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    def loop(self, stop: int, stride: int) -> Iterator[str]:
        """Yield, once, the name of what runs through `range(0, stop, stride)` in the kernel."""
        if stop <= stride:
            yield "0"
            return
        name = f"k{next(self._numbers)}"
        with self.under(f"for {name} in range(0, {stop}, {stride})"):
            yield name
