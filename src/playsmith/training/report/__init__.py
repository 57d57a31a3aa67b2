"""A verdict on each behavior of a run, and one self-contained HTML page about some runs.

`verdict`, and the modules that it imports, need no page, game or JAX.
"""
