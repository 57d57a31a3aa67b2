"""The shipped policy, which adapting never changes, in one form whichever algorithm trained it."""

import math
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Named
from playsmith.networks.actions import RAW_LIMIT, best_choices, one_hots
from playsmith.networks.actor import Actor
from playsmith.networks.encoders import NORMALIZED_LIMIT
from playsmith.networks.layers import constant
from playsmith.settings.behavior import NetworkSettings
from playsmith.spec import BehaviorSpec

LEAST_CHANCE = 3e-4
"""Added to the chance of each allowed choice, so that none is too unlikely to be learned."""
_MOST_CENTRE = 1.5  # in the game's scale. A mean further out would take long to bring back
_LEAST_SIGMA, _MOST_SIGMA = 1e-3, 0.6


class Proposal(NamedTuple):
    """What the shipped policy would do, and what it saw."""

    features: Float[Array, "row feature"]
    centre: Float[Array, "row continuous"]  # in the game's scale, as is the spread
    log_sigma: Float[Array, "row continuous"]
    logits: Float[Array, "row choice"]  # not masked


class ShippedPolicy(eqx.Module):
    """A trained actor, with the statistics of its vector sensors as they were when it shipped."""

    actor: Actor
    mean: dict[str, Float[Array, " size"]]
    scale: dict[str, Float[Array, " size"]]
    greedy: bool = eqx.field(static=True)  # its logits are Q-values, of which it takes the best
    deep: bool = eqx.field(static=True)  # it knows more than its vector sensors say

    @classmethod
    def create(
        cls, rng: np.random.Generator, spec: BehaviorSpec, network: NetworkSettings, trained_by: str
    ) -> Self:
        shapes = {key: shape for key, shape in spec.observation_shapes.items() if math.prod(shape)}
        vectors = {key: shape for key, shape in shapes.items() if len(shape) == 1}
        return cls(
            Actor.create(rng, spec, network, squashed=trained_by == "sac"),
            {key: constant(np.zeros(shape)) for key, shape in vectors.items()},
            {key: constant(np.ones(shape)) for key, shape in vectors.items()},
            greedy=trained_by == "dqn",
            deep=bool(network.memory) or len(vectors) < len(shapes),
        )

    @property
    def width(self) -> int:
        """How many features a proposal has."""
        return sum(map(len, self.mean.values())) + self.deep * self.actor.body.width

    def __call__(self, inputs: Named) -> tuple[Proposal, Array]:
        """The proposal for each row, and the next memory.

        The features are the normalised vectors, and then the actor's last hidden layer if it has
        images, entity lists or a memory.
        """
        rows, features = dict(inputs), []
        for key, mean in self.mean.items():
            rows |= {f"{key}.mean": mean, f"{key}.scale": self.scale[key]}
            scaled = (inputs[key] - mean[None]) * self.scale[key][None]
            features.append(jax.lax.clamp(-NORMALIZED_LIMIT, scaled, NORMALIZED_LIMIT))
        hidden, memory = self.actor.body(rows, inputs["memory"], acting=True)
        mask = inputs["action_masks"]
        policy = self.actor.head(hidden, mask)
        centre = jax.lax.clamp(-_MOST_CENTRE, policy.centre(), _MOST_CENTRE)
        slope = 1 - centre * centre if policy.squashed else 1 / RAW_LIMIT
        sigma = jnp.minimum(slope * jnp.exp(policy.log_sigma), _MOST_SIGMA)
        log_sigma = jnp.log(sigma + _LEAST_SIGMA)
        if self.greedy:
            chances = one_hots(policy.spec, best_choices(policy.spec, policy.logits))
        else:
            chances = jnp.exp(policy.log_softmax())
        logits = jnp.log(chances + LEAST_CHANCE)
        seen = jnp.concatenate(features + [hidden] * self.deep, axis=1)
        return Proposal(seen, centre, log_sigma + 0 * centre, logits), memory
