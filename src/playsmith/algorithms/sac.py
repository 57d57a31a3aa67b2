"""Soft actor-critic: Haarnoja et al. 2018, arXiv:1812.05905, for hybrid actions.

A critic takes the continuous action and gives a value for every choice of every branch, so the
expectation over a branch is exact (Christodoulou 2019, arXiv:1910.07207). As in DQN, all branches
aim at one target. The host's half is `playsmith.trainers.off_policy`.
"""

import math
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.lax import stop_gradient
from jaxtyping import Array, Float

from playsmith.algorithms.base import (
    Named,
    NoiseSource,
    fill_leaves,
    name_leaves,
    valid_mean,
)
from playsmith.algorithms.optimizer import adam_init, adam_step, follow
from playsmith.algorithms.transitions import Transitions
from playsmith.networks.actions import ActionDistribution, GameAction, branch_sums, one_hots
from playsmith.networks.actor import Actor
from playsmith.networks.body import Body, conditioning_goals
from playsmith.networks.layers import Dense, constant, stack, through
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import SACSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.off_policy import off_policy_layouts

BRANCH_ENTROPY_SHARE = 0.2  # of the most that a branch's allowed choices could have


class QHead(eqx.Module):
    layers: tuple[Dense, ...]
    values: dict[str, Dense]  # by reward signal
    order: tuple[str, ...] = eqx.field(static=True)

    def __call__(self, features: Array, continuous: Array) -> Float[Array, "signal row choice"]:
        x = through(self.layers, jnp.concatenate([features, continuous], axis=1))
        return jnp.concatenate([self.values[name](x)[None] for name in self.order])


class Critic(eqx.Module):
    """The twins share their senses and their memory."""

    body: Body
    twins: tuple[QHead, ...]

    @classmethod
    def create(
        cls, rng: np.random.Generator, spec: BehaviorSpec, settings: TrainerSettings[SACSettings]
    ) -> Self:
        network, actions = settings.network_settings, spec.actions
        units, signals = network.hidden_units, tuple(settings.reward_signals.active)
        shared = int(bool(network.memory or conditioning_goals(spec, network)))
        body = Body.create(rng, spec, network, layers=shared)
        twins = tuple(
            QHead(
                stack(
                    rng, body.width + actions.continuous, units, max(1, network.num_layers - shared)
                ),
                {name: Dense.normal(rng, units, actions.choices or 1, 0.1) for name in signals},
                signals,
            )
            for _ in range(2)
        )
        return cls(body, twins)

    def lesser(self, features: Array, continuous: Array) -> Float[Array, "signal row choice"]:
        first, second = (twin(features, continuous) for twin in self.twins)
        return jnp.where(first < second, first, second)


class Model(eqx.Module):
    actor: Actor
    critic: Critic
    log_temperature: Float[Array, " part"]  # the continuous part's if any, then each branch's


class SACState(NamedTuple):
    model: Model
    target: Critic
    adam: optax.ScaleByAdamState


class Draw(NamedTuple):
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


