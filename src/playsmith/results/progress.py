"""Shows how training is going: live bars on a terminal or in a notebook, or else plain lines."""

import time
from collections.abc import Mapping
from datetime import timedelta
from functools import cache, partial
from importlib import import_module
from typing import Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from playsmith.results.console import tolerant
from playsmith.stats import Summary


class ProgressDisplay:
    """Each behavior's progress bar and summary lines. With no stream, nothing is shown."""

    def __init__(self, stream: TextIO | None) -> None:
        self.quiet = quiet = stream is None
        self._in_notebook = not quiet and Console().is_jupyter
        self._output: Any = None  # the notebook's, which shows the bars
        self._console = Console(
            file=tolerant(stream),
            quiet=quiet,
            highlight=False,
            soft_wrap=True,
            force_jupyter=False,  # in which Rich's own live display would need ipywidgets
            force_terminal=False if self._in_notebook else None,
        )
        self._started = time.monotonic()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False, style="bold"),
            BarColumn(),
            TextColumn("{task.completed:,}/{task.total:,}"),
            TextColumn("{task.fields[pace]}"),
            TextColumn("{task.fields[reward]}", style="green"),
            console=self._console,
            auto_refresh=False,
            disable=not self._console.is_terminal,
        )
        self._bar_of = cache(partial(self._bars.add_task, total=0, pace="", reward=""))

    def start(self) -> None:
        self._bars.start()
        if self._in_notebook:
            self._output = import_module("IPython.display").display(self._bars, display_id=True)

    def stop(self) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def progress(self, behavior: str, step: int, max_steps: int, rate: float) -> None:
        pace = _speed_text(step, max_steps, rate)
        self._bars.update(self._bar_of(behavior), completed=step, total=max_steps, pace=pace)
        self._bars.refresh()
        if self._output:
            self._output.update(self._bars)

    def summary(self, name: str, step: int, max_steps: int, stats: Mapping[str, Summary]) -> None:
        """Print a summary's line in ML-Agents' form, and put its reward beside the bar."""
        scores = "No episode was completed since last summary."
        if reward := stats.get("reward"):
            shared = stats.get("group_reward")
            more = f"Mean Group Reward: {shared.value:.3f}. " if shared and shared.squares else ""
            scores = f"Mean Reward: {reward.value:.3f}. {more}Std of Reward: {reward.std:.3f}."
            shown = f"reward {reward.value + (shared.value if shared else 0):.3f}"
            self._bars.update(self._bar_of(name), total=max_steps, reward=shown)
        elapsed = time.monotonic() - self._started
        line = f"{name}. Step: {step}. Time Elapsed: {elapsed:.3f} s. {scores} Training."
        if elo := stats.get("elo"):
            line += f" ELO: {elo.value:.3f}."
        if self._bars.disable and not self._in_notebook:
            line += f" {_speed_text(step, max_steps, stats['steps_per_second'].value)}."
        self.say(line)

    def say(self, line: str) -> None:
        self._console.print(line, markup=False, emoji=False)


def _speed_text(step: int, max_steps: int, rate: float) -> str:
    if rate <= 0:
        return "0 steps/s"
    seconds = min(max(0, max_steps - step) / rate, timedelta.max.total_seconds() / 2)
    return f"{rate:,.0f} steps/s, {timedelta(seconds=round(seconds))} left"
