"""Guard the files that a command reads, and those that it would replace."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..export.atomic import check_replaceable


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, an output that must not or cannot be written."""
    for i, output in enumerate(outputs):
        if any(_is_same(output, other) for other in inputs):
            raise ValueError(f"{output} is an input of this command. Choose another output.")
        if any(_is_same(output, other) for other in outputs[:i]):
            raise ValueError(f"Two outputs would be written to {output}. Give each its own name.")
        check_replaceable(output)


def _is_same(one: Path, other: Path) -> bool:
    if os.path.realpath(one) == os.path.realpath(other):
        return True
    return one.exists() and other.exists() and one.samefile(other)
