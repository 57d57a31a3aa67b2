"""Algorithms as pure functions, and the learner that compiles them."""

from typing import Any

from playsmith.algorithms.base import Algorithm
from playsmith.algorithms.ppo import PPO
from playsmith.errors import PlaysmithError
from playsmith.settings import TrainerSettings
from playsmith.spec import BehaviorSpec


def make_algorithm(behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any]) -> Algorithm:
    for sensor in spec.observations:
        if len(sensor.shape) != 1:
            raise PlaysmithError(
                f"Sensor {sensor.name!r} of behavior {behavior!r} has the shape "
                f"{list(sensor.shape)}, and Playsmith has no encoder for images or entity lists. "
                "Give it as a flat vector."
            )
    return PPO(spec, settings)
