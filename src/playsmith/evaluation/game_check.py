"""Watches a game, in a run or played at random, to find what would hinder learning."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.evaluation.model_source import RANDOM, ModelSource
from playsmith.evaluation.players import play
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.trainers.trainer import Trainer

STEPS = 1000
LARGE = 20.0
_WATCHED_WHOLLY, _WATCH_PERIOD = 100, 37  # steps; a prime keeps out of step with the game


class _Range:
    """The least and greatest value of each element of some rows."""

    def __init__(self) -> None:
        self.low: Array = np.array(np.inf)
        self.high: Array = np.array(-np.inf)

    def include(self, rows: Array) -> None:
        if len(rows):
            self.low = np.minimum(self.low, rows.min(axis=0), dtype=np.float64)
            self.high = np.maximum(self.high, rows.max(axis=0), dtype=np.float64)

    def to_json(self) -> dict[str, float | None]:
        if not (self.low.size and np.isfinite(self.low).all()):
            return {"min": None, "max": None}
        return {"min": float(self.low.min()), "max": float(self.high.max())}


class _Survey:
    def __init__(self) -> None:
        self.sensors: dict[int, _Range] = defaultdict(_Range)
        self.reward = _Range()
        self.agents: set[int] = set()
        self.playing = np.zeros(0, np.int64)
        self.decisions = self.episodes = 0

    def include(self, steps: Steps) -> None:
        decisions, terminals = steps
        for index, values in enumerate(decisions.observations):
            self.sensors[index].include(values)
        self.playing = np.setdiff1d(self.playing, terminals.agent)
        # An episode's first decision comes with no reward of its own.
        earned = decisions.reward + decisions.group_reward
        self.reward.include(earned[np.isin(decisions.agent, self.playing)])
        self.reward.include(terminals.reward + terminals.group_reward)
        self.playing = np.union1d(self.playing, decisions.agent)
        self.agents.update(decisions.agent.tolist())
        self.decisions += len(decisions.agent)
        self.episodes += len(terminals.agent)

    def report(self, spec: BehaviorSpec, readings: list[str], normalize: bool) -> dict[str, Any]:
        sensors = list(enumerate(spec.observations))
        return {
            "observations": [
                {"name": sensor.name, "shape": sensor.shape, **self.sensors[index].to_json()}
                for index, sensor in sensors
            ],
            "read_as": readings,
            "actions": spec.to_json()["actions"],
            "reward": self.reward.to_json(),
            "agents": len(self.agents),
            "decisions": self.decisions,
            "episodes": self.episodes,
            "warnings": self._warnings(spec, normalize),
        }

    def sensor_warnings(self, spec: BehaviorSpec, normalize: bool) -> list[str]:
        found = []
        for index, sensor in enumerate(spec.observations):
            seen = self.sensors[index]
            if len(sensor.shape) != 1:
                continue
            if constant := np.flatnonzero(seen.low == seen.high).tolist():
                listed = ", ".join(map(str, constant[:8])) + (", ..." if constant[8:] else "")
                found.append(
                    f"Sensor {sensor.name!r} never changed at index {listed}. "
                    "Check that those values are updated."
                )
            largest = np.maximum(-seen.low, seen.high).max(initial=0)
            if largest > LARGE and not normalize:
                found.append(
                    f"Sensor {sensor.name!r} reached {largest:g}. Scale it to about -1..1, or set "
                    "normalize: true under network_settings."
                )
        return found

    def _warnings(self, spec: BehaviorSpec, normalize: bool) -> list[str]:
        found = self.sensor_warnings(spec, normalize)
        for index, sensor in enumerate(spec.observations):
            largest = self.sensors[index].to_json()["max"]
            if largest is None or sensor.rank != 3:
                continue
            if sensor.pixels and largest <= LARGE:
                found.append(
                    f"Sensor {sensor.name!r} is divided by 255, but only reached {largest:g}. If "
                    "it is a board, give its Box the true upper bound, or make it a Sensor.grid."
                )
            elif not sensor.pixels and largest > LARGE:
                found.append(
                    f"Sensor {sensor.name!r} reached {largest:g}, and images are not normalised. "
                    "Scale it to about 0..1, or give its Box the true upper bound."
                )
        if self.reward.low == self.reward.high == 0:
            found.append("The reward was always 0. Reward some steps that random play can reach.")
        if not self.episodes:
            found.append(f"No episode ended in {STEPS} steps. If they never do, add a step limit.")
        return found


class GameSample:
    """A sample of a run's steps, which costs it next to nothing."""

    def __init__(self) -> None:
        self._surveys: dict[str, _Survey] = defaultdict(_Survey)
        self._at_limits: dict[str, Array] = {}  # a running share, for each continuous action
        self._count = 0

    def include(self, steps: Mapping[str, Steps], actions: Mapping[str, Actions]) -> None:
        self._count += 1
        if self._count > _WATCHED_WHOLLY and self._count % _WATCH_PERIOD:
            return
        for name, (decisions, terminals) in steps.items():
            survey = self._surveys[name]
            for index, values in enumerate(decisions.observations):
                if values.ndim == 2:
                    survey.sensors[index].include(np.nan_to_num(values))
            # The reward of an episode's first decision is always 0, and no news.
            earned = np.concatenate(
                [each.reward + each.group_reward for each in (decisions, terminals)]
            )
            survey.reward.include(np.nan_to_num(earned[earned != 0]))
            if len(decisions.agent):
                share = (np.abs(actions[name].continuous) > 0.98).mean(axis=0)
                before = self._at_limits.get(name, share)
                self._at_limits[name] = before + 0.02 * (share - before)

    def report(self, trainers: Iterable[Trainer]) -> dict[str, Any]:
        return {
            each.behavior: {
                "actions": each.spec.to_json()["actions"],
                "reward": self._surveys[each.behavior].reward.to_json(),
                "at_limits": self._at_limits[each.behavior].tolist(),
                "sensor_warnings": self._surveys[each.behavior].sensor_warnings(
                    each.spec, each.settings.network_settings.normalize
                ),
            }
            for each in trainers
            if each.behavior in self._at_limits and self._count >= _WATCHED_WHOLLY
        }


def check_game(environment: Environment, settings: RunSettings) -> dict[str, dict[str, Any]]:
    surveys: dict[str, _Survey] = defaultdict(_Survey)
    seed = max(0, settings.env_settings.seed)
    cast = ModelSource(RANDOM).players(environment, seed, deterministic=False)
    for steps in islice(play(environment, cast, seed, settings.lesson_values(0)), STEPS):
        for behavior, each in steps.items():
            surveys[behavior].include(each)
    if not surveys:
        raise PlaysmithError(
            f"No agent asked for a decision in {STEPS} steps. Add agents to the game, and give "
            "them a decision period or request their decisions."
        )
    return {
        name: survey.report(
            environment.specs[name],
            environment.describe_sensors(name),
            settings.for_behavior(name).network_settings.normalize,
        )
        for name, survey in surveys.items()
    }
