"""Soft actor-critic: Haarnoja et al. 2018, arXiv:1812.05905, for hybrid actions.

A critic takes the continuous action and gives a value for every choice of every branch, so the
expectation over a branch is exact (Christodoulou 2019, arXiv:1910.07207). As in DQN, all branches
learn one target. Minibatches are made in `playsmith.trainers.off_policy`.
"""

import math
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Float

from playsmith.algorithms.base import Algorithm, Loss, Named, fill_leaves, name_leaves, valid_mean
from playsmith.algorithms.running import RunningMeans, return_unit, reward_facts
from playsmith.algorithms.transitions import Transitions
from playsmith.networks.actions import ActionDistribution, branch_sums, one_hots
from playsmith.networks.actor import Actor
from playsmith.networks.body import Body, conditioning_goals
from playsmith.networks.layers import Dense, apply_layers, constant, dense_layers
from playsmith.settings.behavior import NetworkSettings
from playsmith.settings.hyperparameters import SACSettings
from playsmith.spec import BehaviorSpec

BRANCH_ENTROPY_SHARE = 0.2  # of the most that a branch's allowed choices could have
# Where a `linear` target_entropy_schedule ends: that much less for each continuous action, whose
# spread shrinks 20 times, and that share of each branch's target.
CONTINUOUS_ENTROPY_FALL, BRANCH_ENTROPY_LEFT = 3.0, 0.05
# A `steep` one adds this multiple of a branch's target at first, which is mostly gone by halfway.
# A policy that is sure too soon stops trying the choices that its critic underrates.
BRANCH_ENTROPY_BOOST = 2.0
REWARD_SPAN = 1000  # minibatches


class QHead(eqx.Module):
    """One Q-function: for each reward signal, a value for every discrete choice."""

    layers: tuple[Dense, ...]
    values: dict[str, Dense]  # by reward signal
    order: tuple[str, ...] = eqx.field(static=True)
    normed: bool = eqx.field(static=True)

    def __call__(self, features: Array, continuous: Array) -> Float[Array, "signal row choice"]:
        x = apply_layers(self.layers, jnp.concatenate([features, continuous], axis=1), self.normed)
        return jnp.concatenate([self.values[name](x)[None] for name in self.order])


class Critic(eqx.Module):
    """Twin Q-functions that share their encoders and their memory."""

    body: Body
    twins: tuple[QHead, ...]

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        spec: BehaviorSpec,
        network: NetworkSettings,
        signals: tuple[str, ...],
        normed: bool,
    ) -> Self:
        units, actions = network.hidden_units, spec.actions
        shared = int(bool(network.memory or conditioning_goals(spec, network)))
        body = Body.create(rng, spec, network, layers=shared, normed=normed)
        twins = tuple(
            QHead(
                dense_layers(
                    rng, body.width + actions.continuous, units, max(1, network.num_layers - shared)
                ),
                {name: Dense.normal(rng, units, actions.choices or 1, 0.1) for name in signals},
                signals,
                normed,
            )
            for _ in range(2)
        )
        return cls(body, twins)

    def min_q(self, features: Array, continuous: Array) -> Float[Array, "signal row choice"]:
        first, second = (twin(features, continuous) for twin in self.twins)
        return jnp.where(first < second, first, second)


class SoftActorCritic(eqx.Module):
    actor: Actor
    critic: Critic
    log_temperature: Float[Array, " part"]  # the continuous part's if any, then each branch's


class Draw(NamedTuple):
    """A sample of the continuous action, with the exact chances of the discrete ones."""

    continuous: Float[Array, "row continuous"]  # in the game's scale
    chances: Float[Array, "row choice"]  # a column of ones if there are no branches
    entropies: Float[Array, "row part"]  # sampled for the continuous part, exact for branches


def draw(policy: ActionDistribution, normal: Float[Array, "row continuous"]) -> Draw:
    squashed = jnp.tanh(policy.mean + jnp.exp(policy.log_sigma) * normal)
    density = -0.5 * (normal * normal + math.log(math.tau)) - policy.log_sigma
    density -= jnp.log(1 - squashed * squashed + 1e-6)  # the paper's eq. 26
    log_p = policy.log_softmax()
    chances = jnp.exp(log_p)
    surprise = -density.sum(axis=1, keepdims=True)[:, : min(1, policy.spec.continuous)]
    entropies = jnp.concatenate([surprise, branch_sums(policy.spec, -chances * log_p)], axis=1)
    return Draw(squashed, chances if policy.spec.branches else jnp.ones_like(surprise), entropies)


