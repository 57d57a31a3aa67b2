"""The shipped game's learner: an algorithm's functions as ONNX graphs."""

from collections import defaultdict

import numpy as np

from playsmith.spec import Arrays
from playsmith.trainers.learner import NEW, Graph, State


class GraphLearner:
    """A `Learner` whose graphs take exactly `rows` rows."""

    def __init__(self, evaluate: Graph | None, learn: Graph, rows: int) -> None:
        self.rows_per_call = rows
        self._evaluate = evaluate
        self._learn = learn
        self._rows = rows

    def evaluate(self, state: State, rows: Arrays, shared: Arrays) -> Arrays:
        assert self._evaluate
        count, parts = len(next(iter(rows.values()))), []
        for start in range(0, count, self._rows):
            # Rows past the end repeat the last one, and their results are cut off below.
            chosen = np.arange(start, start + self._rows)
            batch = {name: column.take(chosen, 0, mode="clip") for name, column in rows.items()}
            parts.append(self._evaluate({**state, **batch, **shared}))
        return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}

    def update(
        self, state: State, minibatches: Arrays, shared: Arrays
    ) -> tuple[State, dict[str, float]]:
        sums: dict[str, float] = defaultdict(float)
        for columns in zip(*minibatches.values(), strict=True):
            batch = dict(zip(minibatches, columns, strict=True))
            outputs = self._learn({**state, **batch, **shared})
            state = {name: outputs.pop(NEW + name) for name in state}
            for name, metric in outputs.items():
                sums[name] += float(metric)
        return state, sums
