"""The book's examples and the lecture's, each a short file, and the page that shows them all."""

# First, because it says what to install if matplotlib is missing.
from .. import plot  # noqa: F401
from .datasets import DataError
from .page import Entry
from .runner import build

__all__ = ["DataError", "Entry", "build"]
