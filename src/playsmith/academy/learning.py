"""What a game holds of a behavior that learns inside it."""

import math
import os
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from playsmith.errors import PlaysmithError
from playsmith.runtime.live import LiveTrainer
from playsmith.storage import write_atomically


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


class Learning:
    """The controls of a learning behavior. `Academy.learn` makes it."""

    def __init__(self, live: LiveTrainer) -> None:
        self._live = live

    @property
    def paused(self) -> bool:
        return not self._live.trainer.learning

    def pause(self) -> None:
        """Stop learning and exploring: the agents play what they think best."""
        self._live.trainer.learning = False

    def resume(self) -> None:
        self._live.trainer.learning = True

    @property
    def difficulty(self) -> float:
        """The share of decisions that are the policy's own. The rest are random. From 0 to 1."""
        return 1 - self._live.trainer.random_share

    @difficulty.setter
    def difficulty(self, value: float) -> None:
        if not isinstance(value, Real) or math.isnan(value):
            raise PlaysmithError(f"difficulty must be a number from 0 to 1, not {value!r}.")
        self._live.trainer.random_share = 1 - min(1.0, max(0.0, float(value)))

    @property
    def stats(self) -> LearningStats:
        live, trainer = self._live, self._live.trainer
        rewards = trainer.recent_rewards.copy()
        return LearningStats(
            steps=trainer.step,
            updates=trainer.gradient_steps,
            episodes=trainer.episodes_ended,
            mean_reward=sum(rewards) / len(rewards) if rewards else None,
            metrics=dict(trainer.latest_metrics),
            dropped_episodes=live.guard.dropped,
            rolled_back=live.frames.rolled_back,
            background=live.frames.background,
            outliers=trainer.outliers,
        )

    def save(self, folder: str | os.PathLike[str], *, buffer: bool = True) -> bool:
        """Save into a player's folder, with or without the experience. False if that failed.

        Any thread may call it.
        """
        return self._live.save(folder, buffer)

    def load(self, folder: str | os.PathLike[str]) -> bool:
        """Go on from the newest whole save in a folder. False, with no change, if it has none."""
        return self._live.load(folder)

    def reset(self) -> None:
        """Go back to the bundle's own weights and an empty buffer. Saves are left alone."""
        self._live.reset()

    def freeze(self, path: str | os.PathLike[str]) -> None:
        """Write what has been learned as an ordinary `.onnx` policy."""
        write_atomically(Path(path).expanduser(), self._live.freeze())
