"""Behavioural cloning: beside another algorithm, on its own, or from a player in the game."""

from dataclasses import dataclass
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Algorithm, Loss, Named, NoiseSource, valid_mean
from playsmith.experience.layouts import Layouts
from playsmith.networks.actions import (
    ActionDistribution,
    GameAction,
    RawAction,
    branch_sums,
    one_hots,
)
from playsmith.networks.actor import Actor
from playsmith.settings.hyperparameters import Hyperparameters


class ActorOnly(eqx.Module):
    actor: Actor


def imitation_errors(
    policy: ActionDistribution, shown: GameAction
) -> tuple[Float[Array, " row"], Float[Array, " row"]]:
    """The squared error in the game's scale, and the cross-entropy: each a mean over its part."""
    spec = policy.spec
    gap = policy.centre() - shown.continuous
    surprise = -branch_sums(spec, one_hots(spec, shown.discrete) * policy.log_softmax())
    return (
        (gap * gap).sum(axis=1) / max(1, spec.continuous),
        surprise.sum(axis=1) / max(1, len(spec.branches)),
    )


@dataclass(eq=False)
class Cloning(Algorithm[ActorOnly, Hyperparameters]):
    """Draws choices as often as the teacher made them. Continuous values get no noise."""

    squashed: bool = False  # as the algorithm whose actor it trains
    adam_name, norm_metric = "cloning_adam", "cloning_gradient_norm"

    @classmethod
    def beside(cls, other: Algorithm[Any, Any], layouts: Layouts) -> Self:
        """Cloning for the actor of another algorithm."""
        return cls(other.spec, layouts, other.network, other.hyper, other.signals, other.squashed)

    def create(self, rng: np.random.Generator) -> ActorOnly:
        return ActorOnly(Actor.create(rng, self.spec, self.network, squashed=self.squashed))

    def sample(self, policy: ActionDistribution, inputs: Named) -> RawAction:
        return policy.sample(0 * policy.mean, inputs["uniform_noise"], inputs["exploration"])

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        return super().play(state, inputs, lambda mean: 0 * mean, uniform)

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        actor = self.model(state).actor
        policy, memory = actor(inputs, inputs["memory"], self.layouts.sequence_rows)
        squared, surprise = imitation_errors(policy, _shown(inputs))
        best = policy.in_game_scale(policy.greedy())
        return {
            "loss": squared + surprise,
            "best_continuous": best.continuous,
            "best_discrete": best.discrete,
            "next_memory": memory,
        }

    def loss(self, model: ActorOnly, target: None, inputs: Named) -> Loss:
        shown = _shown(inputs)
        # A player can press what a mask forbids, and that choice would cost without limit.
        mask = jnp.maximum(inputs["action_masks"], one_hots(self.spec.actions, shown.discrete))
        rows = {**inputs, "action_masks": mask}
        policy, _ = model.actor(rows, inputs["memory"], self.layouts.sequence_rows)
        squared, surprise = imitation_errors(policy, shown)
        loss = valid_mean(squared + surprise, inputs["valid"] > 0)
        return loss, {"cloning_loss": loss}


def _shown(inputs: Named) -> GameAction:
    return GameAction(inputs["continuous"], inputs["discrete"])
