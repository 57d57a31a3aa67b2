"""One behavior learning inside a game, on ONNX Runtime alone."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import STATE_FORMAT, Bundle
from playsmith.runtime.learner import GraphLearner
from playsmith.runtime.pacing import Pacer
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import Taught
from playsmith.storage import Series, encode_tree, file_name, newest_tree, write_atomically
from playsmith.trainers.guard import Guard
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
_SAVES_KEPT = 3
_UNHURRIED_MINIBATCHES = 16  # drawn at once where no frame waits for them


class LiveTrainer:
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
        self.guard = Guard()
        self._rng = rng
        self._budget = budget
        self._spent = 0.0
        self._learner = GraphLearner(bundle.evaluate, bundle.learn, bundle.rows)
        self._passed_over: set[Path] = set()  # folders with saves that could not be loaded
        self.trainer = self._new_trainer()
        unit = self._time_one_minibatch()
        self.pacer = Pacer(budget, background, unit)
        if unit > budget and not background:
            self.pacer.leave_game_thread(behavior, unit)

    def require_fit(self, behavior: str, spec: BehaviorSpec) -> None:
        spec.require_fit(behavior, self.bundle.spec, f"The bundle {self.bundle.path}")

    def decide(self, steps: Steps, taught: Taught | None = None) -> Actions:
        started = time.perf_counter()
        self.guard.observe(self.trainer, steps)
        actions = self.guard.act(self.trainer, not self.trainer.learning, taught)
        self._spent = time.perf_counter() - started
        return actions

    def work(self) -> None:
        unhurried = self.pacer.background or self._budget == math.inf
        self._learner.rows_per_call = self.bundle.rows * (
            _UNHURRIED_MINIBATCHES if unhurried else 1
        )
        self.pacer.work(self.trainer, self._spent)
        self._spent = 0.0

    def abandon_episodes(self) -> None:
        self.trainer.abandon_episodes()

    def freeze(self) -> bytes:
        return self.bundle.freeze(self.trainer.weights)

    def reset(self) -> None:
        self._replace_trainer(self._new_trainer())

    def save(self, folder: Path, experience: bool) -> bool:
        saves = self._saves(folder)
        try:
            tree = self.trainer.save(experience)
            write_atomically(saves.next_path(), encode_tree(tree, STATE_FORMAT))
        except PlaysmithError as error:
            _log.warning(error)
            return False
        # Saves that could not be loaded may be a newer release's, or only locked for a moment.
        if folder.resolve() not in self._passed_over:
            with suppress(OSError):
                saves.prune(_SAVES_KEPT)
        return True

    def load(self, folder: Path) -> bool:
        saves = self._saves(folder)
        try:
            saved = newest_tree(saves.newest_first(), STATE_FORMAT)
        except PlaysmithError as error:
            self._passed_over.add(folder.resolve())
            _log.warning(f"{error} Behavior {self.behavior!r} keeps the weights that it has.")
            return False
        if saved is None:
            if any(
                path.name.startswith(f"{file_name(self.behavior)}-") for path in folder.glob("*")
            ):
                _log.warning(
                    f"The saves of behavior {self.behavior!r} in {folder} were made with another "
                    "network. They are left as they are, and it keeps the weights that it has."
                )
            return False
        self._replace_trainer(self._new_trainer(saved))
        return True

    def _saves(self, folder: Path) -> Series:
        return Series(folder, f"{file_name(self.behavior)}-{self.bundle.fingerprint}-")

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
        if saved:
            trainer.load(saved)
            trainer.abandon_episodes()
        else:
            trainer.load_learned(bundle.learned)
        return trainer

    def _replace_trainer(self, trainer: Trainer) -> None:
        trainer.learning, trainer.blunders = self.trainer.learning, self.trainer.blunders
        self.trainer = trainer
        self.pacer.abandon()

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
