"""The figures that a game can read of a behavior that learns inside it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearningStats:
    """How a behavior's learning is going.

    Attributes:
        steps: Decisions learned from, over all agents, including those before the bundle was made.
        updates: Gradient steps, counted in the same way.
        episodes: Episodes that have ended in the game.
        mean_reward: Of the latest 100 of them. None before the first.
        metrics: The latest update's figures, such as `value_loss`.
        dropped_episodes: How often a bad value made an episode useless.
        rolled_back: Updates that went wrong and were discarded.
        background: Whether updates run in a thread of their own.
        outliers: Observations and rewards that were clipped for being far larger than usual.
        player_steps: The part of `steps` that was played since the bundle was made.
        win_rate: Of about the latest 50 episodes. None before the first, and for an old bundle.
        ease: How far the agents hold back for `target_win_rate`, from 0 to 1.
        drift: How far play differs from the shipped policy's, from 0 to 1. None unless the bundle
            adapts a trained policy.
        restores: How often play had declined, and went back to the last good weights.
    """

    steps: int
    updates: int
    episodes: int
    mean_reward: float | None
    metrics: dict[str, float]
    dropped_episodes: int
    rolled_back: int
    background: bool
    outliers: int = 0
    player_steps: int = 0
    win_rate: float | None = None
    ease: float = 0.0
    drift: float | None = None
    restores: int = 0
