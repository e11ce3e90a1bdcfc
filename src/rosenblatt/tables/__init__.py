"""From a raw table to numbers, by the same rules for a file, a frame and a dict.

`frames` and `values` give any table one form. `cells` and `dates` parse one value, `kinds` says
what a column is, and `reader` converts it. `encoding` then learns its `bins` and `levels`.
"""
