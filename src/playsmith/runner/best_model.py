"""Scores each behavior at intervals, keeps its best model, and stops it early if that is asked."""

import logging
import statistics
import time
from collections.abc import Callable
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


class _BestScore:
    """One behavior's best score so far, with the weights that reached it."""

    def __init__(self, trainer: Trainer, settings: EvaluationSettings) -> None:
        self.best: dict[str, Any] | None = None  # its score, step and weights
        self.settings = settings
        self.scored_at = 0  # the step
        self._trainer = trainer
        self._stale = 0  # scores since the best
        self._episodes = 0  # that had ended before those of the next training reward

    @property
    def reason_to_stop(self) -> str | None:
        target, patience = self.settings.target_reward, self.settings.patience
        if self.best and target is not None and self.best["score"] >= target:
            return f"has reached its target_reward of {target:g}"
        if patience and self._stale >= patience:
            return f"has not improved in {patience} evaluations"
        return None

    def training_reward(self) -> float | None:
        """The mean reward of the episodes since the last score, if there are enough of them."""
        fresh = self._trainer.episodes_ended - self._episodes
        if fresh < self.settings.episodes:
            return None
        self.skip_ended_episodes()
        return statistics.fmean(list(self._trainer.recent_rewards)[-fresh:])

    def skip_ended_episodes(self) -> None:
        self._episodes = self._trainer.episodes_ended

    def record(self, score: float) -> None:
        self._stale = 0 if not self.best or score > self.best["score"] else self._stale + 1
        if not self.best or score >= self.best["score"]:  # of equals, the longer trained
            self.best = {"score": score, "step": self.scored_at, "weights": self._trainer.weights}

    def clear(self) -> None:
        self.best, self._stale, self._episodes = None, 0, self._trainer.episodes_ended

    def save(self) -> dict[str, Any]:
        return {"best": self.best, "counts": [self._stale, self.scored_at, self._episodes]}

    def load(self, saved: dict[str, Any]) -> None:
        self.best, (self._stale, self.scored_at, self._episodes) = saved["best"], saved["counts"]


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
        self._bests: dict[str, _BestScore] = {}
        self._latest: dict[str, float] = {}
        self._lessons: dict[str, int] = {}
        self._written: dict[str, int] = {}  # the step of each model file

    @property
    def found(self) -> dict[str, dict[str, Any]]:
        """The best score, with its step and weights, of each behavior that has one."""
        return {name: each.best for name, each in self._bests.items() if each.best}

    def evaluate(self) -> None:
        """Score the behaviors that are due, and stop those that have gone far enough."""
        dispatcher = self._dispatcher
        if dispatcher.curriculum.lessons != self._lessons:
            self._lessons = dict(dispatcher.curriculum.lessons)
            for own in self._bests.values():
                own.clear()  # scores from different lessons cannot be compared
        for name, behavior in dispatcher.behaviors.items():
            own, step = self._bests.get(name) or self._add(name), behavior.trainer.step
            if dispatcher.curriculum.ended_old_episode(name):
                own.skip_ended_episodes()  # a lesson's scores begin once the last of those is over
            every = own.settings.interval or behavior.settings.summary_freq
            ended = step >= behavior.settings.max_steps > own.scored_at  # final weights compete too
            if ended or step // every > own.scored_at // every:
                started, score = time.perf_counter(), self._score(name)
                dispatcher.seconds["evaluating"] += time.perf_counter() - started
                own.scored_at = step
                if score is not None:
                    own.record(score)
                self._stop_if_done(name)

    def write_models(self, folder: RunFolder) -> None:
        for name, best in self.found.items():
            path = folder.best_model(name)
            if self._written.get(name) != best["step"] or not path.is_file():
                write_atomically(path, self._dispatcher.behaviors[name].export(best["weights"]))
                self._written[name] = best["step"]

    def save(self) -> dict[str, Any]:
        return {name: each.save() for name, each in self._bests.items()}

    def load(self, saved: dict[str, Any]) -> None:
        self._lessons = dict(self._dispatcher.curriculum.lessons)
        for name, own in saved.items():
            self._add(name).load(own)
            self._stop_if_done(name)

    def _add(self, name: str) -> _BestScore:
        behavior = self._dispatcher.behaviors[name]
        settings = behavior.settings.evaluation or EvaluationSettings()
        return self._bests.setdefault(name, _BestScore(behavior.trainer, settings))

    def _score(self, name: str) -> float | None:
        behavior = self._dispatcher.behaviors[name]
        score: float | None
        if self_play := self._dispatcher.self_play.behaviors.get(name):
            score = self_play.elo  # its reward says only that it is a match for itself
        elif self._second_game and (settings := behavior.settings.evaluation):
            if (score := self._play(name, self._second_game(), settings.episodes)) is not None:
                behavior.trainer.stats.add("evaluation", score, "last")
        else:
            score = self._bests[name].training_reward()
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
        if (reason := self._bests[name].reason_to_stop) and self._dispatcher.curriculum.finished:
            self._dispatcher.behaviors[name].stop_learning()
            _log.info(f"{name} {reason}, and stops learning.")
