"""Guard the files that a command reads, and those that it would replace."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..export.atomic import replacing


@contextmanager
def writing(outputs: Sequence[Path], inputs: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a temporary file for each output. They replace the outputs only if all goes well."""
    for i, output in enumerate(outputs):
        if any(_is_same(output, other) for other in inputs):
            raise ValueError(f"{output} is an input of this command. Choose another output.")
        if any(_is_same(output, other) for other in outputs[:i]):
            raise ValueError(f"Two outputs would be written to {output}. Give each its own name.")
    with ExitStack() as stack:
        yield [stack.enter_context(replacing(output)) for output in outputs]


def _is_same(one: Path, other: Path) -> bool:
    if os.path.realpath(one) == os.path.realpath(other):
        return True
    return one.exists() and other.exists() and one.samefile(other)
