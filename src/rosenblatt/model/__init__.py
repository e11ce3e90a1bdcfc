"""Architectures, each written once and forward only, as a graph with named parameters."""
