"""A network and its training step, as device-independent operations, and what runs them."""
