"""One behavior learning inside a game, on ONNX Runtime alone."""

import copy
import logging
import math
import os
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.frame_budget import FrameBudget
from playsmith.runtime.learner import GraphLearner
from playsmith.runtime.saves import Saves
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import HeuristicActions
from playsmith.trainers.bad_values import BadValueGuard
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
_UNHURRIED_MINIBATCHES = 16  # drawn at once where no frame waits for them


class LiveTrainer:
    """A Trainer on a bundle's graphs, with a frame budget, saves and a guard for bad values."""

    def __init__(
        self,
        behavior: str,
        bundle: Bundle,
        rng: np.random.Generator,
        *,
        budget: float = math.inf,
        background: bool = False,
    ) -> None:
        """`budget` is the seconds that one step's `decide` and `work` may take."""
        self.behavior = behavior
        self.bundle = bundle
        self.guard = BadValueGuard()
        self._rng = rng
        self._budget = budget
        self._spent = 0.0
        self._learner = GraphLearner(bundle.evaluate, bundle.learn, bundle.rows)
        self._saves = Saves(behavior, bundle)
        self._lock = threading.RLock()  # around the trainer, which any thread may save or replace
        self.trainer = self._new_trainer()
        unit = self._time_one_minibatch()
        self.frames = FrameBudget(budget, background, unit)
        if unit > budget and not background:
            self.frames.leave_game_thread(behavior, unit)

    def require_fit(self, behavior: str, spec: BehaviorSpec) -> None:
        spec.require_fit(behavior, self.bundle.spec, f"The bundle {self.bundle.path}")

    def decide(self, steps: Steps, taught: HeuristicActions | None = None) -> Actions:
        started = time.perf_counter()
        with self._lock:
            self.guard.observe(self.trainer, steps)
            actions = self.guard.act(self.trainer, not self.trainer.learning, taught)
        self._spent = time.perf_counter() - started
        return actions

    def work(self) -> None:
        unhurried = self.frames.background or self._budget == math.inf
        self._learner.rows_per_call = self.bundle.rows * (
            _UNHURRIED_MINIBATCHES if unhurried else 1
        )
        with self._lock:
            self.frames.work(self.trainer, self._spent)
        self._spent = 0.0

    def abandon_episodes(self) -> None:
        with self._lock:
            self.trainer.abandon_episodes()

    def freeze(self) -> bytes:
        with self._lock:
            return self.bundle.freeze(self.trainer.weights)

    def reset(self) -> None:
        self._replace_trainer(self._new_trainer())

    def save(self, folder: str | os.PathLike[str], experience: bool) -> bool:
        try:
            with self._lock:  # the tree holds the buffer's own arrays, which the game writes to
                tree = copy.deepcopy(self.trainer.save(experience))
            self._saves.write(Path(folder).expanduser(), tree)
        except Exception as error:  # whatever went wrong, the game goes on
            _log.warning(f"Behavior {self.behavior!r} was not saved. {error}")
            return False
        return True

    def load(self, folder: str | os.PathLike[str]) -> bool:
        try:
            trainer = self._saves.read(Path(folder).expanduser(), self._new_trainer)
        except Exception as error:
            _log.warning(f"Behavior {self.behavior!r} keeps the weights that it has. {error}")
            return False
        if trainer:
            self._replace_trainer(trainer)
        return trainer is not None

    def _new_trainer(self, saved: dict[str, Any] | None = None) -> Trainer:
        bundle = self.bundle
        trainer = Trainer(
            self.behavior,
            bundle.spec,
            bundle.settings,
            actor=bundle.act,
            learner=self._learner,
            state=bundle.learned["state"],
            rng=self._rng,
        )
        trainer.load_learned(bundle.learned)  # a save of version 1 leaves its outlier limits be
        if saved:
            trainer.load(saved)
            trainer.abandon_episodes()
        return trainer

    def _replace_trainer(self, trainer: Trainer) -> None:
        with self._lock:
            trainer.learning = self.trainer.learning
            trainer.random_share = self.trainer.random_share
            self.trainer = trainer
            self.frames.abandon()

    def _time_one_minibatch(self) -> float:
        """On blank rows. This also takes the runtime's slow first call out of the game's frames."""
        if self.trainer.schedule.layouts.minibatch_rows != self.bundle.rows:
            raise PlaysmithError(
                f"The settings in the manifest of {self.bundle.path} do not fit its graphs. "
                "Change the config and run `playsmith bundle` again, instead of editing them."
            )
        blank = self.bundle.learn.blank_inputs() | self.bundle.learned["state"]
        times = []
        for _ in range(3):
            started = time.perf_counter()
            self.bundle.learn(blank)
            times.append(time.perf_counter() - started)
        return min(times)
