"""The training loop: answer the game's steps, evaluate, save and report, until the run ends."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment, GameClosedError
from playsmith.errors import PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.results.run_logs import RunState
from playsmith.results.tensorboard import Curve
from playsmith.runner.best_model import BestModels, OnScores
from playsmith.runner.callback import Callback, OnSummary
from playsmith.runner.checkpoints import Checkpoints
from playsmith.runner.dispatcher import Dispatcher
from playsmith.runner.game_driver import GameDriver
from playsmith.runner.interrupts import Interrupts
from playsmith.runner.reporter import Reporter
from playsmith.steps import Actions, Steps

_log = logging.getLogger(__name__)
_SILENT_STEPS = 1_000_000


@dataclass(frozen=True)
class TrainResult:
    """Where a run is, and by behavior its `.onnx` policy, step count and latest mean reward.

    `curves[behavior][tag]` is the pair of arrays `(steps, values)` that TensorBoard shows.
    """

    folder: Path
    models: dict[str, Path]
    steps: dict[str, int]
    rewards: dict[str, float | None]
    curves: dict[str, dict[str, Curve]] = field(default_factory=dict, repr=False, compare=False)


class Run:
    """One training run. `second_game` gives the game for evaluations, if there can be one."""

    def __init__(
        self,
        settings: RunSettings,
        environment: Environment,
        folder: RunFolder,
        stream: TextIO | None,
        second_game: Callable[[], Environment] | None,
        on_scores: OnScores | None,
        callback: OnSummary | None = None,
    ) -> None:
        seed = settings.env_settings.seed
        self.interrupts = Interrupts()
        self._settings = settings
        self._folder = folder
        self._dispatcher = dispatcher = Dispatcher(settings, environment, folder)
        self._game = GameDriver(environment, dispatcher, seed)
        self._bests = BestModels(dispatcher, second_game, seed, on_scores)
        self._checkpoints = Checkpoints(settings, folder, dispatcher, self._game, self._bests)
        self._callback = Callback(callback)
        self._reporter = Reporter(folder, dispatcher, environment, stream, self._callback)

    def train(self, checkpoint: dict[str, Any] | None) -> TrainResult:
        behaviors, flags = self._dispatcher.behaviors, self._settings.checkpoint_settings
        # Whatever can be refused is refused before the folder is touched.
        steps = self._checkpoints.resume(checkpoint) if checkpoint else self._game.reset()
        self._dispatcher.add_all()
        if flags.force and not flags.resume:
            self._folder.move_aside()
        self._folder.remove_leftovers()
        self._checkpoints.write_configuration()
        self._reporter.write_logs()
        with self.interrupts, self._reporter.showing():
            try:
                self._reporter.write_logs(self._train_and_save(steps))
                if self._callback.error:
                    raise self._callback.error
            except Exception as error:
                self._reporter.write_logs("failed", error)
                raise
            finally:
                for behavior in behaviors.values():
                    if behavior.background:
                        behavior.background.close()
        return TrainResult(
            self._folder.path,
            {name: self._folder.model(name) for name in behaviors},
            {name: behavior.trainer.step for name, behavior in behaviors.items()},
            {name: self._reporter.mean_rewards.get(name) for name in behaviors},
        )

    def _loop(self, steps: dict[str, Steps]) -> tuple[RunState, dict[str, Actions]]:
        """Play and learn. Gives why that ended, and the actions that the game then waits for."""
        dispatcher, checkpoints, reporter = self._dispatcher, self._checkpoints, self._reporter
        behaviors, silent = dispatcher.behaviors.values(), 0
        minutes = self._settings.checkpoint_settings.max_minutes or math.inf
        stop_at = time.perf_counter() + 60 * minutes
        while True:
            started = time.perf_counter()
            actions = dispatcher.answer(steps)
            self._game.change_lessons_and_team()
            reporter.sample(steps, actions)
            dispatcher.seconds["answering"] += time.perf_counter() - started
            self.interrupts.wait_for_game(self._bests.evaluate)
            reporter.collect(steps)
            if started > stop_at:
                _log.info(f"Stopping, because max_minutes is {minutes:g}. --resume goes on.")
                return "time_limit", actions
            if self.interrupts.requested:
                return "interrupted", actions
            if behaviors and not (dispatcher.probing or any(x.trainer.learning for x in behaviors)):
                if checkpoints.saved_at:  # or else it was resumed at its end, and has seen one step
                    dispatcher.warn_of_absent()
                return "finished", actions
            if checkpoints.due(steps, started):
                self.interrupts.may_break = False
                self._save(actions)
                self.interrupts.may_break = True
            reporter.publish(started)
            if self._callback.wants_stop:
                return "callback", actions
            silent = 0 if steps else silent + 1
            if silent > _SILENT_STEPS:
                raise PlaysmithError(
                    f"No agent has asked for a decision in {_SILENT_STEPS:,} steps of the game. "
                    "Add agents to the academy, and give them a decision_period or call "
                    "request_decision()."
                )
            steps = self.interrupts.wait_for_game(self._game.step, actions)
            if steps.keys() - checkpoints.saved_at.keys():
                dispatcher.add_all()

    def _train_and_save(self, steps: dict[str, Steps]) -> RunState:
        """Run the loop, and save the run however the loop ends."""
        try:
            state, actions = self._loop(steps)
        except KeyboardInterrupt:
            state, actions = "interrupted", None
        except GameClosedError as closed:
            _log.info(closed)
            state, actions = "game_closed", None
        except Exception:
            self._finish_after_error()
            raise
        self._finish(actions)
        return state

    def _save(self, actions: dict[str, Actions] | None) -> None:
        self._checkpoints.save(actions)
        self._reporter.write_status(self._bests.found)

    def _finish(self, actions: dict[str, Actions] | None) -> None:
        """Write the last checkpoint and the last summaries."""
        self.interrupts.may_break = False
        self._reporter.collect(self._dispatcher.behaviors, last=True)
        try:
            if self._dispatcher.behaviors:
                self._save(actions)
        except Exception:
            if actions is not None:
                self._save(None)  # the fault may lie in the game's own saving
            raise
        finally:
            self._reporter.publish(math.inf)

    def _finish_after_error(self) -> None:
        try:
            self._finish(None)
        except (PlaysmithError, OSError) as error:
            _log.warning(f"The steps since the last checkpoint could not be saved. {error}")
        else:
            if any(self._checkpoints.saved_at.values()):
                _log.info(
                    f"The run so far is saved in {self._folder.path}; --resume goes on with it."
                )
