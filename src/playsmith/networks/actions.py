"""The one action head: any mix of continuous values and masked discrete branches.

A part that a behavior lacks is an array of width zero, and goes through the same code.
"""

import math
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from playsmith.networks.layers import Dense, constant
from playsmith.spec import ActionSpec

_FORBIDDEN = -1e8  # finite, so that a mask of all zeros gives no NaN
RAW_LIMIT = 3.0
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class GameAction(NamedTuple):
    """An action as the game gets it, with continuous values in -1..1."""

    continuous: Float[Array, "row continuous"]
    discrete: Int[Array, "row branch"]


class RawAction(NamedTuple):
    """An action as sampled. Log-probabilities are of this form; all else takes `GameAction`."""

    continuous: Float[Array, "row continuous"]
    discrete: Int[Array, "row branch"]


def split_branches(spec: ActionSpec, values: Float[Array, "row choice"]) -> list[Array]:
    # Not `values[:, a:b]`, which JAX traces as a gather when the number of rows is symbolic.
    return [jax.lax.slice_in_dim(values, s.start, s.stop, axis=1) for s in spec.branch_slices]


def apply_mask(
    scores: Float[Array, "row choice"], mask: Float[Array, "row choice"]
) -> Float[Array, "row choice"]:
    """Give forbidden choices a very low score, by arithmetic that every Unity runtime has."""
    return scores * mask + _FORBIDDEN * (1 - mask)


def best_choices(spec: ActionSpec, scores: Float[Array, "row choice"]) -> Int[Array, "row branch"]:
    picks = [part.argmax(axis=1, keepdims=True) for part in split_branches(spec, scores)]
    return jnp.concatenate([scores[:, :0].astype(jnp.int32), *picks], axis=1)


def branch_sums(spec: ActionSpec, values: Float[Array, "row choice"]) -> Float[Array, "row branch"]:
    sums = [part.sum(axis=1, keepdims=True) for part in split_branches(spec, values)]
    return jnp.concatenate([values[:, :0], *sums], axis=1)


def branch_log_softmax(
    spec: ActionSpec, logits: Float[Array, "row choice"]
) -> Float[Array, "row choice"]:
    parts = [jax.nn.log_softmax(part) for part in split_branches(spec, logits)]
    return jnp.concatenate([logits[:, :0], *parts], axis=1)


def one_hots(spec: ActionSpec, discrete: Int[Array, "row branch"]) -> Float[Array, "row choice"]:
    parts = [
        jax.lax.index_in_dim(discrete, branch, axis=1) == np.arange(size, dtype=np.int32)[None]
        for branch, size in enumerate(spec.branches)
    ]
    return jnp.concatenate([part.astype(jnp.float32) for part in (discrete[:, :0], *parts)], axis=1)


def flatten(
    spec: ActionSpec, continuous: Float[Array, "row continuous"], discrete: Int[Array, "row branch"]
) -> Float[Array, "row flat"]:
    """An action as one vector: the game-scale values, then a one-hot for each branch."""
    return jnp.concatenate([continuous, one_hots(spec, discrete)], axis=1)


class ActionDistribution(eqx.Module):
    """Independent Gaussians and categoricals, one set for each row."""

    mean: Float[Array, "row continuous"]
    log_sigma: Float[Array, "#row continuous"]
    logits: Float[Array, "row choice"]  # masked
    spec: ActionSpec = eqx.field(static=True)
    squashed: bool = eqx.field(static=True, default=False)

    def in_game_scale(self, action: RawAction) -> GameAction:
        if self.squashed:
            return GameAction(jnp.tanh(action.continuous), action.discrete)
        scaled = jax.lax.clamp(-RAW_LIMIT, action.continuous, RAW_LIMIT) / RAW_LIMIT
        return GameAction(scaled, action.discrete)

    def centre(self) -> Float[Array, "row continuous"]:
        """The mean in the game's scale, unclipped so that it keeps its gradient."""
        return jnp.tanh(self.mean) if self.squashed else self.mean / RAW_LIMIT

    def sample(
        self,
        normal: Float[Array, "row continuous"],
        uniform: Float[Array, "row choice"],
        spread: float | Float[Array, ""] = 1.0,
    ) -> RawAction:
        """Turn noise into an action. A `spread` of 0 is greedy, and 1 is a true sample."""
        # The Gumbel-max trick. The bounds keep the noise far too small to lift a masked choice.
        gumbel = -jnp.log(-jnp.log(jax.lax.clamp(1e-20, uniform, 1 - 1e-7)))
        return RawAction(
            self.mean + spread * jnp.exp(self.log_sigma) * normal,
            best_choices(self.spec, self.logits + spread * gumbel),
        )

    def greedy(self) -> RawAction:
        return RawAction(self.mean, best_choices(self.spec, self.logits))

    def log_prob(self, action: RawAction) -> Float[Array, "row component"]:
        """The log-probability of each continuous value, and then of each branch's choice."""
        distance = (action.continuous - self.mean) * jnp.exp(-self.log_sigma)
        gaussian = -0.5 * distance * distance - self.log_sigma - _HALF_LOG_2PI
        chosen = one_hots(self.spec, action.discrete) * self.log_softmax()
        return jnp.concatenate([gaussian, branch_sums(self.spec, chosen)], axis=1)

    def entropy(self) -> Float[Array, " row"]:
        """The mean over continuous values plus the sum over branches, as in ML-Agents."""
        gaussian = (self.log_sigma + 0.5 + _HALF_LOG_2PI).sum(axis=1) / max(self.spec.continuous, 1)
        log_p = self.log_softmax()
        return gaussian - (jnp.exp(log_p) * log_p).sum(axis=1)

    def log_softmax(self) -> Float[Array, "row choice"]:
        return branch_log_softmax(self.spec, self.logits)


class ActionHead(eqx.Module):
    """The last layer of a policy, from features to an `ActionDistribution`."""

    mean: Dense
    log_sigma: Float[Array, " continuous"]
    logits: Dense
    spread: Float[Array, "width continuous"] | None  # makes sigma depend on the state, for SAC
    spec: ActionSpec = eqx.field(static=True)

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        width: int,
        spec: ActionSpec,
        sigma: float,
        squashed: bool = False,
    ) -> Self:
        # Small first weights keep the untrained policy close to uniform.
        return cls(
            mean=Dense.normal(rng, width, spec.continuous, gain=0.2),
            log_sigma=constant(np.full(spec.continuous, math.log(sigma))),
            logits=Dense.normal(rng, width, spec.choices, gain=0.1),
            spread=constant(np.zeros((width, spec.continuous))) if squashed else None,
            spec=spec,
        )

    def __call__(
        self, features: Float[Array, "row width"], mask: Float[Array, "row choice"]
    ) -> ActionDistribution:
        logits = apply_mask(self.logits(features), mask)
        log_sigma, squashed = self.log_sigma[None], self.spread is not None
        if self.spread is not None:
            log_sigma = jax.lax.clamp(-20.0, log_sigma + features @ self.spread, 2.0)
        return ActionDistribution(self.mean(features), log_sigma, logits, self.spec, squashed)
