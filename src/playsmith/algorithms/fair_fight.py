"""Holds a character near a target win rate: one dial, `ease`, and the play that it causes.

An eased character reacts late, and passes over its best choice for the next best. It never makes
a random move. The dial follows each result as an Elo rating does, and by more during a streak.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from playsmith.networks.actions import GameAction, apply_mask, best_choices, one_hots
from playsmith.spec import ActionSpec

WIN_RATE_EPISODES = 50
GAIN, STREAK_GAIN, STREAK_RATE = 0.03, 0.3, 0.15
MOST_LATE, MOST_SECOND_BEST = 0.9, 0.7  # chances at full ease
_NEVER_ALLOWED = -1e7  # above a masked score, and below any other


class Dial(NamedTuple):
    """The control values of the fair fight, with those that a bundle starts from."""

    ease: Array | float = 0.0  # from 0, full strength, to 1
    surprise: Array | float = 0.0  # a running mean of the result less the target
    win_rate: Array | float = 0.0
    results: Array | float = 0.0  # how many `win_rate` is a mean of


def turn_dial(dial: Dial, result: Float[Array, ""], target: Array, crowd: Array | float) -> Dial:
    """The dial after an episode. `target` is negative for none, and `crowd` others play at once."""
    results = jnp.minimum(dial.results + 1, WIN_RATE_EPISODES)
    win_rate = dial.win_rate + (result - dial.win_rate) / results
    error = (result - target) / (1 + crowd / 4)
    surprise = dial.surprise + STREAK_RATE * (error - dial.surprise)
    ease = jax.lax.clamp(0.0, dial.ease + (GAIN + STREAK_GAIN * surprise**2) * error, 1.0)
    ease, surprise = (jnp.where(target < 0, 0.0, each) for each in (ease, surprise))
    return Dial(ease, surprise, win_rate, results)


def intention_size(spec: ActionSpec) -> int:
    """An intention is the continuous action, and a score for each choice."""
    return spec.continuous + spec.choices


def ease_action(
    spec: ActionSpec,
    own: GameAction,
    scores: Float[Array, "row choice"],
    mask: Float[Array, "row choice"],
    earlier: Float[Array, "row intention"],
    has_earlier: Float[Array, "row 1"],
    ease: Float[Array, ""],
    noise: Float[Array, "row 2"],
) -> tuple[GameAction, Float[Array, "row intention"], Float[Array, " row"]]:
    """The action, the intention behind it, and 1 where that is not the policy's `own`."""
    late_noise, choice_noise = jnp.split(noise, 2, axis=1)
    late = late_noise < MOST_LATE * ease * has_earlier
    now = jnp.concatenate([own.continuous, jnp.maximum(scores, _NEVER_ALLOWED)], axis=1)
    intention = jnp.where(late, earlier, now)
    continuous, scores = jnp.split(intention, [spec.continuous], axis=1)
    best = best_choices(spec, apply_mask(scores, mask))
    demoted = jnp.where(one_hots(spec, best) > 0, 2 * _NEVER_ALLOWED, scores)
    settles = choice_noise < MOST_SECOND_BEST * ease * bool(spec.branches)
    discrete = jnp.where(late, best, own.discrete)
    discrete = jnp.where(settles, best_choices(spec, apply_mask(demoted, mask)), discrete)
    overruled = (late | settles).astype(jnp.float32).squeeze(1)
    return GameAction(continuous, discrete), intention, overruled
