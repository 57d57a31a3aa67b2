"""Reports on a run: its curves, progress display, logs and verdict. None of that can end it."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from playsmith.config.yaml_file import dump_yaml
from playsmith.envs.base import Environment
from playsmith.evaluation.game_sample import GameSample
from playsmith.results import run_logs
from playsmith.results.diagnosis.facts import read_facts
from playsmith.results.diagnosis.verdict import diagnose
from playsmith.results.folder import RunFolder
from playsmith.results.progress import Pace, ProgressDisplay
from playsmith.results.run_logs import RunState
from playsmith.results.tensorboard import LESSON_TAG, CurveWriter
from playsmith.runner.dispatcher import Dispatcher
from playsmith.stats import Stats, Summary
from playsmith.steps import Actions, Steps

if TYPE_CHECKING:
    from playsmith.runner.behavior import Behavior

_log = logging.getLogger(__name__)
_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 1.0


class NonFatal:
    """A `with` block for work that only reports. Its first error is a warning, and none raises."""

    def __init__(self, work: str) -> None:
        self._work = work
        self._warned = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        if not self._warned:
            self._warned = True
            cause = f"{type(error).__name__}: {error}"
            _log.warning(f"Could not {self._work}, which does not affect training. {cause}")
        return True


class BehaviorReporter:
    """One behavior's summaries: `collect` closes one, and `publish` writes and shows it."""

    def __init__(self, behavior: "Behavior", folder: Path, display: ProgressDisplay) -> None:
        trainer, settings = behavior.trainer, behavior.settings
        self.game_stats = Stats()
        self.mean_reward: float | None = None  # in the latest summary that had an episode
        self._trainer, self._settings, self._display = trainer, settings, display
        self._curves = CurveWriter(folder, trainer.step, dump_yaml(asdict(settings)))
        self._pace = Pace(time.monotonic(), trainer.step)
        self._rate = 0.0
        self._collected: tuple[int, dict[str, Summary], dict[str, Summary]] | None = None
        self._summing = NonFatal(f"sum up the rewards of {trainer.behavior}")
        self._writing = NonFatal(f"write the curves in {folder}")
        self._showing = NonFatal(f"show the progress of {trainer.behavior}")
        with self._writing:
            self._curves.begin()

    @property
    def due(self) -> bool:
        every = self._settings.summary_freq
        return self._trainer.step // every > self._pace.from_step // every

    def show_progress(self) -> None:
        trainer = self._trainer
        rate = self._rate or self._pace.rate(trainer.step)
        with self._showing:
            self._display.progress(trainer.behavior, trainer.step, self._settings.max_steps, rate)

    def collect(self) -> None:
        trainer = self._trainer
        if trainer.step == self._pace.from_step:
            return
        step = trainer.step - (trainer.step % self._settings.summary_freq if self.due else 0)
        self._rate = self._pace.rate(trainer.step)
        self._pace = Pace(time.monotonic(), trainer.step)
        trainer.stats.add("steps_per_second", self._rate)
        summaries = trainer.stats.take()
        self._collected = step, summaries, self.game_stats.take()
        with self._summing:
            reward = summaries.get("reward")
            self.mean_reward = reward.value if reward else self.mean_reward
            self._add_episode_rewards(summaries)

    def publish(self) -> None:
        if not self._collected:
            return
        (step, summaries, game), self._collected = self._collected, None
        name, max_steps = self._trainer.behavior, self._settings.max_steps
        with self._writing:
            self._curves.write(step, summaries, game)
        with self._showing:
            self._display.summary(name, step, max_steps, self._rate, summaries)

    def _add_episode_rewards(self, summaries: dict[str, Summary]) -> None:
        """Add what each reward signal pays over an episode. Learned ones are known by the step."""
        lengths = summaries.get("episode_length")
        for name, signal in self._settings.reward_signals.active.items():
            if name == "extrinsic" and lengths:
                parts = [summaries[key] for key in ("reward", "group_reward") if key in summaries]
                total = signal.strength * sum(part.total for part in parts)
                summaries["extrinsic_reward"] = replace(lengths, total=total)
            elif (step := summaries.pop(f"{name}_step_reward", None)) and lengths:
                summaries[f"{name}_reward"] = replace(lengths, total=lengths.total * step.value)


