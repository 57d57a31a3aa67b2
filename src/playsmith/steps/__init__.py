"""What passes between a game and whoever plays it: column batches of agents."""

from playsmith.steps.batches import Actions, Decisions, Steps, Terminals, random_actions
from playsmith.steps.builder import StepsBuilder
from playsmith.steps.checks import check_steps

__all__ = [
    "Actions",
    "Decisions",
    "Steps",
    "StepsBuilder",
    "Terminals",
    "check_steps",
    "random_actions",
]
