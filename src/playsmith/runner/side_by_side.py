"""Runs the two halves of an update on two cores."""

import math
from concurrent.futures import ThreadPoolExecutor

from playsmith.spec import Arrays
from playsmith.trainers.learner import Learner, State


class SideBySide:
    """One `Learner` from those of `Algorithm.halves`. Timing has no effect on what it gives."""

    def __init__(self, first: Learner, second: Learner) -> None:
        self.rows_per_call = first.rows_per_call
        self._first, self._second = first, second
        self._thread = ThreadPoolExecutor(1, "playsmith-critic")  # ends once this is collected

    def evaluate(self, state: State, rows: Arrays, shared: Arrays) -> Arrays:
        return self._second.evaluate(state, rows, shared)

    def update(
        self, state: State, minibatches: Arrays, shared: Arrays
    ) -> tuple[State, dict[str, float]]:
        running = self._thread.submit(self._second.update, state, minibatches, shared)
        new, sums = self._first.update(state, minibatches, shared)
        others, more = running.result()
        changed = {name: array for name, array in others.items() if array is not state[name]}
        # Exact for one minibatch. For several it can be a little low, and it is only reported.
        norm = math.hypot(sums["gradient_norm"], more["gradient_norm"])
        return {**new, **changed}, sums | more | {"gradient_norm": norm}
