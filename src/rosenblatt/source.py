"""Identify the source that this process runs, so that cached kernels are never another's.

`engine` and `formulas` import this module first, so `AT_IMPORT` describes the files from which
they were loaded, even if the package is upgraded later.
"""

import hashlib
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from zipfile import BadZipFile

from . import __version__


def digest() -> str | None:
    """Hash the code that kernels are made from, as it is now. Return None if it cannot be read."""
    try:
        package = files(__package__)
        contents = [*_modules(package / "engine"), *_modules(package / "formulas")]
    except (OSError, ValueError, BadZipFile):
        return None
    if not contents:
        return None
    return hashlib.sha256(b"".join([__version__.encode(), *contents])).hexdigest()


def _modules(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _modules(entry)
        # An install may hold only bytecode, which then lies where the source would.
        elif entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()


AT_IMPORT = digest()
