"""The run loop: step the game, let the coach answer, and report and save along the way."""

import logging
import math
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment, GameClosedError
from playsmith.errors import PlaysmithError
from playsmith.evaluation.game_check import GameSample
from playsmith.results.diagnosis.facts import read_facts
from playsmith.results.diagnosis.verdict import diagnose
from playsmith.results.folder import RunFolder
from playsmith.results.progress import ProgressDisplay
from playsmith.results.run_logs import (
    RunState,
    write_observed,
    write_state,
    write_status,
    write_timers,
)
from playsmith.runner.dispatcher import Dispatcher
from playsmith.runner.interrupts import Interrupts
from playsmith.runner.panel import Panel
from playsmith.runner.reporter import NonFatal, Reporter
from playsmith.steps import Actions, Steps
from playsmith.storage import write_atomically

_log = logging.getLogger(__name__)
_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 1.0
_LOOK_SECONDS = 1.0
_SILENT_STEPS = 1_000_000


@dataclass(frozen=True)
class TrainResult:
    """Where a run is, and by behavior its `.onnx` policy, step count and latest mean reward."""

    folder: Path
    models: dict[str, Path]
    steps: dict[str, int]
    rewards: dict[str, float | None]


class Run:
    def __init__(
        self,
        settings: RunSettings,
        environment: Environment,
        folder: RunFolder,
        stream: TextIO | None,
        panel: Panel,
    ) -> None:
        self.interrupts = Interrupts()
        self._dispatcher = Dispatcher(settings, environment)
        self._settings = settings
        self._environment = environment
        self._folder = folder
        self._display = ProgressDisplay(stream)
        self._reporters: dict[str, Reporter] = {}
        self._saved_at: dict[str, int] = {}
        self._panel = panel
        self._best_written: dict[str, int] = {}  # the step of each
        self._watch = GameSample()
        self._save_by = math.inf
        self._logs_at = self._redraw_at = self._look_at = 0.0  # the earliest time for each
        self._watching = NonFatal("take a sample of the game's steps")
        self._collecting = NonFatal("collect the game's statistics")
        self._logging = NonFatal(f"write the logs in {folder.logs}")
        self._showing = NonFatal("show the progress")

    def train(self, checkpoint: dict[str, Any] | None) -> TrainResult:
        dispatcher, flags = self._dispatcher, self._settings.checkpoint_settings
        # Whatever can be refused is refused before the folder is touched.
        steps = self._resume(checkpoint) if checkpoint else dispatcher.reset_game()
        self._admit_all()
        if flags.force and not flags.resume:
            self._folder.move_aside()
        self._folder.remove_leftovers()
        self._folder.write_configuration(self._settings)
        self._write_logs()
        with closing(dispatcher), self.interrupts:
            with self._showing:
                self._display.start()
            try:
                state = self._train_and_save(steps)
            except Exception as error:
                self._write_logs("failed", error)
                raise
            else:
                self._write_logs(state)
            finally:
                with self._showing:
                    self._display.stop()
                with NonFatal("give a verdict on the run"):
                    self._show_verdicts()
        return TrainResult(
            self._folder.path,
            {name: self._folder.model(name) for name in dispatcher.behaviors},
            {name: behavior.trainer.step for name, behavior in dispatcher.behaviors.items()},
            {name: self._reporter(name).mean_reward for name in dispatcher.behaviors},
        )

    def _train_and_save(self, steps: dict[str, Steps]) -> RunState:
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

    def _loop(self, steps: dict[str, Steps]) -> tuple[RunState, dict[str, Actions]]:
        dispatcher, silent = self._dispatcher, 0
        minutes = self._settings.checkpoint_settings.max_minutes or math.inf
        stop_at = time.perf_counter() + 60 * minutes
        while True:
            started = time.perf_counter()
            actions = dispatcher.answer(steps)
            with self._watching:
                self._watch.include(steps, actions)
            dispatcher.seconds["answering"] += time.perf_counter() - started
            self._evaluate()
            due = [self._reporters[name] for name in steps if self._reporter(name).due]
            self._collect(due)
            if started > stop_at:
                _log.info(f"Stopping, because max_minutes is {minutes:g}. --resume goes on.")
                return "time_limit", actions
            if self.interrupts.requested:
                return "interrupted", actions
            if dispatcher.behaviors and not any(
                trainer.learning for trainer in dispatcher.trainers
            ):
                if self._saved_at:  # or else it was resumed at its end, and has seen one step
                    dispatcher.warn_of_absentees()
                return "finished", actions
            if started > self._save_by or any(map(self._checkpoint_due, steps)) or self._is_lost():
                self._save(actions)
            self._report(due, started)
            silent = 0 if steps else silent + 1
            if silent > _SILENT_STEPS:
                raise PlaysmithError(
                    f"No agent has asked for a decision in {_SILENT_STEPS:,} steps of the game. "
                    "Add agents to the academy, and give them a decision_period or call "
                    "request_decision()."
                )
            steps = self._advance(actions)

    def _evaluate(self) -> None:
        started = time.perf_counter()
        self.interrupts.in_game = True  # the second one
        try:
            self._panel.review(self._dispatcher)
        finally:
            self.interrupts.in_game = False
            self._dispatcher.seconds["evaluating"] += time.perf_counter() - started

    def _advance(self, actions: dict[str, Actions]) -> dict[str, Steps]:
        dispatcher, started, game = self._dispatcher, time.perf_counter(), self._environment
        before = game.game_seconds
        self.interrupts.in_game = True
        try:
            if dispatcher.wants_reset:
                dispatcher.abandon_episodes()
                return dispatcher.reset_game()
            steps = self._environment.step(actions)
        finally:
            self.interrupts.in_game = False
            spent = time.perf_counter() - started
            inside = spent if before is None else (game.game_seconds or 0.0) - before
            dispatcher.seconds["game"] += inside
            dispatcher.seconds["transport"] += spent - inside
        if steps.keys() - self._saved_at.keys():
            self._admit_all()
        return steps

    def _admit_all(self) -> None:
        for name, spec in self._environment.specs.items():
            behavior = self._dispatcher.behaviors.get(name) or self._dispatcher.admit(name, spec)
            spec.require_fit(name, behavior.trainer.spec, f"The run in {self._folder.path}")

    def _reporter(self, name: str) -> Reporter:
        if name not in self._reporters:
            self._folder.name_files(self._dispatcher.behaviors)
            folder = self._folder.behavior_folder(name)
            trainer = self._dispatcher.behaviors[name].trainer
            self._reporters[name] = Reporter(trainer, folder, self._display)
        return self._reporters[name]

    def _collect(self, reporters: Iterable[Reporter]) -> None:
        """It writes nothing. A checkpoint that follows thus holds no statistic a second time."""
        for reporter in reporters:
            with self._collecting:
                for name, summary in self._environment.take_stats().items():
                    for each in self._reporters.values():
                        each.game_stats.merge(name, summary)
            for name, lesson in self._dispatcher.curriculum.lessons.items():
                reporter.game_stats.add(f"Environment/Lesson Number/{name}", lesson, "last")
            reporter.collect()

    def _report(self, due: list[Reporter], now: float) -> None:
        for reporter in due:
            reporter.publish()
        if due and now > self._logs_at:
            self._write_logs()
        if now > self._redraw_at:
            self._redraw_at = now + _REDRAW_SECONDS
            for reporter in self._reporters.values():
                reporter.show_progress()

    def _show_verdicts(self) -> None:
        if self._display.quiet:
            return
        facts = read_facts(self._folder.path)
        if facts.non_finite or not facts.error:  # of any other error, its message says all
            for verdict in diagnose(facts):
                self._display.say(str(verdict))

    def _write_logs(self, state: RunState = "running", error: Exception | None = None) -> None:
        dispatcher, folder = self._dispatcher, self._folder
        with self._logging:
            write_state(folder, state, dispatcher.trainers, error)
            write_timers(folder, dispatcher.seconds)
            write_observed(folder, self._watch.report(dispatcher.trainers))
        self._logs_at = time.perf_counter() + _LOG_SECONDS

    def _resume(self, checkpoint: dict[str, Any]) -> dict[str, Steps]:
        dispatcher, game = self._dispatcher, checkpoint["game"]
        dispatcher.load(checkpoint, f"the checkpoint in {self._folder.path}")
        self._panel.load(checkpoint.get("judges", {}), dispatcher)
        was_to_be_reset = dispatcher.wants_reset
        steps = dispatcher.reset_game()
        if game and game["source"] == self._settings.env_settings.env_path and not was_to_be_reset:
            self._admit_all()
            if self._environment.load(game["state"]):
                return self._environment.step({n: Actions(*a) for n, a in game["actions"].items()})
            steps = dispatcher.reset_game()
        dispatcher.abandon_episodes()
        return steps

    def _checkpoint_due(self, name: str) -> bool:
        """Also on a behavior's first step, which shows at once whether the run can be saved."""
        trainer = self._dispatcher.behaviors[name].trainer
        every = trainer.settings.checkpoint_interval
        return trainer.step // every > self._saved_at.get(name, -1) // every

    def _is_lost(self) -> bool:
        """Whether what was saved has been removed. It looks only now and then."""
        if not self._saved_at or (now := time.perf_counter()) < self._look_at:
            return False
        self._look_at = now + _LOOK_SECONDS
        return not self._folder.can_resume

    def _save(self, actions: dict[str, Actions] | None) -> None:
        """`actions` are those that the game waits for; None if it stopped in mid-step."""
        dispatcher, started = self._dispatcher, time.perf_counter()
        self.interrupts.may_break = False
        bests = {name: judge.best for name, judge in self._panel.judges.items() if judge.best}
        try:
            self._write_run(actions, bests)
        except (PlaysmithError, OSError):
            if self._folder.can_resume:
                raise
            self._write_run(actions, bests)  # the folder may have been removed meanwhile
        with self._logging:
            write_status(self._folder, dispatcher, bests)
        dispatcher.seconds["saving"] += time.perf_counter() - started
        self._write_logs()
        self._save_by = time.perf_counter() + self._settings.checkpoint_settings.checkpoint_seconds
        self.interrupts.may_break = True

    def _write_run(self, actions: dict[str, Actions] | None, bests: dict[str, Any]) -> None:
        dispatcher = self._dispatcher
        if not self._folder.configuration.is_file():
            _log.warning(f"{self._folder.configuration} is gone, so the run is written again.")
            self._folder.renew_lock()
            self._folder.write_configuration(self._settings)
        self._folder.name_files(dispatcher.behaviors)
        state = None if actions is None else self._environment.save()
        source = self._settings.env_settings.env_path
        keeps = [trainer.settings.keep_checkpoints for trainer in dispatcher.trainers]
        game = state and {"source": source, "state": state, "actions": actions}
        rest = {
            "game": game,
            "seed": self._settings.env_settings.seed,
            "judges": self._panel.save(),
        }
        self._folder.write_checkpoint(dispatcher.save() | rest, max(keeps) if min(keeps) > 0 else 0)
        for (name, behavior), keep in zip(dispatcher.behaviors.items(), keeps, strict=True):
            self._folder.write_model(name, behavior.export(), behavior.trainer.step, keep)
            self._saved_at[name] = behavior.trainer.step
        for name, best in bests.items():
            path = self._folder.best_model(name)
            if self._best_written.get(name) != best["step"] or not path.is_file():
                write_atomically(path, dispatcher.behaviors[name].export(best["weights"]))
                self._best_written[name] = best["step"]

    def _finish(self, actions: dict[str, Actions] | None) -> None:
        self.interrupts.may_break = False
        self._collect(self._reporters.values())
        try:
            if self._dispatcher.behaviors:
                self._save(actions)
        except Exception:
            if actions is not None:
                self._save(None)  # the fault may lie in the game's own saving
            raise
        finally:
            self.interrupts.may_break = False
            for reporter in self._reporters.values():
                reporter.publish()
                reporter.show_progress()

    def _finish_after_error(self) -> None:
        try:
            self._finish(None)
        except (PlaysmithError, OSError) as error:
            _log.warning(f"The steps since the last checkpoint could not be saved. {error}")
        else:
            if any(self._saved_at.values()):
                _log.info(
                    f"The run so far is saved in {self._folder.path}; --resume goes on with it."
                )
