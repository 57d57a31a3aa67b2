"""Numbers in a learner's state that follow its minibatches, and that no gradient trains.

Their names in the state begin with `running.`. They are part of the update, and so of a bundle.
"""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from playsmith.networks.layers import constant

TYPICAL_RETURN = 5.0  # in the critic's units. Against it, the temperature keeps its usual sizes
LONGEST_HORIZON = 1000
PACE_GAIN, LEAST_PACE, MOST_EXCESS = 0.02, 0.01, 10.0
_TINY = 1e-30


class RunningMeans(eqx.Module):
    """Means over all the minibatches so far, or over about the latest `span` of them."""

    count: Float[Array, ""]
    means: Float[Array, " column"]
    span: int = eqx.field(static=True)

    @classmethod
    def blank(cls, columns: int, span: int) -> Self:
        return cls(constant(np.zeros(())), constant(np.zeros(columns)), span)

    def including(self, rows: Float[Array, "row column"], valid: Bool[Array, " row"]) -> Self:
        """With one more minibatch. One that is all padding changes nothing."""
        size = valid.astype(rows.dtype).sum()
        total = jnp.where(valid[:, None], rows - self.means[None], 0.0).sum(axis=0)
        count = jnp.minimum(self.count + jnp.minimum(size, 1.0), float(self.span))
        return type(self)(count, self.means + total / jnp.maximum(size * count, 1.0), self.span)


def reward_facts(
    reward: Float[Array, "row signal"], discount: Float[Array, "row signal"]
) -> Float[Array, "row 3"]:
    """What `return_unit` needs the means of."""
    total = reward.sum(axis=1, keepdims=True)
    return jnp.concatenate([total, total * total, discount.mean(axis=1, keepdims=True)], axis=1)


def return_unit(means: Float[Array, "3"]) -> Float[Array, ""]:
    """The size of reward that a critic counts as 1.

    A return's root mean square is estimated as if its rewards were drawn independently. The mean
    discount takes in the endings, so a game of short episodes has a short horizon.
    """
    reward, square, discount = (jax.lax.index_in_dim(means, i, keepdims=False) for i in range(3))
    horizon = 1 / jnp.maximum(1 - discount, 1 / LONGEST_HORIZON)
    variance = jnp.maximum(square - reward * reward, 0.0) * horizon / (1 + discount)
    return jnp.sqrt((reward * horizon) ** 2 + variance + _TINY) / TYPICAL_RETURN


def next_pace(pace: Float[Array, ""], kl: Float[Array, ""], target: float) -> Float[Array, ""]:
    """The share of its step that an actor takes. It falls while `kl` is over `target`."""
    excess = jnp.minimum(kl / target - 1, MOST_EXCESS)
    return jnp.clip(pace * jnp.exp(-PACE_GAIN * excess), LEAST_PACE, 1.0)
