"""Reports on a run: its curves, progress display, logs and verdict. None of that can end it."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TextIO

from playsmith.config.yaml_file import dump_yaml
from playsmith.envs.base import Environment
from playsmith.evaluation.game_sample import GameSample
from playsmith.results import run_logs
from playsmith.results.diagnosis.facts import read_facts
from playsmith.results.diagnosis.verdict import diagnose
from playsmith.results.folder import RunFolder
from playsmith.results.progress import ProgressDisplay
from playsmith.results.run_logs import RunState
from playsmith.results.tensorboard import LESSON_TAG, CurveWriter, by_tag
from playsmith.runner.callback import Callback
from playsmith.runner.dispatcher import Dispatcher
from playsmith.settings.behavior import RewardSignals
from playsmith.stats import Stats, Summary
from playsmith.steps import Actions, Steps

_log = logging.getLogger(__name__)
_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 1.0


@dataclass
class _Period:
    """One behavior's stretch of training since its previous summary."""

    first_step: int
    previous_rate: float = 0.0  # in steps a second
    began: float = field(default_factory=time.monotonic)
    game_stats: Stats = field(default_factory=Stats)

    def rate(self, step: int) -> float:
        return (step - self.first_step) / max(time.monotonic() - self.began, 1e-9)


class Reporter:
    """Reports on one run. `collect` closes summaries, and `publish` writes and shows them."""

    def __init__(
        self,
        folder: RunFolder,
        dispatcher: Dispatcher,
        game: Environment,
        stream: TextIO | None,
        callback: Callback,
    ) -> None:
        self.mean_rewards: dict[str, float] = {}  # in the latest summary that had an episode
        self._folder, self._dispatcher, self._game = folder, dispatcher, game
        self._behaviors = dispatcher.behaviors
        self._display = ProgressDisplay(stream)
        self._callback = callback
        self._sample = GameSample()
        self._periods: dict[str, _Period] = {}
        self._curves: dict[str, CurveWriter] = {}
        self._collected: list[tuple[str, int, dict[str, Summary], dict[str, Summary]]] = []
        self._logs_at = self._redraw_at = 0.0  # the earliest time for each
        self._failed: set[str] = set()

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Show the progress display, and afterwards the verdict on the run."""
        with self._non_fatal("show the progress"):
            self._display.start()
        try:
            yield
        finally:
            with self._non_fatal("show the progress"):
                self._display.stop()
            with self._non_fatal("give a verdict on the run"):
                facts = None if self._display.quiet else read_facts(self._folder.path)
                if facts and (facts.non_finite or not facts.error):  # other errors say it all
                    for verdict in diagnose(facts):
                        self._display.say(str(verdict))

    def sample(self, steps: Mapping[str, Steps], actions: Mapping[str, Actions]) -> None:
        if self._sample.count_step():
            with self._non_fatal("take a sample of the game's steps"):
                self._sample.include(steps, actions)

    def collect(self, behaviors: Iterable[str], *, last: bool = False) -> None:
        """Close these behaviors' summaries, where one is due or this is the run's `last`.

        It writes no statistic. A checkpoint that follows thus holds none a second time.
        """
        for name in filter(self._behaviors.__contains__, behaviors):  # and not those being probed
            behavior, period = self._behaviors[name], self._periods.get(name) or self._begin(name)
            step, every = behavior.trainer.step, behavior.settings.summary_freq
            if step // every > period.first_step // every:
                self._close(name, step - step % every)
            elif last and step > period.first_step:
                self._close(name, step)

    def publish(self, now: float) -> None:
        """Publish what was collected, and renew the logs and the display if it is time."""
        while self._dispatcher.explanations:
            with self._non_fatal("show the progress"):
                self._display.say(self._dispatcher.explanations.pop(0))
        collected, self._collected = self._collected, []
        for name, step, summaries, game_stats in collected:
            with self._non_fatal(f"write the curves of {name}"):
                self._curves[name].write(step, summaries, game_stats)
            with self._non_fatal("show the progress"):
                max_steps = self._behaviors[name].settings.max_steps
                self._display.summary(name, step, max_steps, summaries)
            self._callback(name, step, by_tag(summaries, game_stats))
        if collected and now > self._logs_at:
            self.write_logs()
        if now > self._redraw_at:
            self._redraw_at = now + _REDRAW_SECONDS
            self._redraw()

    def write_logs(self, state: RunState = "running", error: Exception | None = None) -> None:
        trainers = [each.trainer for each in self._behaviors.values()]
        inputs = {
            name: (each.trainer.spec, each.settings.network_settings.normalize)
            for name, each in self._behaviors.items()
        }
        with self._non_fatal(f"write the logs in {self._folder.logs}"):
            run_logs.write_state(self._folder, state, trainers, error)
            run_logs.write_timers(self._folder, self._dispatcher.seconds)
            run_logs.write_observed(self._folder, self._sample.report(inputs))
        self._logs_at = time.perf_counter() + _LOG_SECONDS

    def write_status(self, bests: Mapping[str, Any]) -> None:
        """After a checkpoint, list the saved models and renew the other logs."""
        trainers = [each.trainer for each in self._behaviors.values()]
        elos = {name: each.elo for name, each in self._dispatcher.self_play.behaviors.items()}
        lessons = self._dispatcher.curriculum.lessons
        with self._non_fatal(f"write the logs in {self._folder.logs}"):
            run_logs.write_status(self._folder, trainers, bests, elos, lessons)
        self.write_logs()

    def _redraw(self) -> None:
        for name, period in self._periods.items():
            behavior = self._behaviors[name]
            step, max_steps = behavior.trainer.step, behavior.settings.max_steps
            rate = period.previous_rate or period.rate(step)
            with self._non_fatal("show the progress"):
                self._display.progress(name, step, max_steps, rate)

    def _begin(self, name: str) -> _Period:
        """Start a behavior's curves and its first period."""
        behavior, folder = self._behaviors[name], self._folder.behavior_folder(name)
        step, settings = behavior.trainer.step, dump_yaml(asdict(behavior.settings))
        self._curves[name] = CurveWriter(folder, step, settings)
        with self._non_fatal(f"write the curves of {name}"):
            self._curves[name].begin()
        return self._periods.setdefault(name, _Period(step))

    def _close(self, name: str, step: int) -> None:
        """End a behavior's period with a summary, which its curves will show at `step`."""
        behavior, period = self._behaviors[name], self._periods[name]
        with self._non_fatal("collect the game's statistics"):
            for tag, summary in self._game.take_stats().items():
                for each in self._periods.values():
                    each.game_stats.merge(tag, summary)
        for parameter, lesson in self._dispatcher.curriculum.lessons.items():
            period.game_stats.add(LESSON_TAG + parameter, lesson, "last")
        trainer, rate = behavior.trainer, period.rate(behavior.trainer.step)
        trainer.stats.add("steps_per_second", rate)
        summaries = trainer.stats.take()
        with self._non_fatal(f"sum up the rewards of {name}"):
            if reward := summaries.get("reward"):
                self.mean_rewards[name] = reward.value
            _add_episode_rewards(summaries, behavior.settings.reward_signals)
        self._collected.append((name, step, summaries, period.game_stats.take()))
        self._periods[name] = _Period(trainer.step, rate)

    @contextmanager
    def _non_fatal(self, work: str) -> Iterator[None]:
        """A block whose errors do not raise. The first of each kind of `work` is a warning."""
        try:
            yield
        except Exception as error:
            if work not in self._failed:
                self._failed.add(work)
                cause = f"{type(error).__name__}: {error}"
                _log.warning(f"Could not {work}, which does not affect training. {cause}")


def _add_episode_rewards(summaries: dict[str, Summary], signals: RewardSignals) -> None:
    """Add what each reward signal pays over an episode. Learned ones are known by the step."""
    lengths = summaries.get("episode_length")
    for name, signal in signals.active.items():
        if name == "extrinsic" and lengths:
            parts = [summaries[key] for key in ("reward", "group_reward") if key in summaries]
            total = signal.strength * sum(part.total for part in parts)
            summaries["extrinsic_reward"] = replace(lengths, total=total)
        elif (step := summaries.pop(f"{name}_step_reward", None)) and lengths:
            summaries[f"{name}_reward"] = replace(lengths, total=lengths.total * step.value)
