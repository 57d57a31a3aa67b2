"""Curiosity: Pathak et al. 2017, arXiv:1705.05363. It pays for outcomes that were not foreseen."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Loss, Named, valid_mean
from playsmith.algorithms.cloning import imitation_errors
from playsmith.algorithms.rewards.observations import encoder, with_prefix
from playsmith.networks.actions import ActionHead, GameAction, flatten
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense
from playsmith.settings.behavior import LearnedSignal
from playsmith.spec import BehaviorSpec

_WIDTH = 256
_FORWARD_WEIGHT, _INVERSE_WEIGHT = 2.0, 8.0


class Curiosity(eqx.Module):
    """An encoder, a forward model that predicts its features, and an inverse model."""

    body: Body
    forward_hidden: Dense
    forward_out: Dense
    inverse_hidden: Dense
    inverse_out: ActionHead
    most: float = eqx.field(static=True)

    @classmethod
    def create(cls, rng: np.random.Generator, spec: BehaviorSpec, signal: LearnedSignal) -> Self:
        body, actions = encoder(rng, spec, signal), spec.actions
        return cls(
            body,
            Dense.normal(rng, body.width + actions.continuous + actions.choices, _WIDTH),
            Dense.normal(rng, _WIDTH, body.width),
            Dense.normal(rng, 2 * body.width, _WIDTH),
            ActionHead.create(rng, _WIDTH, actions, 1.0),
            most=1 / max(abs(signal.strength), 1e-9),
        )

    def reward(self, inputs: Named) -> Float[Array, " row"]:
        return jnp.minimum(self._surprise(*self._features(inputs), inputs), self.most)

    def loss(self, inputs: Named) -> Loss:
        valid, (now, later) = inputs["valid"] > 0, self._features(inputs)
        forward = valid_mean(self._surprise(now, later, inputs), valid)
        hidden = jax.nn.swish(self.inverse_hidden(jnp.concatenate([now, later], axis=1)))
        guess = self.inverse_out(hidden, jnp.ones((len(hidden), self.inverse_out.spec.choices)))
        errors = imitation_errors(guess, GameAction(inputs["continuous"], inputs["discrete"]))
        inverse = valid_mean(errors[0] + errors[1], valid)
        metrics = {"curiosity_forward_loss": forward, "curiosity_inverse_loss": inverse}
        return _FORWARD_WEIGHT * forward + _INVERSE_WEIGHT * inverse, metrics

    def after_step(self, metrics: Named) -> Self:
        return self

    def _features(self, inputs: Named) -> tuple[Array, Array]:
        return self.body.encode(inputs), self.body.encode(with_prefix(inputs, "next_"))

    def _surprise(self, now: Array, later: Array, inputs: Named) -> Float[Array, " row"]:
        action = flatten(self.inverse_out.spec, inputs["continuous"], inputs["discrete"])
        hidden = jax.nn.swish(self.forward_hidden(jnp.concatenate([now, action], axis=1)))
        return 0.5 * jnp.square(self.forward_out(hidden) - later).sum(axis=1)
