"""Quicker ways through small calls, for which checking would take longer than computing.

The first call takes the full checks. Later calls with the same shape and dtype check only values.
A fast path leaves whatever is in doubt to the full checks, so errors and warnings have one source.
"""
