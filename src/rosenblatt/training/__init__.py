"""Epochs, validation and stopping: one loop for every network."""
