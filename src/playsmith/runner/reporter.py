"""Sends a trainer's statistics to the curves and the display, at the right steps."""

import logging
import time
from dataclasses import asdict, replace
from pathlib import Path

from playsmith.config.document import dump_yaml
from playsmith.results.progress import Pace, ProgressDisplay
from playsmith.results.tensorboard import CurveWriter
from playsmith.stats import Stats, Summary
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)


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


class Reporter:
    """`collect` closes a summary, and `publish` writes and shows it. Neither raises."""

    def __init__(self, trainer: Trainer, folder: Path, display: ProgressDisplay) -> None:
        self.game_stats = Stats()
        self.mean_reward: float | None = None  # in the latest summary that had an episode
        self._trainer = trainer
        self._curves = CurveWriter(folder, trainer.step, dump_yaml(asdict(trainer.settings)))
        self._display = display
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
        every = self._trainer.settings.summary_freq
        return self._trainer.step // every > self._pace.from_step // every

    def show_progress(self) -> None:
        trainer = self._trainer
        rate = self._rate or self._pace.rate(trainer.step)
        with self._showing:
            self._display.progress(trainer.behavior, trainer.step, trainer.settings.max_steps, rate)

    def collect(self) -> None:
        trainer = self._trainer
        if trainer.step == self._pace.from_step:
            return
        step = trainer.step - (trainer.step % trainer.settings.summary_freq if self.due else 0)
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
        name, max_steps = self._trainer.behavior, self._trainer.settings.max_steps
        with self._writing:
            self._curves.write(step, summaries, game)
        with self._showing:
            self._display.summary(name, step, max_steps, self._rate, summaries)

    def _add_episode_rewards(self, summaries: dict[str, Summary]) -> None:
        """What each signal pays over an episode. Learned ones are known only by the step."""
        lengths = summaries.get("episode_length")
        for name, signal in self._trainer.settings.reward_signals.active.items():
            if name == "extrinsic" and lengths:
                parts = [summaries[key] for key in ("reward", "group_reward") if key in summaries]
                total = signal.strength * sum(part.total for part in parts)
                summaries["extrinsic_reward"] = replace(lengths, total=total)
            elif (step := summaries.pop(f"{name}_step_reward", None)) and lengths:
                summaries[f"{name}_reward"] = replace(lengths, total=lengths.total * step.value)
