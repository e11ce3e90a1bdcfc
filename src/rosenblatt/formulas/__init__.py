"""The mathematics, written once as plain NumPy, and the tracer that turns it into graphs."""

from .. import source  # noqa: F401 (it hashes these modules, before they are imported)
