"""Proximal policy optimisation: Schulman et al. 2017, arXiv:1707.06347.

Advantages and minibatches are made in `playsmith.trainers.on_policy`.
"""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from playsmith.algorithms.base import Algorithm, Loss, Named, Trainable, valid_mean
from playsmith.algorithms.running import next_pace
from playsmith.networks.actions import RawAction
from playsmith.networks.actor import Actor
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense, constant
from playsmith.settings.hyperparameters import PPOSettings

VALUE_WEIGHT = 0.5


class ActorCritic(eqx.Module):
    actor: Actor
    critic_body: Body | None  # None when the value heads read the actor's features
    value_heads: dict[str, Dense]  # by reward signal; POCA has none, but a critic of its own


def clipped_policy_loss(
    log_prob: Float[Array, "row component"],
    old_log_prob: Float[Array, "row component"],
    advantage: Float[Array, " row"],
    valid: Bool[Array, " row"],
    *,
    epsilon: float | Float[Array, ""],
    joint: bool,
) -> Loss:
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


class PPO(Algorithm[ActorCritic, PPOSettings]):
    def create(self, rng: np.random.Generator) -> ActorCritic:
        actor = Actor.create(rng, self.spec, self.network, self.hyper.init_sigma)
        if "return" not in self.layouts.learned_from:  # a group critic gives the advantages
            return ActorCritic(actor, None, {})
        body = None
        if not self.hyper.shared_critic:
            body = Body.create(rng, self.spec, self.network, normed=self.hyper.critic_layer_norm)
        heads = {name: Dense.xavier(rng, actor.body.width, 1) for name in self.signals}
        return ActorCritic(actor, body, heads)

    def halves(self) -> Sequence[Trainable[Any, Any]]:
        """The actor and the critic, unless they share layers or a limit on the gradient."""
        if self.template["model"].critic_body is None or self.hyper.max_grad_norm is not None:
            return ()
        fields = self.spec, self.layouts, self.network, self.hyper, self.signals
        return _ActorHalf(*fields), _CriticHalf(*fields)

    def first_state(self, rng: np.random.Generator) -> dict[str, Any]:
        pace = constant(np.ones(())) if self.hyper.target_kl else None
        return super().first_state(rng) | {"running": {"pace": pace}}

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        new, metrics = super().update(state, inputs)
        if self.hyper.target_kl:
            pace, actor = state["running.pace"], (x for x in new if x.startswith("model.actor."))
            new |= {name: state[name] + pace * (new[name] - state[name]) for name in actor}
            new["running.pace"] = next_pace(pace, metrics["kl"], self.hyper.target_kl)
        return new, metrics

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        model = self.model(state)
        features, _ = model.actor.body(inputs, inputs["memory"], self.layouts.sequence_rows)
        value, memory = self.values(model, features, inputs)
        return {"value": value, "next_critic_memory": memory}

    def loss(self, model: ActorCritic, target: None, inputs: Named) -> Loss:
        valid = inputs["valid"] > 0
        features, _ = model.actor.body(inputs, inputs["memory"], self.layouts.sequence_rows)
        policy = model.actor.head(features, inputs["action_masks"])
        policy_loss, metrics = clipped_policy_loss(
            policy.log_prob(RawAction(inputs["raw_continuous"], inputs["discrete"])),
            inputs["log_prob"],
            inputs["advantage"],
            valid,
            epsilon=inputs["epsilon"],
            joint=self.hyper.joint_ratio,
        )
        entropy = valid_mean(policy.entropy(), valid)
        metrics |= {"policy_loss": policy_loss, "entropy": entropy}
        loss = policy_loss - inputs["beta"] * entropy
        if model.value_heads:
            value, _ = self.values(model, features, inputs)
            metrics["value_loss"] = value_loss(value, inputs["return"], valid)
            loss += VALUE_WEIGHT * metrics["value_loss"]
        return loss, metrics

    def values(self, model: ActorCritic, features: Array, inputs: Named) -> tuple[Array, Array]:
        """Values and the critic's next memory. A shared critic reads the actor's `features`."""
        memory = inputs["critic_memory"]
        if model.critic_body is not None:
            features, memory = model.critic_body(inputs, memory, self.layouts.sequence_rows)
        values = [model.value_heads[name](features) for name in self.signals]
        return jnp.concatenate(values, axis=1), memory


class _ActorHalf(PPO):
    def create(self, rng: np.random.Generator) -> ActorCritic:
        return ActorCritic(super().create(rng).actor, None, {})


class _Critic(eqx.Module):
    """The critic's fields of an `ActorCritic`, so that its weights have the same names."""

    critic_body: Body
    value_heads: dict[str, Dense]


class _CriticHalf(Trainable[_Critic, PPOSettings]):
    def create(self, rng: np.random.Generator) -> _Critic:
        whole = PPO(self.spec, self.layouts, self.network, self.hyper, self.signals).create(rng)
        assert whole.critic_body
        return _Critic(whole.critic_body, whole.value_heads)

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        value, memory = self._values(self.model(state), inputs)
        return {"value": value, "next_critic_memory": memory}

    def loss(self, model: _Critic, target: None, inputs: Named) -> Loss:
        loss = value_loss(self._values(model, inputs)[0], inputs["return"], inputs["valid"] > 0)
        return VALUE_WEIGHT * loss, {"value_loss": loss}

    def _values(self, model: _Critic, inputs: Named) -> tuple[Array, Array]:
        length = self.layouts.sequence_rows
        features, memory = model.critic_body(inputs, inputs["critic_memory"], length)
        values = [model.value_heads[name](features) for name in self.signals]
        return jnp.concatenate(values, axis=1), memory
