"""Deep Q-learning: Mnih et al. 2015, with the double estimator of van Hasselt et al. 2016.

Each branch has Q-values of its own, and all aim at one target: the mean over branches of the next
row's values (Tavakoli et al. 2018, arXiv:1711.08946, eq. 6).
The host's half (the buffer, n-step returns, schedules) is `playsmith.trainers.off_policy`.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from playsmith.algorithms.base import Named, NoiseSource, fill_leaves, name_leaves, valid_mean
from playsmith.algorithms.optimizer import adam_init, adam_step, follow
from playsmith.algorithms.transitions import Transitions
from playsmith.networks.actions import GameAction, apply_mask, best_choices, branch_sums, one_hots
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import DQNSettings
from playsmith.spec import ActionSpec, BehaviorSpec
from playsmith.trainers.off_policy import off_policy_layouts


class QNetwork(eqx.Module):
    body: Body
    head: Dense

    def __call__(self, inputs: Named, length: int) -> Float[Array, "row choice"]:
        return self.head(self.body(inputs, inputs["memory"], length)[0])


class DQNState(NamedTuple):
    model: QNetwork
    target: QNetwork
    adam: optax.ScaleByAdamState


def best_value(
    spec: ActionSpec,
    chooser: Float[Array, "row choice"],
    judge: Float[Array, "row choice"],
    mask: Float[Array, "row choice"],
) -> Float[Array, " row"]:
    """What `judge` thinks of the allowed choices that `chooser` likes best, over the branches."""
    best = best_choices(spec, apply_mask(chooser, mask))
    return (one_hots(spec, best) * judge).sum(axis=1) / len(spec.branches)


def huber(error: Array) -> Array:
    """Squared within 1 of zero and linear beyond, so that one surprise cannot swamp a batch."""
    size = jnp.abs(error)
    return jnp.where(size < 1, 0.5 * error * error, size - 0.5)


class DQN:
    def __init__(self, spec: BehaviorSpec, settings: TrainerSettings[DQNSettings]) -> None:
        self.spec = spec
        self.settings = settings
        self.layouts = off_policy_layouts(spec, settings)
        self.template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        """Epsilon-greedy: each branch is drawn at random with the chance `exploration`."""
        greedy, memory = self._decide(state, inputs)
        drawn = best_choices(
            self.spec.actions, inputs["uniform_noise"] + inputs["action_masks"] * 2
        )
        explores = inputs["branch_noise"] < inputs["exploration"]
        return {"discrete": jnp.where(explores, drawn, greedy.discrete), "next_memory": memory}

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        greedy, memory = self._decide(state, inputs)
        return greedy, greedy, memory

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        q = fill_leaves(self.template, state).model(inputs, 1)
        return {"q": q, "value": best_value(self.spec.actions, q, q, inputs["action_masks"])}

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        hyper = self.settings.hyperparameters
        model, target, adam = fill_leaves(self.template, state)
        gradient, metrics = jax.grad(self.loss, has_aux=True)(model, target, inputs)
        model, adam, norm = adam_step(
            model,
            gradient,
            adam,
            learning_rate=inputs["learning_rate"],
            max_norm=hyper.max_grad_norm,
        )
        new = DQNState(model, follow(target, model, hyper.tau), adam)
        return name_leaves(new), metrics | {"gradient_norm": norm}

    def loss(
        self, model: QNetwork, target: QNetwork, inputs: Named
    ) -> tuple[Float[Array, ""], dict[str, Array]]:
        actions, valid = self.spec.actions, inputs["valid"] > 0
        transitions = Transitions(self.spec, inputs, self.layouts.sequence_rows)
        judge = transitions.later(target)
        chooser = transitions.later(model) if self.settings.hyperparameters.double_q else judge
        later = best_value(actions, chooser, judge, inputs["next_action_masks"])
        aim = inputs["reward"].squeeze(1) + inputs["discount"].squeeze(1) * later
        taken = branch_sums(actions, one_hots(actions, inputs["discrete"]) * transitions.now(model))
        error = jnp.where(valid[:, None], taken - aim[:, None], 0.0)
        loss = valid_mean(huber(error).mean(axis=1), valid)
        return loss, {"value_loss": loss, "extrinsic_value": valid_mean(taken.mean(axis=1), valid)}

    def _decide(self, state: Named, inputs: Named) -> tuple[GameAction, Array]:
        model = fill_leaves(self.template, state).model
        features, memory = model.body(inputs, inputs["memory"], acting=True)
        q = apply_mask(model.head(features), inputs["action_masks"])
        return GameAction(q[:, :0], best_choices(self.spec.actions, q)), memory

    def _create(self, rng: np.random.Generator) -> DQNState:
        body = Body.create(rng, self.spec, self.settings.network_settings)
        model = QNetwork(body, Dense.normal(rng, body.width, self.spec.actions.choices, gain=0.1))
        return DQNState(model, model, adam_init(model))
