"""Behavioural cloning: beside another algorithm, on its own, or from a player in the game."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from playsmith.algorithms.base import Named, NoiseSource, fill_leaves, name_leaves, valid_mean
from playsmith.algorithms.optimizer import adam_init, adam_step
from playsmith.networks.actions import ActionDistribution, GameAction, branch_sums, one_hots
from playsmith.networks.actor import Actor
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.protocols import Layouts


class Model(eqx.Module):
    actor: Actor


class CloningState(NamedTuple):
    model: Model
    cloning_adam: optax.ScaleByAdamState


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


class Cloning:
    def __init__(
        self, spec: BehaviorSpec, settings: TrainerSettings[Any], layouts: Layouts
    ) -> None:
        self.spec = spec
        self.settings = settings
        self.layouts = layouts
        self.template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        """Choices are drawn as the teacher's were. Continuous values get no noise."""
        policy, memory = self._decide(state, inputs)
        action = policy.sample(0 * policy.mean, inputs["uniform_noise"], inputs["exploration"])
        return {**policy.in_game_scale(action)._asdict(), "next_memory": memory}

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        policy, memory = self._decide(state, inputs)
        return *policy.usual_and_greedy(0 * policy.mean, uniform(policy.logits)), memory

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        actor = fill_leaves(self.template, state).model.actor
        policy, memory = actor(inputs, inputs["memory"], self.layouts.sequence_rows)
        squared, surprise = imitation_errors(policy, _shown(inputs))
        best = policy.in_game_scale(policy.greedy())
        return {
            "loss": squared + surprise,
            "best_continuous": best.continuous,
            "best_discrete": best.discrete,
            "next_memory": memory,
        }

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        model, adam = fill_leaves(self.template, state)
        loss, gradient = jax.value_and_grad(self.loss)(model, inputs)
        model, adam, norm = adam_step(
            model,
            gradient,
            adam,
            learning_rate=inputs["learning_rate"],
            max_norm=self.settings.hyperparameters.max_grad_norm,
        )
        metrics = {"cloning_loss": loss, "cloning_gradient_norm": norm}
        return name_leaves(CloningState(model, adam)), metrics

    def loss(self, model: Model, inputs: Named) -> Float[Array, ""]:
        shown = _shown(inputs)
        # A player can press what a mask forbids, and that choice would cost without limit.
        mask = jnp.maximum(inputs["action_masks"], one_hots(self.spec.actions, shown.discrete))
        rows = {**inputs, "action_masks": mask}
        policy, _ = model.actor(rows, inputs["memory"], self.layouts.sequence_rows)
        squared, surprise = imitation_errors(policy, shown)
        return valid_mean(squared + surprise, inputs["valid"] > 0)

    def _decide(self, state: Named, inputs: Named) -> tuple[ActionDistribution, Array]:
        actor = fill_leaves(self.template, state).model.actor
        return actor(inputs, inputs["memory"], acting=True)

    def _create(self, rng: np.random.Generator) -> CloningState:
        model = Model(Actor.create(rng, self.spec, self.settings))
        return CloningState(model, adam_init(model))


def _shown(inputs: Named) -> GameAction:
    return GameAction(inputs["continuous"], inputs["discrete"])
