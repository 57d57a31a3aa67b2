"""Reads what a run folder tells about itself. Any file but the configuration may be missing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from playsmith.config import load_config
from playsmith.config.run_settings import RunSettings
from playsmith.results.folder import RunFolder
from playsmith.results.run_logs import TIME_PARTS, read_json, read_status
from playsmith.results.tensorboard import EVENT_FILES, TAGS, read_events
from playsmith.settings.behavior import TrainerSettings


class Sample(NamedTuple):
    """The count and variance of the values whose mean is one point of a curve."""

    size: float
    variance: float


Curves: TypeAlias = dict[str, dict[int, float]]  # by tag and step
Samples: TypeAlias = dict[str, dict[int, Sample]]


@dataclass(frozen=True)
class BehaviorFacts:
    """What a run's files record about one behavior."""

    name: str
    settings: TrainerSettings[Any] | None  # None if the configuration has none under its name
    steps: int = 0
    curves: Curves = field(default_factory=dict)
    samples: Samples = field(default_factory=dict)  # behind some curves
    gradient_steps: int | None = None
    observed: dict[str, Any] = field(default_factory=dict)  # as `GameSample.report` gives it
    status: dict[str, Any] = field(default_factory=dict)  # its block of training_status.json

    def curve(self, name: str) -> dict[int, float]:
        """The finite points of the statistic that `TAGS` has under this name."""
        points = self.curves.get(TAGS[name], {})
        return {step: value for step, value in points.items() if math.isfinite(value)}

    @property
    def rewards(self) -> dict[int, float]:
        """The mean episode reward, with the group's: from the curves, or else the checkpoints."""
        shared = self.curve("group_reward")
        own = {step: value + shared.get(step, 0) for step, value in self.curve("reward").items()}
        return own or self.saved_rewards

    @property
    def reward_samples(self) -> list[dict[int, Sample]]:
        """The samples behind the curve of its own reward, and behind its group's."""
        return [self.samples.get(TAGS[name], {}) for name in ("reward", "group_reward")]

    @property
    def saved_rewards(self) -> dict[int, float]:
        """The mean reward of the latest episodes, at each checkpoint."""
        saved = ((each["steps"], each["reward"]) for each in self.status.get("checkpoints", ()))
        return {step: x for step, x in saved if x is not None and math.isfinite(x)}


@dataclass(frozen=True)
class RunFacts:
    """What a run's files record about the whole run."""

    folder: RunFolder
    settings: RunSettings
    behaviors: list[BehaviorFacts]
    state: str = "unknown"  # a `RunState`, "killed", or "unknown" if the run did not record it
    error: str | None = None
    non_finite: bool = False
    seconds: dict[str, float] = field(default_factory=dict)  # empty unless they are up to date


def read_facts(path: Path) -> RunFacts:
    folder = RunFolder.find(path)
    settings, recorded = load_config(folder.configuration), read_json(folder.state)
    state = recorded.get("state", "unknown")
    if state in ("running", "unknown") and folder.is_locked:
        state = "running"
    elif state == "running":
        state = "killed"
    behaviors = list(_behaviors(folder, settings, recorded.get("behaviors", {})))
    # A run that records its state writes its times at each summary; any other, at checkpoints.
    timed = any(each.curves for each in behaviors) and (
        bool(recorded) or all(_saved_steps(each.status) >= each.steps for each in behaviors)
    )
    timers = read_json(folder.timers).get("children", {}) if timed else {}
    seconds = {part: float(timers[part]["total"]) for part in TIME_PARTS if part in timers}
    error, non_finite = recorded.get("error"), recorded.get("non_finite", False)
    return RunFacts(folder, settings, behaviors, state, error, non_finite, seconds)


def _behaviors(
    folder: RunFolder, settings: RunSettings, counts: dict[str, Any]
) -> Iterator[BehaviorFacts]:
    observed = read_json(folder.observed)
    status = {name: each for name, each in read_status(folder).items() if "checkpoints" in each}
    places = {name: folder.behavior_folder(name) for name in (*counts, *status, *observed)}
    for events in folder.path.glob(f"*/{EVENT_FILES}"):
        if events.parent not in places.values():
            places[events.parent.name] = events.parent
    for name, place in sorted(places.items()):
        curves, samples = _read_curves(place)
        own, saved = counts.get(name, {}), status.get(name, {})
        steps = max([own.get("steps", 0), _saved_steps(saved), *map(max, curves.values())])
        block = settings.behaviors.get(name, settings.default_settings)
        updates, seen = own.get("gradient_steps"), observed.get(name, {})
        yield BehaviorFacts(name, block, steps, curves, samples, updates, seen, saved)


def _saved_steps(status: dict[str, Any]) -> int:
    return max((int(each["steps"]) for each in status.get("checkpoints", ())), default=0)


def _read_curves(folder: Path) -> tuple[Curves, Samples]:
    curves: Curves = {}
    samples: Samples = {}
    for event in sorted(read_events(folder), key=lambda event: event.step):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                curves.setdefault(value.tag, {})[event.step] = value.simple_value
            elif size := value.histo.num:
                mean = value.histo.sum / size
                sample = Sample(size, max(0.0, value.histo.sum_squares / size - mean * mean))
                samples.setdefault(value.tag.removesuffix("_hist"), {})[event.step] = sample
    return curves, samples
