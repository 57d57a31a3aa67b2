"""The desktop's learner: an algorithm's functions compiled by XLA, many minibatches to a call."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playsmith.algorithms.base import Algorithm, Named
from playsmith.spec import Arrays
from playsmith.trainers.protocols import State

# Enough that the cost of a call vanishes, and little enough to stay in the processor's cache.
_ROWS_PER_CALL = 4096


class CompiledLearner:
    """Batches are padded to the largest size met so far, so a changing size does not recompile."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.rows_per_call = _ROWS_PER_CALL
        self._algorithm = algorithm
        self._evaluate = jax.jit(algorithm.evaluate)
        self._update = jax.jit(self._update_many)
        length = algorithm.settings.network_settings.sequence_length
        self._evaluation_size = _PaddedSize(unit=length, most=self.rows_per_call // length)
        self._update_size = _PaddedSize(
            unit=1, most=algorithm.layouts.minibatches_in(self.rows_per_call)
        )

    def evaluate(self, state: State, rows: Arrays, shared: Arrays) -> Arrays:
        count, padded = self._evaluation_size.pad(rows)
        results = self._evaluate(state, padded | shared)
        return {name: np.asarray(column)[:count] for name, column in results.items()}

    def update(
        self, state: State, minibatches: Arrays, shared: Arrays
    ) -> tuple[State, dict[str, float]]:
        count, padded = self._update_size.pad(minibatches)
        state, sums = self._update(state, padded, shared, np.int32(count))
        return state, {name: float(total) for name, total in sums.items()}

    def _update_many(
        self, state: Named, minibatches: Named, shared: Named, count: Array
    ) -> tuple[Named, Named]:
        step = jax.jit(self._algorithm.update)  # so that both uses below share one trace

        def inputs(index: Array | int) -> Named:
            return {name: column[index] for name, column in minibatches.items()} | dict(shared)

        def body(index: Array, carry: tuple[Named, Named]) -> tuple[Named, Named]:
            state, metrics = step(carry[0], inputs(index))
            return state, jax.tree.map(jnp.add, carry[1], metrics)

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, state, inputs(0))[1])
        result: tuple[Named, Named] = jax.lax.fori_loop(0, count, body, (dict(state), zeros))
        return result


class _PaddedSize:
    """A length that only grows: `unit` times a power of two, or times `most`."""

    def __init__(self, unit: int, most: int) -> None:
        self._unit = unit
        self._most = most
        self._size = 0

    def pad(self, columns: Arrays) -> tuple[int, Arrays]:
        count = len(next(iter(columns.values())))
        if count > self._size:
            roomy = 2 ** math.ceil(math.log2(1.5 * count / self._unit))
            self._size = max(count, self._unit * min(roomy, self._most))
        if count == self._size:
            return count, columns
        padded = {}
        for name, column in columns.items():
            padded[name] = np.zeros((self._size, *column.shape[1:]), column.dtype)
            padded[name][:count] = column
        return count, padded
