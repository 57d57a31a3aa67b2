"""Plays a game at random for `playsmith check`, to find what would hinder learning."""

from collections import defaultdict
from itertools import islice
from typing import Any

from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.evaluation.model_source import RANDOM, ModelSource
from playsmith.evaluation.players import play
from playsmith.experience.episodes import Episodes
from playsmith.results.sensor_ranges import LARGE_OBSERVATION, BehaviorRanges
from playsmith.spec import BehaviorSpec
from playsmith.steps import Steps

STEPS = 1000


class _BehaviorCheck(BehaviorRanges):
    """A behavior's ranges over every step, with counts of its agents, decisions and episodes."""

    def __init__(self) -> None:
        super().__init__()
        self.agents: set[int] = set()
        self.playing = Episodes()
        self.decisions = self.episodes = 0

    def include(self, steps: Steps) -> None:
        decisions, terminals = steps
        for index, values in enumerate(decisions.observations):
            self.sensors[index].include(values)
        self.playing.end(terminals)
        # An episode's first decision comes with no reward of its own.
        earned = decisions.reward + decisions.group_reward
        self.reward.include(earned[self.playing.advance(decisions).step > 0])
        self.reward.include(terminals.reward + terminals.group_reward)
        self.agents.update(decisions.agent.tolist())
        self.decisions += len(decisions.agent)
        self.episodes += len(terminals.agent)

    def report(self, spec: BehaviorSpec, readings: list[str], normalize: bool) -> dict[str, Any]:
        return {
            "observations": [
                {"name": sensor.name, "shape": sensor.shape, **self.sensors[index].to_json()}
                for index, sensor in enumerate(spec.observations)
            ],
            "read_as": readings,
            "actions": spec.to_json()["actions"],
            "reward": self.reward.to_json(),
            "agents": len(self.agents),
            "decisions": self.decisions,
            "episodes": self.episodes,
            "warnings": self._warnings(spec, normalize),
        }

    def _warnings(self, spec: BehaviorSpec, normalize: bool) -> list[str]:
        found = self.vector_warnings(spec, normalize)
        for index, sensor in enumerate(spec.observations):
            largest = self.sensors[index].to_json()["max"]
            if largest is None or sensor.rank != 3:
                continue
            if sensor.pixels and largest <= LARGE_OBSERVATION:
                found.append(
                    f"Sensor {sensor.name!r} is divided by 255, but only reached {largest:g}. If "
                    "it is a board, give its Box the true upper bound, or make it a Sensor.grid."
                )
            elif not sensor.pixels and largest > LARGE_OBSERVATION:
                found.append(
                    f"Sensor {sensor.name!r} reached {largest:g}, and images are not normalised. "
                    "Scale it to about 0..1, or give its Box the true upper bound."
                )
        if self.reward.low == self.reward.high == 0:
            found.append("The reward was always 0. Reward some steps that random play can reach.")
        if not self.episodes:
            found.append(f"No episode ended in {STEPS} steps. If they never do, add a step limit.")
        return found


def check_game(environment: Environment, settings: RunSettings) -> dict[str, dict[str, Any]]:
    """By behavior, what random play has seen, and the warnings about it."""
    checks: dict[str, _BehaviorCheck] = defaultdict(_BehaviorCheck)
    seed = max(0, settings.env_settings.seed)
    players = ModelSource(RANDOM).players(environment, seed, deterministic=False)
    for steps in islice(play(environment, players, seed, settings.lesson_values(0)), STEPS):
        for behavior, each in steps.items():
            checks[behavior].include(each)
    if not checks:
        raise PlaysmithError(
            f"No agent asked for a decision in {STEPS} steps. Add agents to the game, and give "
            "them a decision period or request their decisions."
        )
    return {
        name: check.report(
            environment.specs[name],
            environment.describe_sensors(name),
            settings.for_behavior(name).network_settings.normalize,
        )
        for name, check in checks.items()
    }
