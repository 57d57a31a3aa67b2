"""Scores each behavior at intervals, keeps its best model, and stops it early if that is asked."""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from playsmith.envs.base import Environment
from playsmith.evaluation.episodes import EVALUATION_SEEDS, episode_rewards
from playsmith.evaluation.players import Decide, play
from playsmith.results.folder import RunFolder
from playsmith.runner.dispatcher import Dispatcher
from playsmith.runtime.policy import OnnxPolicy
from playsmith.settings.behavior import EvaluationSettings
from playsmith.steps import random_actions
from playsmith.storage import write_atomically
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
OnScores: TypeAlias = Callable[[dict[str, float]], None]


@dataclass
class _Scores:
    """How one behavior's scores have gone, with the weights that reached the best."""

    settings: EvaluationSettings
    best: dict[str, Any] | None = None  # its score, step and weights
    stale: int = 0  # scores since the best
    scored_at: int = 0  # the step
    episodes: int = 0  # that had ended before those of the next training reward

    @property
    def reason_to_stop(self) -> str | None:
        target, patience = self.settings.target_reward, self.settings.patience
        if self.best and target is not None and self.best["score"] >= target:
            return f"has reached its target_reward of {target:g}"
        if patience and self.stale >= patience:
            return f"has not improved in {patience} evaluations"
        return None

    def training_reward(self, trainer: Trainer) -> float | None:
        """The mean reward of the episodes since the last score, if there are enough of them."""
        fresh = trainer.episodes_ended - self.episodes
        if fresh < self.settings.episodes:
            return None
        self.episodes = trainer.episodes_ended
        return statistics.fmean(list(trainer.recent_rewards)[-fresh:])

    def record(self, score: float, trainer: Trainer) -> None:
        self.stale = 0 if not self.best or score > self.best["score"] else self.stale + 1
        if not self.best or score >= self.best["score"]:  # of equals, the longer trained
            self.best = {"score": score, "step": trainer.step, "weights": trainer.weights}


class BestModels:
    """The best models of all a run's behaviors. `on_scores` is told their latest scores."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        second_game: Callable[[], Environment] | None,
        seed: int,
        on_scores: OnScores | None,
    ) -> None:
        self._dispatcher, self._second_game, self._on_scores = dispatcher, second_game, on_scores
        self._seed = (EVALUATION_SEEDS + seed) % 2**31
        self._scores: dict[str, _Scores] = {}
        self._latest: dict[str, float] = {}
        self._lessons = dict(dispatcher.curriculum.lessons)
        self._written: dict[str, int] = {}  # the step of each model file

    @property
    def found(self) -> dict[str, dict[str, Any]]:
        """The best score, with its step and weights, of each behavior that has one."""
        return {name: each.best for name, each in self._scores.items() if each.best}

    def evaluate(self) -> None:
        """Score the behaviors that are due, and stop those that have gone far enough."""
        dispatcher, curriculum = self._dispatcher, self._dispatcher.curriculum
        new_lesson, self._lessons = curriculum.lessons != self._lessons, dict(curriculum.lessons)
        for name, behavior in dispatcher.behaviors.items():
            if name not in self._scores:
                self._scores[name] = _Scores(behavior.settings.evaluation or EvaluationSettings())
            own, step = self._scores[name], behavior.trainer.step
            if new_lesson:  # scores from different lessons cannot be compared
                own.best, own.stale = None, 0
            if new_lesson or curriculum.ended_old_episode(name):
                own.episodes = behavior.trainer.episodes_ended
            every = own.settings.interval or behavior.settings.summary_freq
            ended = step >= behavior.settings.max_steps > own.scored_at  # final weights compete too
            if ended or step // every > own.scored_at // every:
                started, score = time.perf_counter(), self._score(name)
                dispatcher.seconds["evaluating"] += time.perf_counter() - started
                own.scored_at = step
                if score is not None:
                    own.record(score, behavior.trainer)
                self._stop_if_done(name)

    def write_models(self, folder: RunFolder) -> None:
        for name, best in self.found.items():
            path = folder.best_model(name)
            if self._written.get(name) != best["step"] or not path.is_file():
                behavior = self._dispatcher.behaviors[name]
                write_atomically(path, behavior.export(best["weights"]))
                behavior.write_godot_model(path, best["weights"])
                self._written[name] = best["step"]

    def save(self) -> dict[str, Any]:
        return {
            name: {"best": each.best, "counts": [each.stale, each.scored_at, each.episodes]}
            for name, each in self._scores.items()
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._lessons = dict(self._dispatcher.curriculum.lessons)
        for name, own in saved.items():
            settings = self._dispatcher.behaviors[name].settings.evaluation or EvaluationSettings()
            self._scores[name] = _Scores(settings, own["best"], *own["counts"])
            self._stop_if_done(name)

    def _score(self, name: str) -> float | None:
        behavior = self._dispatcher.behaviors[name]
        score: float | None
        if self_play := self._dispatcher.self_play.behaviors.get(name):
            score = self_play.elo  # its reward says only that it is a match for itself
        elif self._second_game and (settings := behavior.settings.evaluation):
            if (score := self._play(name, self._second_game(), settings.episodes)) is not None:
                behavior.trainer.stats.add("evaluation", score, "last")
        else:
            score = self._scores[name].training_reward(behavior.trainer)
        if score is not None and self._on_scores:
            self._latest[name] = score
            self._on_scores(self._latest)
        return score

    def _play(self, name: str, game: Environment, episodes: int) -> float | None:
        """A behavior's mean reward with the current policies, on the same episodes every time."""
        behaviors, rng = self._dispatcher.behaviors, np.random.default_rng(self._seed)

        def player_for(behavior: str) -> Decide:
            if behavior not in behaviors:  # it has not yet appeared in training
                actions = game.specs[behavior].actions
                return lambda steps: random_actions(actions, steps.decisions.mask, rng)
            model = behaviors[behavior].export()
            return OnnxPolicy(Path(behavior), model, deterministic=False, rng=rng).decide

        parameters = self._dispatcher.curriculum.values
        rewards = episode_rewards(play(game, player_for, self._seed, parameters), episodes)
        return float(rewards[name].mean()) if name in rewards else None

    def _stop_if_done(self, name: str) -> None:
        if (reason := self._scores[name].reason_to_stop) and self._dispatcher.curriculum.finished:
            self._dispatcher.behaviors[name].trainer.learning = False  # its agents play on
            _log.info(f"{name} {reason}, and stops learning.")
