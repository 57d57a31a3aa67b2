"""Algorithms as pure functions, and the learner that compiles them."""

from collections.abc import Callable
from typing import Any

from playsmith.algorithms.base import Algorithm
from playsmith.algorithms.dqn import DQN
from playsmith.algorithms.ppo import PPO
from playsmith.errors import PlaysmithError
from playsmith.settings import TrainerSettings
from playsmith.spec import BehaviorSpec

_ALGORITHMS: dict[str, Callable[[BehaviorSpec, TrainerSettings[Any]], Algorithm]] = {
    "ppo": PPO,
    "dqn": DQN,
}


def make_algorithm(behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any]) -> Algorithm:
    for sensor in spec.observations:
        if len(sensor.shape) != 1:
            raise PlaysmithError(
                f"Sensor {sensor.name!r} of behavior {behavior!r} has the shape "
                f"{list(sensor.shape)}, and Playsmith has no encoder for images or entity lists. "
                "Give it as a flat vector."
            )
    if settings.trainer_type == "dqn" and spec.actions.continuous:
        raise PlaysmithError(
            f"Behavior {behavior!r} has {spec.actions.continuous} continuous actions, and DQN "
            "picks only among discrete choices. Set trainer_type to sac or ppo."
        )
    return _ALGORITHMS[settings.trainer_type](spec, settings)
