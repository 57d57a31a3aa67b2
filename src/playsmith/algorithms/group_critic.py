"""The critic of MA-POCA: Cohen et al. 2021, arXiv:2111.05992. Its actor is PPO's.

A row here is a whole group at one moment, so each member is encoded once, however many teammates
it has. Where the paper attends among all the members anew for each baseline, each member here
attends to the others once. The rows are made in `playsmith.trainers.group_critic`.
"""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Loss, Named, Trainable, valid_mean
from playsmith.algorithms.ppo import VALUE_WEIGHT
from playsmith.networks.actions import flatten
from playsmith.networks.attention import attend, masked_mean
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense, apply_layers, dense_layers, layer_norm
from playsmith.settings.hyperparameters import Hyperparameters

BASELINE_WEIGHT = 0.5


class GroupNetwork(eqx.Module):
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


class GroupCritic(Trainable[GroupNetwork, Hyperparameters]):
    model_name, adam_name, norm_metric = "group_critic", "group_critic_adam", ""

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        value, baseline = self._values_and_baselines(self.model(state), inputs)
        return {"value": value, "baseline": baseline}

    def loss(self, model: GroupNetwork, target: None, inputs: Named) -> Loss:
        value, baseline = self._values_and_baselines(model, inputs)
        value_loss, baseline_loss = (
            valid_mean(jnp.square(guess - inputs["return"]).mean(axis=2), inputs["valid"] > 0)
            for guess in (value[:, None], baseline)
        )
        total = VALUE_WEIGHT * (value_loss + BASELINE_WEIGHT * baseline_loss)
        return total, {"value_loss": value_loss, "baseline_loss": baseline_loss}

    def _values_and_baselines(
        self, network: GroupNetwork, inputs: Named
    ) -> tuple[Float[Array, "group signal"], Float[Array, "group member signal"]]:
        present = inputs["present"]
        groups, members = present.shape
        rows = dict(inputs) | {
            name: inputs[name].reshape(groups * members, *inputs[name].shape[2:])
            for name in self.layouts.stored
        }
        size = jnp.log1p(present.sum(axis=1, keepdims=True)).repeat(members, axis=0)
        recalled = network.recall(jnp.concatenate([jnp.tanh(rows["memory"]), size], axis=1))
        seen = layer_norm(network.body.encode(rows) + recalled)
        action = network.action(flatten(self.spec.actions, rows["continuous"], rows["discrete"]))
        seen, acted = (x.reshape(groups, members, -1) for x in (seen, jax.nn.swish(seen + action)))

        query, others = network.query(seen), present[:, None] * (1 - jnp.eye(members))[None]
        for_value, for_baseline = (
            seen + attend(query, network.key(x), network.value(x), others) for x in (seen, acted)
        )
        pooled = masked_mean(jax.nn.swish(for_value), present)
        return (
            network.value_head(apply_layers(network.value_layers, pooled)),
            network.baseline_head(apply_layers(network.baseline_layers, for_baseline)),
        )

    def create(self, rng: np.random.Generator) -> GroupNetwork:
        settings, actions = self.network, self.spec.actions
        units, depth = settings.hidden_units, max(1, settings.num_layers)
        signals = len(self.signals)
        return GroupNetwork(
            body=Body.create(rng, self.spec, replace(settings, memory=None)),
            recall=Dense.normal(rng, settings.memory_size + 1, units, gain=0.3),
            action=Dense.normal(rng, actions.continuous + actions.choices, units, gain=2),
            query=Dense.normal(rng, units, units, gain=0.5),
            key=Dense.normal(rng, units, units, gain=0.5),
            value=Dense.normal(rng, units, units),
            value_layers=dense_layers(rng, units, units, depth),
            value_head=Dense.normal(rng, units, signals, gain=0.1),
            baseline_layers=dense_layers(rng, units, units, depth),
            baseline_head=Dense.normal(rng, units, signals, gain=0.1),
        )
