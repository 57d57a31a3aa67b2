"""Runs a network on the two ends of replayed transitions, with or without memory."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from playsmith.algorithms.base import Named
from playsmith.spec import BehaviorSpec

Network: TypeAlias = Callable[[Named, int], Any]
"""Takes rows and the length of the sequences that they form; gives arrays with a row for each."""


class Transitions:
    """A minibatch of `playsmith.trainers.off_policy`."""

    def __init__(self, spec: BehaviorSpec, inputs: Named, length: int) -> None:
        self._keys = (*spec.observation_keys, "action_masks")
        self._inputs = inputs
        self._length = length

    def now(self, network: Network) -> Any:
        return network(self._inputs, self._length)

    def later(self, network: Network) -> Any:
        """At the rows that the targets bootstrap from. No gradient passes."""
        if self._length == 1:
            swapped = {key: self._inputs[f"next_{key}"] for key in self._keys}
            return jax.lax.stop_gradient(network({**self._inputs, **swapped}, 1))
        # One pass gives both ends, so the later one has the memory that the window has built up.
        return jax.tree.map(self._look_ahead, jax.lax.stop_gradient(self.now(network)))

    def _look_ahead(self, values: Float[Array, "row width"]) -> Float[Array, "row width"]:
        ahead, total = self._inputs["ahead"], jnp.zeros_like(values)
        for steps in range(1, ahead.shape[1] + 1):
            shifted = jnp.concatenate([values[steps:], values[:steps]])
            total += jax.lax.index_in_dim(ahead, steps - 1, axis=1) * shifted
        return total
