"""From observations to the features that a head reads."""

from collections.abc import Mapping
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.networks.layers import LSTM, Dense
from playsmith.settings import NetworkSettings
from playsmith.spec import BehaviorSpec

NORMALIZED_LIMIT = 5.0


class Body(eqx.Module):
    """Normalised vector observations, then dense layers with Swish, then the memory if any."""

    layers: tuple[Dense, ...]
    lstm: LSTM | None
    keys: tuple[str, ...] = eqx.field(static=True)
    normalize: bool = eqx.field(static=True)
    width: int = eqx.field(static=True)

    @classmethod
    def create(
        cls, rng: np.random.Generator, spec: BehaviorSpec, settings: NetworkSettings
    ) -> Self:
        units, memory_size = settings.hidden_units, settings.memory_size
        observed = sum(size for (size,) in spec.observation_shapes.values())
        sizes = [observed] + [units] * (settings.num_layers - 1)
        return cls(
            layers=tuple(Dense.normal(rng, size, units) for size in sizes),
            lstm=LSTM.create(rng, units, memory_size) if memory_size else None,
            keys=spec.observation_keys,
            normalize=settings.normalize,
            width=memory_size // 2 or units,
        )

    def __call__(
        self, inputs: Mapping[str, Array], memory: Float[Array, "row memory"], length: int
    ) -> tuple[Float[Array, "row width"], Float[Array, "row memory"]]:
        """Features and the next memory, for rows that form sequences of `length`."""
        x = jnp.concatenate([self._sense(inputs, key) for key in self.keys], axis=1)
        for layer in self.layers:
            x = jax.nn.swish(layer(x))
        return (x, memory) if self.lstm is None else self.lstm(x, memory, length)

    def _sense(self, inputs: Mapping[str, Array], key: str) -> Array:
        if not self.normalize:
            return inputs[key]
        scaled = (inputs[key] - inputs[f"{key}.mean"][None]) * inputs[f"{key}.scale"][None]
        return jax.lax.clamp(-NORMALIZED_LIMIT, scaled, NORMALIZED_LIMIT)
