"""A network and its training step, as device-independent operations, and what runs them."""

from .. import source  # noqa: F401 (it must be read before any of these modules)
