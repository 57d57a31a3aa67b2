"""The policy network. Every algorithm but DQN names it `model.actor`, so its weights carry over."""

from collections.abc import Mapping
from typing import Self

import equinox as eqx
import numpy as np
from jaxtyping import Array

from playsmith.networks.actions import ActionDistribution, ActionHead
from playsmith.networks.body import Body
from playsmith.settings.behavior import NetworkSettings
from playsmith.spec import BehaviorSpec


class Actor(eqx.Module):
    body: Body
    head: ActionHead

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        spec: BehaviorSpec,
        network: NetworkSettings,
        sigma: float = 1.0,
        squashed: bool = False,
    ) -> Self:
        body = Body.create(rng, spec, network)
        return cls(body, ActionHead.create(rng, body.width, spec.actions, sigma, squashed))

    def __call__(
        self, inputs: Mapping[str, Array], memory: Array, length: int = 1, *, acting: bool = False
    ) -> tuple[ActionDistribution, Array]:
        """The policy at each row, and the next memory."""
        features, memory = self.body(inputs, memory, length, acting=acting)
        return self.head(features, inputs["action_masks"]), memory
