"""Networks as diagrams, read from left to right."""
