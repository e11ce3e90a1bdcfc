"""The mathematics, written once as plain NumPy, and the tracer that turns it into graphs."""
