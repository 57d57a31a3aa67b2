"""Deep Q-learning: Mnih et al. 2015, with the double estimator of van Hasselt et al. 2016.

Each branch has Q-values of its own, and all learn one target: the mean over branches of the next
row's values (Tavakoli et al. 2018, arXiv:1711.08946, eq. 6).
Minibatches and n-step returns are made in `playsmith.trainers.off_policy`.
"""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Algorithm, Loss, Named, NoiseSource, valid_mean
from playsmith.algorithms.transitions import Transitions
from playsmith.networks.actions import GameAction, apply_mask, best_choices, branch_sums, one_hots
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense
from playsmith.settings.hyperparameters import DQNSettings
from playsmith.spec import ActionSpec


class QNetwork(eqx.Module):
    body: Body
    head: Dense

    def __call__(self, inputs: Named, length: int) -> Float[Array, "row choice"]:
        return self.head(self.body(inputs, inputs["memory"], length)[0])


def best_value(
    spec: ActionSpec,
    online_q: Float[Array, "row choice"],
    target_q: Float[Array, "row choice"],
    mask: Float[Array, "row choice"],
) -> Float[Array, " row"]:
    """The `target_q` of each branch's best allowed choice by `online_q`, averaged."""
    best = best_choices(spec, apply_mask(online_q, mask))
    return (one_hots(spec, best) * target_q).sum(axis=1) / len(spec.branches)


def huber(error: Array) -> Array:
    """Squared within 1 of zero and linear beyond, so that one surprise cannot swamp a batch."""
    size = jnp.abs(error)
    return jnp.where(size < 1, 0.5 * error * error, size - 0.5)


class DQN(Algorithm[QNetwork, DQNSettings]):
    def create(self, rng: np.random.Generator) -> QNetwork:
        body = Body.create(rng, self.spec, self.network)
        return QNetwork(body, Dense.normal(rng, body.width, self.spec.actions.choices, gain=0.1))

    def target_part(self, model: QNetwork) -> QNetwork:
        return model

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

    def loss(self, model: QNetwork, target: QNetwork, inputs: Named) -> Loss:
        actions, valid = self.spec.actions, inputs["valid"] > 0
        transitions = Transitions(self.spec, inputs, self.layouts.sequence_rows)
        target_q = transitions.later(target)
        online_q = transitions.later(model) if self.hyper.double_q else target_q
        later = best_value(actions, online_q, target_q, inputs["next_action_masks"])
        td_target = inputs["reward"].squeeze(1) + inputs["discount"].squeeze(1) * later
        taken = branch_sums(actions, one_hots(actions, inputs["discrete"]) * transitions.now(model))
        error = jnp.where(valid[:, None], taken - td_target[:, None], 0.0)
        loss = valid_mean(huber(error).mean(axis=1), valid)
        return loss, {"value_loss": loss, "extrinsic_value": valid_mean(taken.mean(axis=1), valid)}

    def scores(self, state: Named, inputs: Named) -> Float[Array, "row choice"]:
        return self._masked_q(state, inputs)[0]

    def _decide(self, state: Named, inputs: Named) -> tuple[GameAction, Array]:
        q, memory = self._masked_q(state, inputs)
        return GameAction(q[:, :0], best_choices(self.spec.actions, q)), memory

    def _masked_q(self, state: Named, inputs: Named) -> tuple[Array, Array]:
        model = self.model(state)
        features, memory = model.body(inputs, inputs["memory"], acting=True)
        return apply_mask(model.head(features), inputs["action_masks"]), memory