class SAC(Algorithm[SoftActorCritic, SACSettings]):
    squashed = True

    def create(self, rng: np.random.Generator) -> SoftActorCritic:
        parts = min(1, self.spec.actions.continuous) + len(self.spec.actions.branches)
        return SoftActorCritic(
            Actor.create(rng, self.spec, self.network, squashed=True),
            Critic.create(rng, self.spec, self.network, self.signals, self.hyper.critic_layer_norm),
            constant(np.full(parts, math.log(self.hyper.init_entcoef))),
        )

    def first_state(self, rng: np.random.Generator) -> dict[str, Any]:
        rewards = RunningMeans.blank(3, REWARD_SPAN) if self.hyper.scale_rewards else None
        return super().first_state(rng) | {"running": {"rewards": rewards}}

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        """With `scale_rewards` all is learned in the critic's unit. Values are reported as paid."""
        if not self.hyper.scale_rewards:
            return super().update(state, inputs)
        facts, valid = reward_facts(inputs["reward"], inputs["discount"]), inputs["valid"] > 0
        rewards = fill_leaves(self.template, state)["running"]["rewards"].including(facts, valid)
        unit = return_unit(rewards.means)
        scaled = jnp.where(valid[:, None], inputs["reward"], 0.0) / unit
        new, metrics = super().update(state, {**inputs, "reward": scaled})
        metrics |= {f"{name}_q": unit * metrics[f"{name}_q"] for name in self.signals}
        return new | name_leaves({"running": {"rewards": rewards}}), metrics

    def target_part(self, model: SoftActorCritic) -> Critic:
        return model.critic

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        """The critic's memory is carried along with the actor's, so that it can be stored."""
        own, critics = _memories(inputs)
        outputs = super().act(state, {**inputs, "memory": own})
        _, critics = self.model(state).critic.body(inputs, critics, acting=True)
        return outputs | {"next_memory": jnp.concatenate([outputs["next_memory"], critics], axis=1)}

    def scores(self, state: Named, inputs: Named) -> Float[Array, "row choice"]:
        return super().scores(state, {**inputs, "memory": _memories(inputs)[0]})

    def loss(self, model: SoftActorCritic, target: Critic, inputs: Named) -> Loss:
        """The sum of three losses, each of whose gradients reaches only its own weights."""
        valid, actions = inputs["valid"] > 0, self.spec.actions
        transitions = Transitions(self.spec, inputs, self.layouts.sequence_rows)
        temperature = stop_gradient(jnp.exp(model.log_temperature))[None]

        def policy_at(rows: Named, length: int) -> ActionDistribution:
            return model.actor(rows, _memories(rows)[0], length)[0]

        def features_of(critic: Critic, rows: Named, length: int) -> Array:
            return critic.body(rows, _memories(rows)[1], length)[0]

        later = draw(transitions.later(policy_at), inputs["next_normal_noise"])
        ahead = transitions.later(lambda rows, length: features_of(target, rows, length))
        soft_value = self._expected(target.min_q(ahead, later.continuous), later.chances)
        soft_value += (temperature * later.entropies).sum(axis=1)[None]
        td_target = inputs["reward"].T + inputs["discount"].T * soft_value

        features = transitions.now(lambda rows, length: features_of(model.critic, rows, length))
        q_losses = []
        for twin in model.critic.twins:
            error = twin(features, inputs["continuous"]) - td_target[:, :, None]
            taken = one_hots(actions, inputs["discrete"])[None] if actions.branches else 1.0
            squares = (taken * error * error).sum(axis=2).mean(axis=0) / self._branches
            q_losses.append(0.5 * valid_mean(squares, valid))

        now = draw(transitions.now(policy_at), inputs["normal_noise"])
        q = stop_gradient(model.critic).min_q(stop_gradient(features), now.continuous)
        value = self._expected(q, stop_gradient(now.chances))
        # Each branch is trained on its own Q-values in full. Only the gradient of this counts.
        choosing = ((now.chances - stop_gradient(now.chances))[None] * stop_gradient(q)).sum(axis=2)
        gain = (value + choosing).mean(axis=0) + (temperature * now.entropies).sum(axis=1)
        policy_loss = -valid_mean(gain, valid)

        surplus = stop_gradient(now.entropies - self._target_entropies(inputs))
        temperature_loss = valid_mean((model.log_temperature[None] * surplus).sum(axis=1), valid)

        metrics = {
            "policy_loss": policy_loss,
            "q1_loss": q_losses[0],
            "q2_loss": q_losses[1],
            "entropy": valid_mean(now.entropies.sum(axis=1), valid),
        }
        for index, name in enumerate(self.signals):
            metrics[f"{name}_q"] = valid_mean(value[index], valid)
        if actions.continuous:
            metrics["continuous_temperature"] = temperature[0, 0]
        if actions.branches:
            metrics["discrete_temperature"] = temperature[0, -self._branches :].mean()
        return q_losses[0] + q_losses[1] + policy_loss + temperature_loss, metrics

    @property
    def _branches(self) -> int:
        return max(1, len(self.spec.actions.branches))

    def _expected(self, q: Array, chances: Array) -> Float[Array, "signal row"]:
        return (q * chances[None]).sum(axis=2) / self._branches

    def _target_entropies(self, inputs: Named) -> Float[Array, "row part"]:
        actions, mask = self.spec.actions, inputs["action_masks"]
        allowed = jnp.maximum(branch_sums(actions, mask), 1.0)
        continuous = jnp.full((len(mask), min(1, actions.continuous)), -1.0 * actions.continuous)
        branches = BRANCH_ENTROPY_SHARE * jnp.log(allowed)
        if self.hyper.target_entropy_schedule != "constant":
            spent = 1 - inputs["randomness"]
            continuous *= 1 + CONTINUOUS_ENTROPY_FALL * spent
            left = 1 - (1 - BRANCH_ENTROPY_LEFT) * spent
            if self.hyper.target_entropy_schedule == "steep":
                left += BRANCH_ENTROPY_BOOST * inputs["randomness"] ** 4
            branches *= left
        return jnp.concatenate([continuous, branches], axis=1)


def _memories(inputs: Named) -> list[Array]:
    """The actor's memory and the critic's."""
    return jnp.split(inputs["memory"], 2, axis=1)
