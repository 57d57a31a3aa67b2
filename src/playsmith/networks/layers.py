"""Dense and LSTM layers. Weights are drawn with NumPy, which spares a compilation per shape."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_Pair = tuple[Array, Array]


def constant(values: np.ndarray) -> Array:
    """A weight as a float32 NumPy array, which is tied to no device until a learner takes it."""
    return cast(Array, values.astype(np.float32))


def _xavier(rng: np.random.Generator, inputs: int, outputs: int) -> np.ndarray:
    limit = math.sqrt(6 / (inputs + outputs))
    return rng.uniform(-limit, limit, (inputs, outputs))


class Dense(eqx.Module):
    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    @classmethod
    def normal(cls, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1) -> Self:
        weight = rng.normal(0, gain / math.sqrt(max(inputs, 1)), (inputs, outputs))
        return cls(constant(weight), constant(np.zeros(outputs)))

    @classmethod
    def xavier(cls, rng: np.random.Generator, inputs: int, outputs: int) -> Self:
        return cls(constant(_xavier(rng, inputs, outputs)), constant(np.zeros(outputs)))

    def __call__(self, x: Float[Array, "*rows inputs"]) -> Float[Array, "*rows outputs"]:
        return jnp.matmul(x, self.weight) + self.bias[(None,) * (x.ndim - 1)]


def dense_layers(
    rng: np.random.Generator, inputs: int, units: int, count: int
) -> tuple[Dense, ...]:
    return tuple(Dense.normal(rng, units if index else inputs, units) for index in range(count))


def apply_layers(layers: Sequence[Dense], x: Array, normed: bool = False) -> Array:
    for layer in layers:
        x = jax.nn.swish(layer_norm(layer(x)) if normed else layer(x))
    return x


def layer_norm(x: Array) -> Array:
    """Ba et al. 2016, arXiv:1607.06450, without a gain or a bias of its own."""
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / jnp.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)


class LSTM(eqx.Module):
    """An LSTM (Hochreiter and Schmidhuber 1997). Its memory is the output and then the cell."""

    from_input: Dense  # to the input, forget, candidate and output gates, in that order
    from_output: Float[Array, "units gates"]

    @classmethod
    def create(cls, rng: np.random.Generator, inputs: int, memory_size: int) -> Self:
        units = memory_size // 2
        from_input, from_output = (
            constant(np.hstack([_xavier(rng, size, units) for _ in range(4)]))
            for size in (inputs, units)
        )
        # Forget gates start open by different amounts, so that units remember for 4 to 150 steps.
        # A cue that has faded before the first reward arrives gives no gradient to keep it by.
        bias = np.zeros((4, units))
        bias[1] = np.linspace(1, 5, units)
        return cls(Dense(from_input, constant(bias.ravel())), from_output)

    def __call__(
        self, x: Float[Array, "row inputs"], memory: Float[Array, "row memory"], length: int
    ) -> tuple[Float[Array, "row units"], Float[Array, "row memory"]]:
        """Each row's output, and the memory after it.

        Every `length` rows are one sequence, which starts from the memory in its first row.
        """
        drive, weight = self.from_input(x), self.from_output
        if length == 1:
            output, cell = jnp.split(memory, 2, axis=1)
            output, cell = _gates(drive + output @ weight, cell)
            return output, jnp.concatenate([output, cell], axis=1)
        start = jax.lax.index_in_dim(memory.reshape(-1, length, memory.shape[1]), 0, 1, False)
        by_time = drive.reshape(-1, length, drive.shape[1]).swapaxes(0, 1)
        output, cell = jnp.split(start, 2, axis=1)
        results = _through_time(weight, by_time, (output, cell))
        outputs, cells = (each.swapaxes(0, 1).reshape(-1, each.shape[2]) for each in results)
        return outputs, jnp.concatenate([outputs, cells], axis=1)


def _gates(drive: Array, cell: Array) -> _Pair:
    write, keep, candidate, show = jnp.split(drive, 4, axis=1)
    cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
    return jax.nn.sigmoid(show) * jnp.tanh(cell), cell


def _scan(weight: Array, drives: Array, start: _Pair) -> _Pair:
    """The output and the cell after each time step."""
    transposed = weight.T

    def advance(before: _Pair, drive: Array) -> tuple[_Pair, _Pair]:
        after = _gates(drive + _product(before[0], weight, transposed), before[1])
        return after, after

    return jax.lax.scan(advance, start, drives)[1]


_through_time = jax.custom_jvp(_scan)


@_through_time.defjvp
def _(given: tuple[Any, ...], changes: tuple[Any, ...]) -> tuple[_Pair, _Pair]:
    """A change of the weight is one of the drives, so its gradient is one product for all steps."""
    (weight, drives, start), (weight_change, drives_change, start_change) = given, changes
    results, linear = jax.linearize(partial(_scan, weight), drives, start)
    before = jnp.concatenate([start[0][None], results[0][:-1]])
    through_weight = before.reshape(-1, len(weight)) @ weight_change
    return results, linear(drives_change + through_weight.reshape(drives.shape), start_change)


@jax.custom_jvp
def _product(x: Array, weight: Array, transposed: Array) -> Array:
    """`x @ weight`, for a fixed weight. Left to itself, its gradient transposes that each time."""
    return x @ weight


@_product.defjvp
def _(given: tuple[Array, ...], changes: tuple[Array, ...]) -> _Pair:
    x, weight, transposed = given
    return x @ weight, jnp.einsum("ri,oi->ro", changes[0], transposed)
