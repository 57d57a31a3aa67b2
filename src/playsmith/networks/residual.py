"""The two small networks that adapt a frozen actor: a residual, and a critic."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.networks.layers import Dense, dense_layers


class Perceptron(eqx.Module):
    """Two hidden layers with RMS normalisation, which bounds the outputs on strange inputs."""

    layers: tuple[Dense, ...]
    head: Dense

    @classmethod
    def create(cls, rng: np.random.Generator, inputs: int, units: int, outputs: int) -> Self:
        """Make one whose outputs start at zero."""
        return cls(dense_layers(rng, inputs, units, 2), Dense.normal(rng, units, outputs, gain=0))

    def __call__(self, x: Float[Array, "row inputs"]) -> Float[Array, "row outputs"]:
        for layer in self.layers:
            x = layer(x)
            x = jax.nn.swish(x * (1 / jnp.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-2)))
        return self.head(x)

    def rescaled(self, factor: Array, shift: Array) -> "Perceptron":
        """One whose outputs are `factor` times these, with `shift` added to the first."""
        first = np.eye(1, len(self.head.bias), dtype=np.float32)[0]
        head = Dense(factor * self.head.weight, factor * self.head.bias + shift * first)
        return Perceptron(self.layers, head)


class ResidualActorCritic(eqx.Module):
    residual: Perceptron  # gives a shift of each mean, of each log sigma and of each logit
    critic: Perceptron  # takes the continuous action too; gives a value, and each choice's addition
