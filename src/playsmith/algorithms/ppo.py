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
from playsmith.networks.actions import ActionDistribution, GameAction, RawAction
from playsmith.networks.actor import Actor
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import PPOSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.on_policy import on_policy_layouts

VALUE_WEIGHT = 0.5


class Model(eqx.Module):
    actor: Actor
    critic_body: Body | None  # None when the value heads read the actor's features
    value_heads: dict[str, Dense]  # by reward signal; POCA has none, but a critic of its own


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
    value: Float[Array, "row signal"],
    target: Float[Array, "row signal"],
    valid: Bool[Array, " row"],
) -> Float[Array, ""]:
    error = jnp.where(valid[:, None], value - target, 0.0)
    return valid_mean((error * error).mean(axis=1), valid)


class PPO:
    def __init__(self, spec: BehaviorSpec, settings: TrainerSettings[PPOSettings]) -> None:
        self.spec = spec
        self.settings = settings
        self.layouts = on_policy_layouts(spec, settings)
        self._length = settings.network_settings.sequence_length
        self.template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        policy, memory = self._decide(state, inputs)
        action = policy.sample(
            inputs["normal_noise"], inputs["uniform_noise"], inputs["exploration"]
        )
        return {
            **policy.in_game_scale(action)._asdict(),
            "next_memory": memory,
            "raw_continuous": action.continuous,
            "log_prob": policy.log_prob(action),
        }

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        policy, memory = self._decide(state, inputs)
        return *policy.usual_and_greedy(normal(policy.mean), uniform(policy.logits)), memory

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        model = fill_leaves(self.template, state).model
        features, _ = model.actor.body(inputs, inputs["memory"], self._length)
        value, memory = self._criticise(model, features, inputs)
        return {"value": value, "next_critic_memory": memory}

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        model, adam = fill_leaves(self.template, state)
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
        features, _ = model.actor.body(inputs, inputs["memory"], self._length)
        policy = model.actor.head(features, inputs["action_masks"])
        policy_loss, metrics = clipped_policy_loss(
            policy.log_prob(RawAction(inputs["raw_continuous"], inputs["discrete"])),
            inputs["log_prob"],
            inputs["advantage"],
            valid,
            epsilon=inputs["epsilon"],
            joint=self.settings.hyperparameters.joint_ratio,
        )
        entropy = valid_mean(policy.entropy(), valid)
        metrics |= {"policy_loss": policy_loss, "entropy": entropy}
        loss = policy_loss - inputs["beta"] * entropy
        if model.value_heads:
            value, _ = self._criticise(model, features, inputs)
            metrics["value_loss"] = value_loss(value, inputs["return"], valid)
            loss += VALUE_WEIGHT * metrics["value_loss"]
        return loss, metrics

    def _decide(self, state: Named, inputs: Named) -> tuple[ActionDistribution, Array]:
        actor = fill_leaves(self.template, state).model.actor
        return actor(inputs, inputs["memory"], acting=True)

    def _criticise(self, model: Model, features: Array, inputs: Named) -> tuple[Array, Array]:
        """Values and the critic's next memory. A shared critic reads the actor's `features`."""
        memory = inputs["critic_memory"]
        if model.critic_body is not None:
            features, memory = model.critic_body(inputs, memory, self._length)
        values = [model.value_heads[name](features) for name in self.settings.reward_signals.active]
        return jnp.concatenate(values, axis=1), memory

    def _create(self, rng: np.random.Generator) -> PPOState:
        settings, judges = self.settings, self.settings.trainer_type != "poca"
        actor = Actor.create(rng, self.spec, settings)
        separate = judges and not settings.hyperparameters.shared_critic
        critic_body = Body.create(rng, self.spec, settings.network_settings) if separate else None
        signals = settings.reward_signals.active if judges else {}
        model = Model(
            actor, critic_body, {n: Dense.xavier(rng, actor.body.width, 1) for n in signals}
        )
        return PPOState(model, adam_init(model))
