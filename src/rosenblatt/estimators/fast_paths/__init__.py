"""Quicker ways through small calls, for which checking would take longer than computing."""
