"""The body of every network: from observations and memory to the features that a head reads."""

import math
from collections.abc import Mapping
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.networks.encoders import SensorEncoders
from playsmith.networks.layers import LSTM, Dense, apply_layers, dense_layers
from playsmith.settings.behavior import NetworkSettings
from playsmith.spec import BehaviorSpec


def conditioning_goals(spec: BehaviorSpec, settings: NetworkSettings) -> tuple[str, ...]:
    hyper = settings.goal_conditioning_type == "hyper"
    return tuple(k for k, s in spec.sensors.items() if hyper and s.goal and min(s.shape))


class Hypernetwork(eqx.Module):
    """Makes a layer's weights from a goal: Ha et al. 2016, arXiv:1609.09106."""

    layers: tuple[Dense, ...]
    weights: Dense
    goals: tuple[str, ...] = eqx.field(static=True)

    def __call__(
        self, x: Float[Array, "row inputs"], goal: Float[Array, "row goal"]
    ) -> Float[Array, "row outputs"]:
        hidden = apply_layers(self.layers, goal)
        # Undivided, one step of Adam would move the made weights far further than ordinary ones.
        made = self.weights(hidden / math.sqrt(hidden.shape[1]))
        return (x[:, None] @ made.reshape(-1, x.shape[1], hidden.shape[1])).squeeze(1)


class Body(eqx.Module):
    """The sensors' encoders, then dense layers with Swish, then the memory if any.

    With a goal, the last dense layer's weights are its own plus those of a hypernetwork.
    """

    senses: SensorEncoders
    layers: tuple[Dense, ...]
    hyper: Hypernetwork | None
    lstm: LSTM | None
    width: int = eqx.field(static=True)
    normed: bool = eqx.field(static=True)  # whether its dense layers have a layer norm

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        *,
        layers: int | None = None,
        normed: bool = False,
    ) -> Self:
        """Make a body. With no `layers` and no memory it gives the sensors' features as is."""
        units, memory_size = settings.hidden_units, settings.memory_size
        senses, hyper = SensorEncoders.create(rng, spec, settings), None
        dense = dense_layers(
            rng, senses.width, units, max(1, settings.num_layers) if layers is None else layers
        )
        if goals := conditioning_goals(spec, settings):
            goal_width = sum(width for key, width in senses.widths if key in goals)
            inputs = len(dense[-1].weight)
            weights = Dense.normal(rng, units, inputs * units, gain=math.sqrt(units / inputs))
            hyper = Hypernetwork(dense_layers(rng, goal_width, units, 2), weights, goals)
        lstm = LSTM.create(rng, units, memory_size) if memory_size else None
        width = memory_size // 2 or (units if dense else senses.width)
        return cls(senses, dense, hyper, lstm, width, normed)

    def __call__(
        self,
        inputs: Mapping[str, Array],
        memory: Float[Array, "row memory"],
        length: int = 1,
        *,
        acting: bool = False,
    ) -> tuple[Float[Array, "row width"], Float[Array, "row memory"]]:
        """Features and the next memory, for rows that form sequences of `length`."""
        x = self.encode(inputs, acting)
        return (x, memory) if self.lstm is None else self.lstm(x, memory, length)

    def encode(self, inputs: Mapping[str, Array], acting: bool = False) -> Array:
        """The features before the memory."""
        parts = self.senses(inputs, acting)
        x = jnp.concatenate(list(parts.values()), axis=1)
        if self.hyper is None:
            return apply_layers(self.layers, x, self.normed)
        x = apply_layers(self.layers[:-1], x, self.normed)
        goal = jnp.concatenate([parts[key] for key in self.hyper.goals], axis=1)
        return jax.nn.swish(self.layers[-1](x) + self.hyper(x, goal))
