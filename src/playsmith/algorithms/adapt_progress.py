"""The running figures of adapting: the scale of values, how much to explore, and the drift cap."""

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

MOMENT_RATE, USUAL_RATE = 0.01, 0.001  # for each update
LEAST_EXPLORATION, EXPLORATION_DECAY = 0.15, 1 / 750
CAUTION, CAUTION_UPDATES = 1.0, 200.0
CAP_RATE, MOST_CAP_WEIGHT = 0.5, 100.0
_TINY = 1e-12

Number: TypeAlias = Any  # a scalar array, or a float as a first value


class Progress(NamedTuple):
    """The scalars that an update keeps beside the weights. Values are in the reward's units."""

    updates: Number = 0.0
    age: Number = 0.0  # updates since the bundle was made
    value_mean: Number = 0.0  # of the critic's targets
    value_variance: Number = 0.0
    error_variance: Number = 0.0  # of the critic
    least_reward: Number = 0.0
    most_reward: Number = 0.0
    usual_value: Number = 0.0  # a slow average of `value_mean`
    exploration: Number = 1.0  # from 0 to 1
    cap_weight: Number = 0.0  # the Lagrange multiplier of the cap

    @property
    def spread(self) -> Array:
        """The unit of the critic's outputs, which count from `value_mean`."""
        return jnp.sqrt(self.value_variance + 1e-4 * self.value_mean**2 + _TINY)

    @property
    def error(self) -> Array:
        """The critic's usual error, in its own units."""
        return jnp.sqrt(self.error_variance / self.spread**2 + 1e-4)

    @property
    def caution(self) -> Array:
        """A factor of the pull toward the shipped policy. It falls to 1 as experience grows."""
        return 1 + CAUTION / (1 + jnp.maximum(self.age, 0.0) / CAUTION_UPDATES)

    def bounded(self, value: Array, discount: Array) -> Array:
        """A value, cut to what the rewards seen so far could add up to."""
        horizon = 1 / jnp.maximum(1 - discount, 1e-4)
        return jnp.minimum(
            jnp.maximum(value, self.least_reward * horizon), self.most_reward * horizon
        )

    def after(
        self,
        rewards: Float[Array, " row"],
        returns: Float[Array, " row"],
        squared_error: Float[Array, ""],
        excess_drift: Float[Array, ""],
    ) -> "Progress":
        """The figures after an update. `squared_error` is in the critic's units."""
        rate = jnp.maximum(1 / (self.updates + 1), MOMENT_RATE)

        def follow(old: Array, new: Array) -> Array:
            return old + rate * (new - old)

        mean = follow(self.value_mean, returns.mean())
        moved = self._replace(
            value_mean=mean,
            value_variance=follow(self.value_variance, ((returns - mean) ** 2).mean()),
        )
        # It explores again whenever its prospects fall below those that it is used to.
        fall = (self.usual_value - mean) / moved.spread
        exploration = jnp.maximum(self.exploration * (1 - EXPLORATION_DECAY), fall)
        cap_weight = self.cap_weight + CAP_RATE * excess_drift
        return moved._replace(
            updates=self.updates + 1,
            age=self.age + 1,
            error_variance=follow(self.error_variance, squared_error * self.spread**2),
            least_reward=jnp.minimum(self.least_reward, rewards.min()),
            most_reward=jnp.maximum(self.most_reward, rewards.max()),
            usual_value=self.usual_value + USUAL_RATE * (mean - self.usual_value),
            exploration=jax.lax.clamp(LEAST_EXPLORATION, exploration, 1.0),
            cap_weight=jax.lax.clamp(0.0, cap_weight, MOST_CAP_WEIGHT),
        )
