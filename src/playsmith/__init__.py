"""Train game characters by reinforcement, and let them keep learning in the shipped game.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

from playsmith.academy.academy import Academy
from playsmith.academy.agent import Action, Agent
from playsmith.academy.learning import Learning
from playsmith.academy.rays import RaySensor
from playsmith.errors import PlaysmithError

if TYPE_CHECKING:
    from playsmith.training.api import train

__version__ = "0.1.0"
__all__ = ["Academy", "Action", "Agent", "Learning", "PlaysmithError", "RaySensor", "train"]


def __getattr__(name: str) -> object:
    # A shipped game does not have the trainer's dependencies, so they load on first use.
    if name == "train":
        return importlib.import_module("playsmith.training.api").train
    raise AttributeError(f"module 'playsmith' has no attribute {name!r}")
