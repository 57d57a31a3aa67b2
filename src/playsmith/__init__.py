"""Train game characters by reinforcement, and let them keep learning in the shipped game.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

from playsmith.academy.action import Action
from playsmith.academy.api import Academy, Agent, Group
from playsmith.academy.learning import Learning
from playsmith.academy.rays import RaySensor
from playsmith.academy.sensors import Sensor
from playsmith.errors import PlaysmithError

if TYPE_CHECKING:
    from playsmith.envs.side_channel import SideChannel
    from playsmith.envs.unity_adapters import unity_gymnasium, unity_pettingzoo
    from playsmith.evaluation.api import evaluate, load
    from playsmith.runner.start import train

__version__ = "0.1.0"
__all__ = [
    "Academy",
    "Action",
    "Agent",
    "Group",
    "Learning",
    "PlaysmithError",
    "RaySensor",
    "Sensor",
    "SideChannel",
    "evaluate",
    "load",
    "train",
    "unity_gymnasium",
    "unity_pettingzoo",
]

# A shipped game does not have the trainer's dependencies, so these load on first use.
_LATER = {
    "SideChannel": "envs.side_channel",
    "evaluate": "evaluation.api",
    "load": "evaluation.api",
    "train": "runner.start",
    "unity_gymnasium": "envs.unity_adapters",
    "unity_pettingzoo": "envs.unity_adapters",
}


def __getattr__(name: str) -> object:
    if name in _LATER:
        return getattr(importlib.import_module(f"playsmith.{_LATER[name]}"), name)
    raise AttributeError(f"module 'playsmith' has no attribute {name!r}")
