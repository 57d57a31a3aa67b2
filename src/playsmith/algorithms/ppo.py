"""Proximal policy optimisation: Schulman et al. 2017, arXiv:1707.06347.

The host's half (advantages, minibatches, schedules) is `playsmith.trainers.on_policy`.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from playsmith.algorithms.base import Named, NoiseSource, fill_leaves, name_leaves, valid_mean
from playsmith.algorithms.optimizer import adam_init, adam_step
from playsmith.networks.actions import ActionDistribution, ActionHead, GameAction, RawAction
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense
from playsmith.settings import PPOSettings, TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.on_policy import on_policy_layouts

VALUE_WEIGHT = 0.5


class Model(eqx.Module):
    actor_body: Body
    action_head: ActionHead
    critic_body: Body | None  # None when the value head reads the actor's features
    value_head: Dense


class PPOState(NamedTuple):
    model: Model
    adam: optax.ScaleByAdamState


def clipped_policy_loss(
    log_prob: Float[Array, "row component"],
    old_log_prob: Float[Array, "row component"],
    advantage: Float[Array, " row"],
    valid: Bool[Array, " row"],
    *,
    epsilon: float | Float[Array, ""],
    joint: bool,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The paper's eq. 7, negated, with an estimate of the KL divergence and the share clipped.

    Unless `joint`, each continuous value and each branch has a ratio of its own and their
    objectives are averaged, as in ML-Agents.
    """
    # Mask the inputs, not the result: an overflow in padding would still reach the gradient.
    shifts = jnp.where(valid[:, None], log_prob - old_log_prob, 0.0)
    advantage = jnp.where(valid, advantage, 0.0)[:, None]
    whole = shifts.sum(axis=1)
    ratio = jnp.exp(whole[:, None] if joint else shifts)
    # Only a move in the advantage's own direction is clipped.
    clipped = jnp.where(advantage > 0, ratio > 1 + epsilon, ratio < 1 - epsilon)
    bound = jnp.where(advantage > 0, 1 + epsilon, 1 - epsilon)
    gain = jnp.where(clipped, bound, ratio) * advantage
    outside = (jnp.abs(ratio - 1) > epsilon).astype(ratio.dtype)
    return -valid_mean(gain.mean(axis=1), valid), {
        "kl": valid_mean(jnp.exp(whole) - 1 - whole, valid),
        "clip_fraction": valid_mean(outside.mean(axis=1), valid),
    }


def value_loss(
    value: Float[Array, " row"], target: Float[Array, " row"], valid: Bool[Array, " row"]
) -> Float[Array, ""]:
    error = jnp.where(valid, value - target, 0.0)
    return valid_mean(error * error, valid)


class PPO:
    def __init__(self, spec: BehaviorSpec, settings: TrainerSettings[PPOSettings]) -> None:
        self.spec = spec
        self.settings = settings
        self.layouts = on_policy_layouts(spec, settings)
        self._length = settings.network_settings.sequence_length
        self._template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        policy, memory = self._decide(state, inputs)
        action = policy.sample(
            inputs["normal_noise"], inputs["uniform_noise"], inputs["exploration"]
        )
        return {
            **action.in_game_scale()._asdict(),
            "next_memory": memory,
            "raw_continuous": action.continuous,
            "log_prob": policy.log_prob(action),
        }

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        policy, memory = self._decide(state, inputs)
        usual = policy.sample(normal(policy.mean), uniform(policy.logits))
        return usual.in_game_scale(), policy.greedy().in_game_scale(), memory

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        model = fill_leaves(self._template, state).model
        features, _ = model.actor_body(inputs, inputs["memory"], self._length)
        value, memory = self._criticise(model, features, inputs)
        return {"value": value, "next_critic_memory": memory}

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        model, adam = fill_leaves(self._template, state)
        gradient, metrics = jax.grad(self.loss, has_aux=True)(model, inputs)
        model, adam, norm = adam_step(
            model,
            gradient,
            adam,
            learning_rate=inputs["learning_rate"],
            max_norm=self.settings.hyperparameters.max_grad_norm,
        )
        return name_leaves(PPOState(model, adam)), metrics | {"gradient_norm": norm}

    def loss(self, model: Model, inputs: Named) -> tuple[Float[Array, ""], dict[str, Array]]:
        valid = inputs["valid"] > 0
        features, _ = model.actor_body(inputs, inputs["memory"], self._length)
        policy = model.action_head(features, inputs["action_masks"])
        value, _ = self._criticise(model, features, inputs)
        policy_loss, metrics = clipped_policy_loss(
            policy.log_prob(RawAction(inputs["raw_continuous"], inputs["discrete"])),
            inputs["log_prob"],
            inputs["advantage"],
            valid,
            epsilon=inputs["epsilon"],
            joint=self.settings.hyperparameters.joint_ratio,
        )
        critic_loss = value_loss(value, inputs["return"], valid)
        entropy = valid_mean(policy.entropy(), valid)
        metrics |= {"policy_loss": policy_loss, "value_loss": critic_loss, "entropy": entropy}
        return policy_loss + VALUE_WEIGHT * critic_loss - inputs["beta"] * entropy, metrics

    def _decide(self, state: Named, inputs: Named) -> tuple[ActionDistribution, Array]:
        model = fill_leaves(self._template, state).model
        features, memory = model.actor_body(inputs, inputs["memory"], 1)
        return model.action_head(features, inputs["action_masks"]), memory

    def _criticise(self, model: Model, features: Array, inputs: Named) -> tuple[Array, Array]:
        """Values and the critic's next memory. A shared critic reads the actor's `features`."""
        memory = inputs["critic_memory"]
        if model.critic_body is not None:
            features, memory = model.critic_body(inputs, memory, self._length)
        return model.value_head(features).squeeze(1), memory

    def _create(self, rng: np.random.Generator) -> PPOState:
        hyper, network = self.settings.hyperparameters, self.settings.network_settings
        body = Body.create(rng, self.spec, network)
        model = Model(
            actor_body=body,
            action_head=ActionHead.create(rng, body.width, self.spec.actions, hyper.init_sigma),
            critic_body=None if hyper.shared_critic else Body.create(rng, self.spec, network),
            value_head=Dense.xavier(rng, body.width, 1),
        )
        return PPOState(model, adam_init(model))
