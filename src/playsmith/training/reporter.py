"""Sends a trainer's statistics to the curves and the display, at the right steps."""

import time
from dataclasses import asdict, replace
from pathlib import Path

from playsmith.config.document import dump_yaml
from playsmith.stats import Stats, Summary
from playsmith.trainers.trainer import Trainer
from playsmith.training.curves import Curves
from playsmith.training.display import Display, Pace


class Reporter:
    def __init__(self, trainer: Trainer, folder: Path, display: Display) -> None:
        self.game_stats = Stats()
        self.mean_reward: float | None = None  # in the latest summary that had an episode
        self._trainer = trainer
        self._curves = Curves(folder, trainer.step, dump_yaml(asdict(trainer.settings)))
        self._display = display
        self._pace = Pace(time.monotonic(), trainer.step)
        self._rate = 0.0

    @property
    def due(self) -> bool:
        every = self._trainer.settings.summary_freq
        return self._trainer.step // every > self._pace.from_step // every

    def show_progress(self) -> None:
        trainer = self._trainer
        rate = self._rate or self._pace.rate(trainer.step)
        self._display.progress(trainer.behavior, trainer.step, trainer.settings.max_steps, rate)

    def summarise(self) -> None:
        trainer = self._trainer
        if trainer.step == self._pace.from_step:
            return
        step = trainer.step - (trainer.step % trainer.settings.summary_freq if self.due else 0)
        self._rate = self._pace.rate(trainer.step)
        self._pace = Pace(time.monotonic(), trainer.step)
        trainer.stats.add("steps_per_second", self._rate)
        summaries = trainer.stats.take()
        reward = summaries.get("reward")
        self.mean_reward = reward.value if reward else self.mean_reward
        self._add_episode_rewards(summaries)
        self._curves.write(step, summaries, self.game_stats.take())
        self._display.summary(
            trainer.behavior, step, trainer.settings.max_steps, self._rate, summaries
        )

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
