"""GAIL: Ho and Ermon 2016, arXiv:1606.03476. It pays for steps that pass for recorded ones.

With `use_vail`, the bottleneck of Peng et al. 2018, arXiv:1810.00821.
"""

from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.algorithms.base import Loss, Named, valid_mean
from playsmith.algorithms.rewards.observations import encoder, with_prefix
from playsmith.experience.layouts import VAIL_LATENTS
from playsmith.networks.actions import flatten
from playsmith.networks.body import Body
from playsmith.networks.layers import Dense, apply_layers, constant, dense_layers
from playsmith.settings.behavior import GAILSignal
from playsmith.spec import ActionSpec, BehaviorSpec

PENALTY_WEIGHT = 0.1
_INFORMATION_LIMIT, _MULTIPLIER_RATE = 0.5, 5e-4


class Bottleneck(eqx.Module):
    mean: Dense
    log_sigma: Float[Array, " latent"]
    multiplier: Float[Array, ""]


class Discriminator(eqx.Module):
    """Tells recorded steps from the policy's own."""

    body: Body
    layers: tuple[Dense, ...]
    bottleneck: Bottleneck | None
    head: Dense
    actions: ActionSpec | None = eqx.field(static=True)  # None if it sees only observations

    @classmethod
    def create(cls, rng: np.random.Generator, spec: BehaviorSpec, signal: GAILSignal) -> Self:
        network, body = signal.network_settings, encoder(rng, spec, signal, layers=0)
        actions = spec.actions if signal.use_actions else None
        inputs = body.width + (actions.continuous + actions.choices + 1 if actions else 0)
        layers = dense_layers(rng, inputs, network.hidden_units, max(1, network.num_layers))
        bottleneck, width = None, network.hidden_units
        if signal.use_vail:
            mean = Dense.normal(rng, width, VAIL_LATENTS, gain=0.1)
            bottleneck = Bottleneck(mean, constant(np.zeros(VAIL_LATENTS)), constant(np.zeros(())))
            width = VAIL_LATENTS
        return cls(body, layers, bottleneck, Dense.normal(rng, width, 1, gain=0.2), actions)

    def reward(self, inputs: Named) -> Float[Array, " row"]:
        """-log(1 - D), where D is the chance that the step is a recorded one."""
        return jax.nn.softplus(self._discriminate(self._describe(inputs))[0])

    def loss(self, inputs: Named) -> Loss:
        valid, noise = inputs["valid"] > 0, inputs["vail_normal_noise"]
        own, shown = self._describe(inputs), self._describe(with_prefix(inputs, "expert_"))
        (own_logit, own_kl), (shown_logit, shown_kl) = (
            self._discriminate(x, noise) for x in (own, shown)
        )
        cross_entropy = valid_mean(
            jax.nn.softplus(own_logit) + jax.nn.softplus(-shown_logit), valid
        )

        # A steep discriminator pays nothing almost everywhere, and then shows no way to improve.
        between = jax.lax.stop_gradient(own + inputs["mixing_noise"][:, None] * (shown - own))
        slope = jax.grad(lambda x: self._discriminate(x)[0].sum())(between)
        penalty = valid_mean((slope * slope).sum(axis=1), valid)

        total = cross_entropy + PENALTY_WEIGHT * penalty
        metrics = {
            "gail_loss": cross_entropy,
            "gail_penalty": penalty,
            "gail_policy_estimate": valid_mean(jax.nn.sigmoid(own_logit), valid),
            "gail_expert_estimate": valid_mean(jax.nn.sigmoid(shown_logit), valid),
        }
        if self.bottleneck:
            kl, multiplier = valid_mean((own_kl + shown_kl) / 2, valid), self.bottleneck.multiplier
            total += jax.lax.stop_gradient(multiplier) * kl
            metrics |= {"gail_kl": kl, "gail_beta": multiplier}
        return total, metrics

    def after_step(self, metrics: Named) -> Self:
        if not self.bottleneck:
            return self
        excess = metrics["gail_kl"] - _INFORMATION_LIMIT
        multiplier = jnp.maximum(0.0, self.bottleneck.multiplier + _MULTIPLIER_RATE * excess)
        return replace(self, bottleneck=replace(self.bottleneck, multiplier=multiplier))

    def _describe(self, inputs: Named) -> Float[Array, "row feature"]:
        seen = self.body.encode(inputs)
        if self.actions is None:
            return seen
        action = flatten(self.actions, inputs["continuous"], inputs["discrete"])
        return jnp.concatenate([seen, action, inputs["done"][:, None]], axis=1)

    def _discriminate(self, x: Array, noise: Array | float = 0.0) -> tuple[Array, Array]:
        """The logit of D, and how much information the bottleneck lets through."""
        x, kl = apply_layers(self.layers, x), jnp.zeros(len(x))
        if self.bottleneck:
            mean, log_sigma = self.bottleneck.mean(x), self.bottleneck.log_sigma[None]
            sigma = jnp.exp(log_sigma)
            kl = (0.5 * (mean * mean + sigma * sigma - 1) - log_sigma).sum(axis=1)
            x = mean + sigma * noise
        return self.head(x).squeeze(1), kl