class RunReporter:
    """Holds each behavior's reporter, and reports what belongs to the whole run."""

    def __init__(
        self, folder: RunFolder, dispatcher: Dispatcher, game: Environment, stream: TextIO | None
    ) -> None:
        self._folder, self._dispatcher, self._game = folder, dispatcher, game
        self._display = ProgressDisplay(stream)
        self._reporters: dict[str, BehaviorReporter] = {}
        self._sample = GameSample()
        self._logs_at = self._redraw_at = 0.0  # the earliest time for each
        self._sampling = NonFatal("take a sample of the game's steps")
        self._collecting = NonFatal("collect the game's statistics")
        self._logging = NonFatal(f"write the logs in {folder.logs}")

    def of(self, name: str) -> BehaviorReporter:
        if name not in self._reporters:
            self._folder.name_files(self._dispatcher.behaviors)
            own, path = self._dispatcher.behaviors[name], self._folder.behavior_folder(name)
            self._reporters[name] = BehaviorReporter(own, path, self._display)
        return self._reporters[name]

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Show the progress display, and afterwards the verdict on the run."""
        with (showing := NonFatal("show the progress")):
            self._display.start()
        try:
            yield
        finally:
            with showing:
                self._display.stop()
            with NonFatal("give a verdict on the run"):
                facts = None if self._display.quiet else read_facts(self._folder.path)
                if facts and (facts.non_finite or not facts.error):  # other errors say it all
                    for verdict in diagnose(facts):
                        self._display.say(str(verdict))

    def sample(self, steps: Mapping[str, Steps], actions: Mapping[str, Actions]) -> None:
        with self._sampling:
            self._sample.include(steps, actions)

    def collect(self, behaviors: Iterable[str] | None = None) -> list[BehaviorReporter]:
        """Close the summaries of those `behaviors` that are due, or by default every summary.

        It writes nothing. A checkpoint that follows thus holds no statistic a second time.
        """
        if behaviors is None:
            due = [*self._reporters.values()]
        else:
            due = [each for each in map(self.of, behaviors) if each.due]
        for reporter in due:
            with self._collecting:
                for name, summary in self._game.take_stats().items():
                    for each in self._reporters.values():
                        each.game_stats.merge(name, summary)
            for name, lesson in self._dispatcher.curriculum.lessons.items():
                reporter.game_stats.add(LESSON_TAG + name, lesson, "last")
            reporter.collect()
        return due

    def publish(self, due: list[BehaviorReporter], now: float) -> None:
        """Publish these summaries, and renew the logs and the display if it is time."""
        for reporter in due:
            reporter.publish()
        if due and now > self._logs_at:
            self.write_logs()
        if now > self._redraw_at:
            self._redraw_at = now + _REDRAW_SECONDS
            for reporter in self._reporters.values():
                reporter.show_progress()

    def write_logs(self, state: RunState = "running", error: Exception | None = None) -> None:
        trainers = [each.trainer for each in self._dispatcher.behaviors.values()]
        counts = {
            each.behavior: {"steps": int(each.step), "gradient_steps": int(each.gradient_steps)}
            for each in trainers
        }
        with self._logging:
            run_logs.write_state(self._folder, state, counts, error)
            run_logs.write_timers(self._folder, self._dispatcher.seconds)
            inputs = {
                name: (each.trainer.spec, each.settings.network_settings.normalize)
                for name, each in self._dispatcher.behaviors.items()
            }
            run_logs.write_observed(self._folder, self._sample.report(inputs))
        self._logs_at = time.perf_counter() + _LOG_SECONDS

    def write_status(self, bests: Mapping[str, Any]) -> None:
        """After a checkpoint, list the saved models and renew the other logs."""
        elos = {name: each.elo for name, each in self._dispatcher.self_play.behaviors.items()}
        behaviors = {
            n: run_logs.Status(b.trainer.step, b.trainer.recent_rewards, bests.get(n), elos.get(n))
            for n, b in self._dispatcher.behaviors.items()
        }
        with self._logging:
            run_logs.write_status(self._folder, behaviors, self._dispatcher.curriculum.lessons)
        self.write_logs()
