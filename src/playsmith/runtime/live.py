"""One behavior learning inside a game, on ONNX Runtime alone."""

import copy
import math
import time
from numbers import Real
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.frame_budget import FrameBudget
from playsmith.runtime.host import Host
from playsmith.runtime.learner import GraphLearner
from playsmith.runtime.learning_stats import LearningStats
from playsmith.runtime.save_format import encode_save
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import HeuristicActions
from playsmith.trainers.bad_values import BadValueGuard
from playsmith.trainers.control import PROVEN, Control
from playsmith.trainers.learner import Learned
from playsmith.trainers.trainer import Trainer

_UNHURRIED_MINIBATCHES = 16  # drawn at once where no frame waits for them


def checked_target(target: float | None, bundle: Bundle, name: str) -> float | None:
    """A target win rate that the bundle can hold. `name` is what the user knows it as."""
    if target is None:
        return None
    if not (isinstance(target, Real) and 0 <= float(target) <= 1):
        raise PlaysmithError(
            f"{name} is the share of episodes to win, so it must be from 0 to 1, such as 0.5 for "
            f"half of them, not {target!r}."
        )
    if not bundle.control:
        raise PlaysmithError(
            f"{bundle.path} was made by an earlier Playsmith, and cannot hold a win rate. Make it "
            f"anew with `playsmith bundle`, or leave {name} out."
        )
    return float(target)


class LiveTrainer(Host):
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
        super().__init__(behavior, bundle)
        self.guard = BadValueGuard()
        self._rng = rng
        self._budget = budget
        self._spent = 0.0
        self._learner = GraphLearner(bundle.evaluate, bundle.learn, bundle.rows)
        self.trainer = self._new_trainer()
        unit = self._time_one_minibatch()
        self.frames = FrameBudget(budget, background, unit)
        if unit > budget and not background:
            self.frames.leave_game_thread(behavior, unit)

    @property
    def learning(self) -> bool:
        return self.trainer.learning

    @learning.setter
    def learning(self, value: bool) -> None:
        self.trainer.learning = value

    @property
    def random_share(self) -> float:
        return self.trainer.random_share

    @random_share.setter
    def random_share(self, value: float) -> None:
        self.trainer.random_share = value

    @property
    def target(self) -> float | None:
        return self.trainer.control.target if self.trainer.control else None

    @target.setter
    def target(self, value: float | None) -> None:
        if self.trainer.control:
            self.trainer.control.target = value

    @property
    def step(self) -> int:
        return self.trainer.step

    def report_result(self, agent: int, result: float) -> None:
        if self.trainer.control:
            self.trainer.control.report(agent, result)

    def stats(self) -> LearningStats:
        trainer = self.trainer
        control, rewards = trainer.control, trainer.recent_rewards.copy()
        drift = trainer.latest_metrics.get("drift", control["drift"] if control else 0.0)
        return LearningStats(
            steps=trainer.step,
            updates=trainer.gradient_steps,
            episodes=trainer.episodes_ended,
            mean_reward=sum(rewards) / len(rewards) if rewards else None,
            metrics=dict(trainer.latest_metrics),
            dropped_episodes=self.guard.dropped,
            rolled_back=self.frames.rolled_back,
            background=self.frames.background,
            outliers=trainer.outliers,
            player_steps=trainer.step - self.bundle.learned["step"],
            win_rate=control["win_rate"] if control and trainer.episodes_ended else None,
            ease=control["ease"] if control and control.target is not None else 0.0,
            drift=drift if "drift" in self.bundle.learn.outputs else None,
            restores=int(control["restores"]) if control else 0,
        )

    def decide(self, steps: Steps, taught: HeuristicActions | None = None) -> Actions:
        started = time.perf_counter()
        with self._lock:
            before = self.trainer.learned
            self.guard.observe(self.trainer, steps)
            if self.trainer.learned is not before:  # a snapshot has replaced the weights
                self.frames.abandon()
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
            return self.bundle.freeze(self.trainer.weights_of(self._frozen()))

    def save_learned(self) -> dict[str, Any]:
        with self._lock:
            learned, control = self.trainer.save_learned(), self.trainer.control
            if control and control[PROVEN]:
                learned["control"] = {PROVEN: np.float32(1)}
            return learned | self._frozen().save()

    def reset(self) -> None:
        self._replace_trainer(self._new_trainer())

    def save_bytes(self, experience: bool) -> bytes:
        with self._lock:  # the tree holds the buffer's own arrays, which the game writes to
            tree = copy.deepcopy(self.trainer.save(experience))
        return encode_save(tree, self.bundle.id)

    def resume(self, saved: dict[str, Any]) -> None:
        self._replace_trainer(self._new_trainer(saved))

    def _frozen(self) -> Learned:
        control, learned = self.trainer.control, self.trainer.learned
        return control.snapshot("frozen", learned) if control else learned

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
        trainer.load_learned(bundle.learned)
        if bundle.control:
            trainer.control = Control(bundle.control, trainer.learned, trainer.step)
            trainer.control.load(bundle.learned, trainer.learned)
        if saved:
            trainer.load(saved)
            trainer.abandon_episodes()
        return trainer

    def _replace_trainer(self, trainer: Trainer) -> None:
        with self._lock:
            controls = self.learning, self.random_share, self.target
            self.trainer = trainer
            self.learning, self.random_share, self.target = controls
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
