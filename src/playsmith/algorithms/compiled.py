"""The desktop's learner: an algorithm's functions compiled by XLA, many minibatches to a call."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playsmith.algorithms.base import Functions, Named, name_leaves
from playsmith.experience.columns import row_bytes
from playsmith.experience.layouts import Layouts
from playsmith.spec import Arrays

State: TypeAlias = Mapping[str, Any]

# Enough that the cost of a call vanishes. That includes the pages that it takes for its work.
_ROWS_PER_CALL, _MINIBATCHES_PER_CALL = 4096, 8
# Little enough to stay in the processor's cache. An image grows many times over in its encoder.
_BYTES_PER_CALL, _IMAGE_BYTES_PER_CALL = 16 * 2**20, 2 * 2**20

_WIDE = 256  # units
# XLA's usual matrix product repacks the weights each time, which a few rows do not repay.
_NO_PACKING = "xla_cpu_experimental_ynn_fusion_type", ""
_WIDE_VECTORS = "xla_cpu_prefer_vector_width", 512  # bits, where the processor has them


def rows_per_call(layouts: Layouts, on_cpu: bool = True) -> int:
    sees = any(len(column.shape) == 3 for column in layouts.learned_from.values())
    room = _IMAGE_BYTES_PER_CALL if sees and on_cpu else _BYTES_PER_CALL
    wanted = max(_ROWS_PER_CALL, _MINIBATCHES_PER_CALL * layouts.minibatch_rows)
    return max(1, min(wanted, room // row_bytes(layouts.learned_from)))


class CompiledLearner:
    """Runs `Functions` on a device, on their own part of a state. The rest passes through.

    Batches are padded to the largest size met so far, so a changing size does not recompile.
    """

    def __init__(self, functions: Functions, device: Any = None) -> None:
        layouts = functions.layouts
        self._functions = functions
        self._device = device or jax.devices("cpu")[0]
        on_cpu = self._device.platform == "cpu"
        self.rows_per_call = rows_per_call(layouts, on_cpu)
        self._names = tuple(name_leaves(functions.template))
        self._evaluate = jax.jit(functions.evaluate)
        shapes = [leaf.shape for leaf in jax.tree.leaves(functions.template)]
        width = max((min(shape) for shape in shapes if len(shape) == 2), default=0)
        few_rows = width >= max(_WIDE, 4 * layouts.minibatch_rows)
        wanted_options = [_WIDE_VECTORS, *[_NO_PACKING] * few_rows] if on_cpu else []
        options = dict(filter(_is_known, wanted_options))
        self._update = jax.jit(self._update_many, compiler_options=options)
        length = layouts.sequence_rows
        self._evaluation_size = _PaddedSize(unit=length, most=max(1, self.rows_per_call // length))
        self._update_size = _PaddedSize(unit=1, most=layouts.minibatches_in(self.rows_per_call))

    def evaluate(self, state: State, rows: Arrays, shared: Arrays) -> Arrays:
        count, padded = self._evaluation_size.pad(rows)
        with jax.default_device(self._device):
            results = self._evaluate(self._own(state), padded | shared)
        return {name: np.asarray(column)[:count] for name, column in results.items()}

    def update(
        self, state: State, minibatches: Arrays, shared: Arrays
    ) -> tuple[State, dict[str, float]]:
        count, padded = self._update_size.pad(minibatches)
        with jax.default_device(self._device):
            new, sums = self._update(self._own(state), padded, shared, np.int32(count))
        return {**state, **new}, {name: float(total) for name, total in sums.items()}

    def _own(self, state: State) -> State:
        return {name: state[name] for name in self._names}

    def _update_many(
        self, state: Named, minibatches: Named, shared: Named, count: Array
    ) -> tuple[Named, Named]:
        step = jax.jit(self._functions.update)  # so that both uses below share one trace

        def inputs(index: Array | int) -> Named:
            return {name: column[index] for name, column in minibatches.items()} | dict(shared)

        def body(index: Array, carry: tuple[Named, Named]) -> tuple[Named, Named]:
            state, metrics = step(carry[0], inputs(index))
            return state, jax.tree.map(jnp.add, carry[1], metrics)

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, state, inputs(0))[1])
        result: tuple[Named, Named] = jax.lax.fori_loop(0, count, body, (dict(state), zeros))
        return result


@cache
def _is_known(option: tuple[str, Any]) -> bool:
    """Whether this version of XLA has a compiler option."""
    try:
        jax.jit(jnp.negative, compiler_options=dict([option])).lower(0.0).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


class _PaddedSize:
    """A length that only grows: `unit` times a power of two, or times `most`."""

    def __init__(self, unit: int, most: int) -> None:
        self._unit = unit
        self._most = most
        self._size = 0

    def pad(self, columns: Arrays) -> tuple[int, Arrays]:
        count = len(next(iter(columns.values())))
        if count > self._size:
            spare = 1 if count.bit_count() == 1 else 1.5  # a power of two is no accident
            roomy = 2 ** math.ceil(math.log2(spare * count / self._unit))
            self._size = max(count, self._unit * min(roomy, self._most))
        if count == self._size:
            return count, columns
        padded = {}
        for name, column in columns.items():
            padded[name] = np.zeros((self._size, *column.shape[1:]), column.dtype)
            padded[name][:count] = column
        return count, padded
