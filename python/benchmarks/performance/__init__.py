"""Measures and writes docs/performance.md, for `./run performance`.

parts lists what is measured, and store keeps each part's raw results. tables reads those, and page
fills in performance.md from them, with the figures of models_figure and zoo_figure.
"""

THREADS = 2  # on any machine, so that the pages of two CPUs can be compared
LIMIT = 1e-3  # the lesser accuracy
ROUNDS = 9  # the fewest whose 95% interval leaves out the lowest and the highest


class Failure(Exception):
    """The message names the cause and the cure."""
