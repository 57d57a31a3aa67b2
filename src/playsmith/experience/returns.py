"""Discounted sums and advantages over a whole rollout at once."""

import numpy as np

from playsmith.experience.rollout import Rollout
from playsmith.spec import Array


def discounted_sums(terms: Array, discount: Array) -> Array:
    """Solve `total[i] = terms[i] + discount[i] * total[i + 1]`, in float64.

    Each pass doubles the span that is summed, so a stretch of n rows takes log2(n) passes.
    """
    total, factor = terms.astype(np.float64), discount.astype(np.float64)
    span = 1
    while span < len(total) and factor.any():
        total[:-span] += factor[:-span] * total[span:]
        factor[:-span] = factor[:-span] * factor[span:]
        span *= 2
    return total


def earned_rewards(rollout: Rollout) -> Array:
    """The reward that each row's own action earned, or zero where that is not known."""
    return np.where(rollout.has_next, np.roll(rollout.columns["reward"], -1), 0).astype(np.float64)


def generalized_advantages(
    rollout: Rollout,
    reward: Array,
    value: Array,
    *,
    gamma: float,
    lambd: float,
    horizon: int,
    ends: bool = True,
) -> Array:
    """GAE: Schulman et al. 2015, arXiv:1506.02438, eq. 16. Zero for rows with no outcome.

    The sum stops at the end of a trajectory and after every `horizon` rows of it. Wherever it
    stops it bootstraps from the next row's value, unless that is a true terminal and `ends` count.
    """
    next_value = np.roll(np.where(rollout.columns["terminated"] & ends, 0.0, value), -1)
    error = np.where(rollout.has_next, reward + gamma * next_value - value, 0.0)
    goes_on = rollout.has_next & ((rollout.position + 1) % horizon != 0)
    return discounted_sums(error, gamma * lambd * goes_on)
