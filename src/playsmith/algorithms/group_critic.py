"""The critic of MA-POCA: Cohen et al. 2021, arXiv:2111.05992. Its actor is PPO's.

A row here is a whole group at one moment, so each member is encoded once, however many teammates
it has. Where the paper attends among all the members anew for each baseline, each member here
asks one question of the others. The host's half is `playsmith.trainers.group_critic`.
"""

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from playsmith.algorithms.base import Named, fill_leaves, name_leaves, valid_mean
from playsmith.algorithms.optimizer import adam_init, adam_step
from playsmith.algorithms.ppo import VALUE_WEIGHT
from playsmith.networks.actions import flatten
from playsmith.networks.attention import attend, layer_norm, masked_mean
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense, stack, through
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import PPOSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.group_critic import group_critic_layouts

BASELINE_WEIGHT = 0.5


class Network(eqx.Module):
    body: Body
    recall: Dense  # reads the actor's memory and the size of the group
    action: Dense
    query: Dense
    key: Dense
    value: Dense
    value_layers: tuple[Dense, ...]
    value_head: Dense
    baseline_layers: tuple[Dense, ...]
    baseline_head: Dense


class GroupCriticState(NamedTuple):
    group_critic: Network
    group_critic_adam: optax.ScaleByAdamState


class GroupCritic:
    def __init__(self, spec: BehaviorSpec, settings: TrainerSettings[PPOSettings]) -> None:
        self.spec = spec
        self.settings = settings
        self.layouts = group_critic_layouts(spec, settings)
        self.template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        value, baseline = self._judge(fill_leaves(self.template, state).group_critic, inputs)
        return {"value": value, "baseline": baseline}

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        network, adam = fill_leaves(self.template, state)
        gradient, metrics = jax.grad(self.loss, has_aux=True)(network, inputs)
        network, adam, _ = adam_step(
            network,
            gradient,
            adam,
            learning_rate=inputs["learning_rate"],
            max_norm=self.settings.hyperparameters.max_grad_norm,
        )
        return name_leaves(GroupCriticState(network, adam)), metrics

    def loss(self, network: Network, inputs: Named) -> tuple[Float[Array, ""], dict[str, Array]]:
        value, baseline = self._judge(network, inputs)
        value_loss, baseline_loss = (
            valid_mean(jnp.square(guess - inputs["return"]).mean(axis=2), inputs["valid"] > 0)
            for guess in (value[:, None], baseline)
        )
        total = VALUE_WEIGHT * (value_loss + BASELINE_WEIGHT * baseline_loss)
        return total, {"value_loss": value_loss, "baseline_loss": baseline_loss}

    def _judge(
        self, network: Network, inputs: Named
    ) -> tuple[Float[Array, "group signal"], Float[Array, "group member signal"]]:
        present = inputs["present"]
        groups, members = present.shape
        rows = dict(inputs) | {
            name: inputs[name].reshape(groups * members, *inputs[name].shape[2:])
            for name in self.layouts.stored
        }
        size = jnp.log1p(present.sum(axis=1, keepdims=True)).repeat(members, axis=0)
        recalled = network.recall(jnp.concatenate([jnp.tanh(rows["memory"]), size], axis=1))
        seen = layer_norm(network.body.perceive(rows) + recalled)
        action = network.action(flatten(self.spec.actions, rows["continuous"], rows["discrete"]))
        seen, done = (x.reshape(groups, members, -1) for x in (seen, jax.nn.swish(seen + action)))

        query, others = network.query(seen), present[:, None] * (1 - jnp.eye(members))[None]
        beside, against = (
            seen + attend(query, network.key(x), network.value(x), others) for x in (seen, done)
        )
        pooled = masked_mean(jax.nn.swish(beside), present)
        return (
            network.value_head(through(network.value_layers, pooled)),
            network.baseline_head(through(network.baseline_layers, against)),
        )

    def _create(self, rng: np.random.Generator) -> GroupCriticState:
        settings, actions = self.settings.network_settings, self.spec.actions
        units, depth = settings.hidden_units, max(1, settings.num_layers)
        signals = len(self.settings.reward_signals.active)
        network = Network(
            body=Body.create(rng, self.spec, replace(settings, memory=None)),
            recall=Dense.normal(rng, settings.memory_size + 1, units, gain=0.3),
            action=Dense.normal(rng, actions.continuous + actions.choices, units, gain=2),
            query=Dense.normal(rng, units, units, gain=0.5),
            key=Dense.normal(rng, units, units, gain=0.5),
            value=Dense.normal(rng, units, units),
            value_layers=stack(rng, units, units, depth),
            value_head=Dense.normal(rng, units, signals, gain=0.1),
            baseline_layers=stack(rng, units, units, depth),
            baseline_head=Dense.normal(rng, units, signals, gain=0.1),
        )
        return GroupCriticState(network, adam_init(network))
