"""Keeps a behavior's best weights so far, and says when training has gone far enough."""

import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playsmith.envs.base import Environment
from playsmith.evaluation.episodes import EVALUATION_SEEDS, episode_rewards
from playsmith.evaluation.players import Decide, play
from playsmith.runtime.policy import OnnxPolicy
from playsmith.settings.behavior import EvaluationSettings
from playsmith.settings.parameters import Values
from playsmith.steps import random_actions
from playsmith.trainers.trainer import Trainer

if TYPE_CHECKING:
    from playsmith.runner.behavior import Behavior


class Judge:
    def __init__(self, trainer: Trainer) -> None:
        self.best: dict[str, Any] | None = None  # its score, step and weights
        self._trainer = trainer
        self._settings = trainer.settings.evaluation or EvaluationSettings()
        self._stale = 0  # looks since the best
        self._looked_at = 0
        self._episodes = 0  # that had ended by then

    @property
    def due(self) -> bool:
        """At each interval, and at the run's end, so that the final weights compete too."""
        step, settings = self._trainer.step, self._trainer.settings
        every = self._settings.interval or settings.summary_freq
        ended = step >= settings.max_steps > self._looked_at
        return ended or step // every > self._looked_at // every

    @property
    def verdict(self) -> str | None:
        """Why training should stop, if it should."""
        target, patience = self._settings.target_reward, self._settings.patience
        if self.best and target is not None and self.best["score"] >= target:
            return f"has reached its target_reward of {target:g}"
        if patience and self._stale >= patience:
            return f"has not improved in {patience} evaluations"
        return None

    def training_reward(self) -> float | None:
        """Of the episodes since the last look, if there are enough to mean something."""
        fresh = self._trainer.episodes_ended - self._episodes
        if fresh < self._settings.episodes:
            return None
        self._episodes = self._trainer.episodes_ended
        return statistics.fmean(list(self._trainer.recent_rewards)[-fresh:])

    def look(self, score: float | None) -> None:
        trainer, self._looked_at = self._trainer, self._trainer.step
        if score is None:
            return
        self._stale = 0 if not self.best or score > self.best["score"] else self._stale + 1
        if not self.best or score >= self.best["score"]:  # of equals, the longer trained
            self.best = {"score": score, "step": trainer.step, "weights": trainer.weights}

    def forget(self) -> None:
        """The task has changed, so earlier scores cannot be compared with later ones."""
        self.best, self._stale, self._episodes = None, 0, self._trainer.episodes_ended

    def save(self) -> dict[str, Any]:
        return {"best": self.best, "counts": [self._stale, self._looked_at, self._episodes]}

    def load(self, saved: dict[str, Any]) -> None:
        self.best, (self._stale, self._looked_at, self._episodes) = saved["best"], saved["counts"]


class Examiner:
    """Scores the current policies in a second game, on the same episodes every time."""

    def __init__(self, open_game: Callable[[], Environment], seed: int) -> None:
        self._open_game = open_game
        self._game: Environment | None = None
        self._seed = (EVALUATION_SEEDS + seed) % 2**31

    def score(
        self, name: str, behaviors: Mapping[str, "Behavior"], parameters: Values
    ) -> float | None:
        game = self._game = self._game or self._open_game()
        settings, rng = (
            behaviors[name].trainer.settings.evaluation,
            np.random.default_rng(self._seed),
        )
        assert settings

        def cast(behavior: str) -> Decide:
            if behavior not in behaviors:  # which has not yet appeared in training
                actions = game.specs[behavior].actions
                return lambda steps: random_actions(actions, steps.decisions.mask, rng)
            model = behaviors[behavior].export()
            return OnnxPolicy(Path(behavior), model, deterministic=False, rng=rng).decide

        rewards = episode_rewards(play(game, cast, self._seed, parameters), settings.episodes)
        return float(rewards[name].mean()) if name in rewards else None

    def close(self) -> None:
        if self._game:
            self._game.close()
