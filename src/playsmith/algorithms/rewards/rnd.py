"""Random network distillation: Burda et al. 2018, arXiv:1810.12894. It pays for novel states."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Loss, Named, valid_mean
from playsmith.algorithms.rewards.observations import encoder, with_prefix
from playsmith.networks.body import Body
from playsmith.settings.behavior import LearnedSignal
from playsmith.spec import BehaviorSpec


class RND(eqx.Module):
    """An encoder that learns to match a fixed random one. Its error is the reward."""

    student: Body
    frozen: Body

    @classmethod
    def create(cls, rng: np.random.Generator, spec: BehaviorSpec, signal: LearnedSignal) -> Self:
        return cls(encoder(rng, spec, signal), encoder(rng, spec, signal))

    def reward(self, inputs: Named) -> Float[Array, " row"]:
        reached = with_prefix(inputs, "next_")
        target = jax.lax.stop_gradient(self.frozen.encode(reached))
        return jnp.square(self.student.encode(reached) - target).sum(axis=1)

    def loss(self, inputs: Named) -> Loss:
        loss = valid_mean(self.reward(inputs), inputs["valid"] > 0)
        return loss, {"rnd_loss": loss}

    def after_step(self, metrics: Named) -> Self:
        return self
