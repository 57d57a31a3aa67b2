"""Attention over sets: Vaswani et al. 2017, arXiv:1706.03762, with no notion of position."""

import math
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.networks.layers import Dense, layer_norm

ENTITY_WIDTH = 128
_HEADS = 4
_BLANK = 0.01  # an entity whose squares sum to less is padding, which is all that Unity tells


def attend(
    query: Float[Array, "set query width"],
    key: Float[Array, "set item width"],
    value: Float[Array, "set item width"],
    visible: Float[Array, "set #query item"],
) -> Float[Array, "set query width"]:
    """Multi-head attention: each query's mix of its visible items, or zeros if it has none."""
    width = query.shape[2]
    heads = math.gcd(width, _HEADS)
    q, k, v = (
        x.reshape(-1, x.shape[1], heads, width // heads).swapaxes(1, 2) for x in (query, key, value)
    )
    seen = visible[:, None]
    scores = (q @ k.swapaxes(2, 3)) / math.sqrt(width // heads) - 1e8 * (1 - seen)
    mixed = (jax.nn.softmax(scores) * seen) @ v
    return mixed.swapaxes(1, 2).reshape(-1, query.shape[1], width)


def masked_mean(
    x: Float[Array, "set item width"], present: Float[Array, "set item"]
) -> Float[Array, "set width"]:
    return (x * present[:, :, None]).sum(axis=1) / jnp.maximum(present.sum(axis=1)[:, None], 1.0)


class EntityEncoder(eqx.Module):
    """Encodes an entity list by self-attention, with the agent's other sensors as context."""

    own: Dense
    context: Dense
    query: Dense
    key: Dense
    value: Dense
    mix: Dense

    @classmethod
    def create(cls, rng: np.random.Generator, features: int, context: int) -> Self:
        square = (Dense.normal(rng, ENTITY_WIDTH, ENTITY_WIDTH, gain=0.5) for _ in range(4))
        own, other = (Dense.normal(rng, size, ENTITY_WIDTH) for size in (features, context))
        return cls(own, other, *square)

    def __call__(
        self, entities: Float[Array, "row entity feature"], context: Float[Array, "row context"]
    ) -> Float[Array, "row width"]:
        present = ((entities * entities).sum(axis=2) > _BLANK).astype(entities.dtype)
        x = layer_norm(jax.nn.swish(self.own(entities) + self.context(context)[:, None]))
        attended = attend(self.query(x), self.key(x), self.value(x), present[:, None])
        return masked_mean(layer_norm(x + self.mix(attended)), present)