class SAC:
    def __init__(self, spec: BehaviorSpec, settings: TrainerSettings[SACSettings]) -> None:
        self.spec = spec
        self.settings = settings
        self.layouts = off_policy_layouts(spec, settings)
        self.template = self._create(np.random.default_rng(0))
        self._branches = max(1, len(spec.actions.branches))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        """The critic's memory is carried along with the actor's, so that it can be stored."""
        model, (own, critics) = fill_leaves(self.template, state).model, _memories(inputs)
        policy, own = model.actor(inputs, own, acting=True)
        _, critics = model.critic.body(inputs, critics, acting=True)
        action = policy.sample(
            inputs["normal_noise"], inputs["uniform_noise"], inputs["exploration"]
        )
        memory = jnp.concatenate([own, critics], axis=1)
        return {**policy.in_game_scale(action)._asdict(), "next_memory": memory}

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        actor = fill_leaves(self.template, state).model.actor
        policy, memory = actor(inputs, inputs["memory"], acting=True)
        return *policy.usual_and_greedy(normal(policy.mean), uniform(policy.logits)), memory

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        model, (own, critics) = fill_leaves(self.template, state).model, _memories(inputs)
        policy, _ = model.actor(inputs, own)
        usual = draw(policy, 0 * policy.mean)
        q = model.critic.lesser(model.critic.body(inputs, critics)[0], usual.continuous)
        return {"value": self._expected(q, usual.chances).T}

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
        new = SACState(model, follow(target, model.critic, hyper.tau), adam)
        return name_leaves(new), metrics | {"gradient_norm": norm}

    def loss(
        self, model: Model, target: Critic, inputs: Named
    ) -> tuple[Float[Array, ""], dict[str, Array]]:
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
        soft_value = self._expected(target.lesser(ahead, later.continuous), later.chances)
        soft_value += (temperature * later.entropies).sum(axis=1)[None]
        aim = inputs["reward"].T + inputs["discount"].T * soft_value

        features = transitions.now(lambda rows, length: features_of(model.critic, rows, length))
        q_losses = []
        for twin in model.critic.twins:
            error = twin(features, inputs["continuous"]) - aim[:, :, None]
            taken = one_hots(actions, inputs["discrete"])[None] if actions.branches else 1.0
            squares = (taken * error * error).sum(axis=2).mean(axis=0) / self._branches
            q_losses.append(0.5 * valid_mean(squares, valid))

        now = draw(transitions.now(policy_at), inputs["normal_noise"])
        q = stop_gradient(model.critic).lesser(stop_gradient(features), now.continuous)
        value = self._expected(q, stop_gradient(now.chances))
        # Each branch answers for its own Q-values in full. Only the gradient of this counts.
        choosing = ((now.chances - stop_gradient(now.chances))[None] * stop_gradient(q)).sum(axis=2)
        gain = (value + choosing).mean(axis=0) + (temperature * now.entropies).sum(axis=1)
        policy_loss = -valid_mean(gain, valid)

        surplus = stop_gradient(now.entropies - self._target_entropies(inputs["action_masks"]))
        temperature_loss = valid_mean((model.log_temperature[None] * surplus).sum(axis=1), valid)

        metrics = {
            "policy_loss": policy_loss,
            "q1_loss": q_losses[0],
            "q2_loss": q_losses[1],
            "entropy": valid_mean(now.entropies.sum(axis=1), valid),
        }
        for index, name in enumerate(self.settings.reward_signals.active):
            metrics[f"{name}_q"] = valid_mean(value[index], valid)
        if actions.continuous:
            metrics["continuous_temperature"] = temperature[0, 0]
        if actions.branches:
            metrics["discrete_temperature"] = temperature[0, -self._branches :].mean()
        return q_losses[0] + q_losses[1] + policy_loss + temperature_loss, metrics

    def _expected(self, q: Array, chances: Array) -> Float[Array, "signal row"]:
        return (q * chances[None]).sum(axis=2) / self._branches

    def _target_entropies(self, mask: Float[Array, "row choice"]) -> Float[Array, "row part"]:
        actions = self.spec.actions
        allowed = jnp.maximum(branch_sums(actions, mask), 1.0)
        continuous = jnp.full((len(mask), min(1, actions.continuous)), -1.0 * actions.continuous)
        return jnp.concatenate([continuous, BRANCH_ENTROPY_SHARE * jnp.log(allowed)], axis=1)

    def _create(self, rng: np.random.Generator) -> SACState:
        actions, start = self.spec.actions, self.settings.hyperparameters.init_entcoef
        parts = min(1, actions.continuous) + len(actions.branches)
        model = Model(
            Actor.create(rng, self.spec, self.settings),
            Critic.create(rng, self.spec, self.settings),
            constant(np.full(parts, math.log(start))),
        )
        return SACState(model, model.critic, adam_init(model))


def _memories(inputs: Named) -> list[Array]:
    """The actor's and the critic's."""
    return jnp.split(inputs["memory"], 2, axis=1)
