"""Holds a character near a target win rate: one dial, `ease`, and the play that it causes.

An eased character reacts late, and settles for a choice a little further down its own ranking (as
in Andrade et al. 2005, doi 10.1109/IAT.2005.52). It never makes a random move. The dial follows
each result as an Elo rating does, and also follows the trend of a player who improves or tires.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from playsmith.networks.actions import (
    GameAction,
    apply_mask,
    best_choices,
    branch_sums,
    one_hots,
)
from playsmith.spec import ActionSpec

WIN_RATE_EPISODES = 50
# A gain is how far the dial turns for a result that misses the target by 1.
FIRST_GAIN, LEAST_GAIN, STREAK_GAIN, TREND_GAIN = 0.3, 0.018, 0.1, 0.0007
HALVING_EPISODES = 7.0  # after which the first gain has halved
SETTLED_EVIDENCE = 8.0
TREND_EVIDENCE = 25.0  # until then the dial is finding the player's level, which is no trend
TREND_DECAY, DOUBT = 0.003, 0.2
# A streak's surprise is minus the log of its chance, were the character on target. Luck explains
# up to eight even fights in a row. Beyond that the player has changed, and the gain rises.
LUCKY_SURPRISE, LEAST_CHANCE = 5.5, 0.01
MOST_LATE = 0.9  # the chance of a late reaction at full ease
MOST_PASSED_OVER = 3  # choices of a branch
_WAS_MASKED, _PASSED_OVER = -1e7, -2e7  # below any score, and above one that is masked now


class Dial(NamedTuple):
    """The control values of the fair fight, with those that a bundle starts from."""

    ease: Array | float = 0.0  # from 0, full strength, to 1
    evidence: Array | float = 0.0  # how many results `ease` rests on
    streak: Array | float = 0.0  # the surprise of the latest wins in a row; below 0, of losses
    trend: Array | float = 0.0  # how far `ease` moves with each episode
    win_rate: Array | float = 0.0
    results: Array | float = 0.0  # how many `win_rate` is a mean of


def turn_dial(dial: Dial, result: Float[Array, ""], target: Array, crowd: Array | float) -> Dial:
    """The dial after an episode. `target` is negative for none, and `crowd` others play at once."""
    # The others' episodes began before this turn, so they will call for the same turn again.
    weight, error = 1 / (1 + crowd / 2), result - target
    surprise = -weight * jnp.log(jnp.maximum(1 - jnp.abs(error), LEAST_CHANCE))
    streak = jnp.where(dial.streak * error > 0, dial.streak, 0.0)
    streak += jnp.where(error > 0, surprise, -surprise)
    lasting = jnp.where(dial.evidence < TREND_EVIDENCE, 0.0, error)
    trend = dial.trend + weight * (TREND_GAIN * lasting - TREND_DECAY * dial.trend)
    gain = jnp.maximum(FIRST_GAIN / (1 + dial.evidence / HALVING_EPISODES), LEAST_GAIN)
    gain += jax.lax.clamp(0.0, STREAK_GAIN * (jnp.abs(streak) - LUCKY_SURPRISE), FIRST_GAIN)
    wanted = dial.ease + weight * (gain * error + trend)
    below, above = wanted < 0, wanted > 1
    # Wins at full ease may be thrown fights. They cannot wind the dial up, and they raise the gain,
    # so that real fights bring it down sooner. So do losses at none, which learning may end.
    evidence = dial.evidence + weight * jnp.where(below | above, -DOUBT * dial.evidence, 1.0)
    turned = (
        jax.lax.clamp(0.0, wanted, 1.0),
        evidence,
        jnp.where(below | above, 0.0, streak),
        jnp.where(below | above, 0.0, trend),
    )
    ease, evidence, streak, trend = (jnp.where(target < 0, 0.0, each) for each in turned)
    results = jnp.minimum(dial.results + 1, WIN_RATE_EPISODES)
    win_rate = dial.win_rate + (result - dial.win_rate) / results
    return Dial(ease, evidence, streak, trend, win_rate, results)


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
    """The action, the intention behind it, and 1 where that is not the policy's `own`.

    A late reaction keeps the `earlier` intention, within what today's `mask` allows.
    """
    late_noise, choice_noise = jnp.split(noise, 2, axis=1)
    late = late_noise < MOST_LATE * ease * has_earlier
    scores = pass_over(spec, jnp.maximum(scores, _WAS_MASKED), mask, ease, choice_noise)
    intention = jnp.where(late, earlier, jnp.concatenate([own.continuous, scores], axis=1))
    continuous, scores = jnp.split(intention, [spec.continuous], axis=1)
    eased = late | (choice_noise < ease) if spec.branches else late
    discrete = jnp.where(eased, best_choices(spec, apply_mask(scores, mask)), own.discrete)
    return GameAction(continuous, discrete), intention, eased.astype(jnp.float32).squeeze(1)


def pass_over(
    spec: ActionSpec,
    scores: Float[Array, "row choice"],
    mask: Float[Array, "row choice"],
    ease: Float[Array, ""],
    noise: Float[Array, "row 1"],
) -> Float[Array, "row choice"]:
    """Scores with each branch's best n choices put last, with the chance `ease ** n`.

    The worst of three or more allowed choices never comes first.
    """
    allowed = branch_sums(spec, mask)
    for count in range(1, MOST_PASSED_OVER + 1):
        best = best_choices(spec, apply_mask(scores, mask))
        passes = (noise < ease**count) & (allowed > (count + 1 if count > 1 else 1))
        scores = jnp.where(one_hots(spec, jnp.where(passes, best, -1)) > 0, _PASSED_OVER, scores)
    return scores
