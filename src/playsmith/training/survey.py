"""Plays a game at random, to describe it and to find what would hinder learning."""

from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np

from playsmith.config.schema import RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Steps
from playsmith.training.models import RANDOM, Model
from playsmith.training.players import play

STEPS = 1000
LARGE = 20.0


class _Range:
    """The least and greatest value of each element of some rows."""

    def __init__(self) -> None:
        self.low: Array = np.array(np.inf)
        self.high: Array = np.array(-np.inf)

    def include(self, rows: Array) -> None:
        self.low = np.minimum(self.low, rows.min(axis=0, initial=np.inf))
        self.high = np.maximum(self.high, rows.max(axis=0, initial=-np.inf))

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

    def report(self, spec: BehaviorSpec, normalize: bool) -> dict[str, Any]:
        sensors = list(enumerate(spec.observations))
        return {
            "observations": [
                {"name": sensor.name, "shape": sensor.shape, **self.sensors[index].to_json()}
                for index, sensor in sensors
            ],
            "actions": spec.to_json()["actions"],
            "reward": self.reward.to_json(),
            "agents": len(self.agents),
            "decisions": self.decisions,
            "episodes": self.episodes,
            "warnings": self._warnings(spec, normalize),
        }

    def _warnings(self, spec: BehaviorSpec, normalize: bool) -> list[str]:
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
        if self.reward.low == self.reward.high == 0:
            found.append("The reward was always 0. Reward some steps that random play can reach.")
        if not self.episodes:
            found.append(f"No episode ended in {STEPS} steps. If they never do, add a step limit.")
        return found


def survey_game(environment: Environment, settings: RunSettings) -> dict[str, dict[str, Any]]:
    surveys: dict[str, _Survey] = defaultdict(_Survey)
    seed = max(0, settings.env_settings.seed)
    cast = Model(RANDOM).cast(environment, seed, deterministic=False)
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
            environment.specs[name], settings.for_behavior(name).network_settings.normalize
        )
        for name, survey in surveys.items()
    }
