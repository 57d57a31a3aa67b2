"""The interface that every game is adapted to."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.settings.game import ImageOrder
from playsmith.settings.parameters import Values
from playsmith.spec import Array, BehaviorSpec, SavedSpecs
from playsmith.stats import Summary
from playsmith.steps import Actions, Steps

Pending: TypeAlias = Callable[[], dict[str, Steps]]
"""Waits for the result of a step that has been started."""


class GameClosedError(PlaysmithError):
    """Someone has stopped the game on purpose. That ends a run, and is no failure of it."""


def draw(game: Any) -> Array | None:
    """A Python game's picture. Whatever keeps it from drawing is a PlaysmithError."""
    try:
        frame: Array | None = game.render()
    except Exception as error:  # such as a missing library, screen or font
        raise PlaysmithError(
            f"The game cannot draw: its render() raised {type(error).__name__}"
            f"{f' ({error})' * bool(str(error))}. Install what it lacks, or make render() take no "
            "arguments and return RGB bytes."
        ) from error
    return frame


class Environment(ABC):
    """A game that runs for ever, restarting its own episodes.

    `reset` and `step` give the steps of each behavior that has any. `step` takes one `Actions`
    for each behavior in the previous result, with a row for each of its decisions.
    """

    frames_per_second = 30.0
    copies = 1  # a reset uses this many seeds in a row
    steps_under_way = 0  # results that are still to come from before a change of parameters
    game_seconds: float | None = None  # spent in a game that is in another process
    has_window = False  # in a window of its own
    has_heuristics = False
    closes_game = True  # unless it came ready-made, and is the user's to close
    image_order: ImageOrder = "auto"  # of its floats, and so of those in its recordings

    @property
    @abstractmethod
    def specs(self) -> Mapping[str, BehaviorSpec]:
        """The behaviors met so far. More may appear at any step."""

    @abstractmethod
    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        """Start afresh. Open episodes get no terminals."""

    @abstractmethod
    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]: ...

    @abstractmethod
    def set_parameters(self, parameters: Values) -> None:
        """Change environment parameters in the middle of play."""

    def start_reset(self, seed: int, parameters: Values) -> Pending:
        """Begin a reset. A game in another process works on it at once, beside the others."""
        return partial(self.reset, seed, parameters)

    def start_step(self, actions: Mapping[str, Actions]) -> Pending:
        return partial(self.step, actions)

    def match_saved_specs(self, saved: SavedSpecs) -> None:  # noqa: B027
        """Before a `reset`: read observations as they were read for these saved files."""

    def describe_sensors(self, behavior: str) -> list[str]:
        """How each sensor is read, in words."""
        kinds = {1: "a vector", 2: "an entity list", 3: "an image"}
        return [
            kinds[sensor.rank] + ", divided by 255" * sensor.pixels
            for sensor in self.specs[behavior].observations
        ]

    def take_lost(self) -> dict[str, Array]:
        """By behavior, the agents whose episodes vanished in a crash before the latest result."""
        return {}

    def heuristic_actions(self, behavior: str) -> Actions:
        """The actions that the game's own heuristic takes for its latest decisions."""
        raise PlaysmithError(
            "Only a game written on the Academy has a heuristic. Give a trained model, or `random`."
        )

    def take_stats(self) -> dict[str, Summary]:
        """The game's own statistics since the last call."""
        return {}

    def render(self) -> Array | None:
        return None

    def save(self) -> dict[str, Any] | None:
        """The game's state as it waits for actions, or None if it cannot be restored."""
        return None

    def load(self, saved: dict[str, Any]) -> bool:
        """After a `reset`, go back to a saved moment. False if that cannot be done."""
        return False

    def close(self) -> None:  # noqa: B027
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ProcessEnvironment(Environment):
    """A game in another process, which may crash. It overrides `start_reset` and `start_step`."""

    def __init__(self) -> None:
        self._specs: dict[str, BehaviorSpec] = {}
        self._playing: dict[str, set[int]] = defaultdict(set)  # the agents in open episodes
        self._lost: dict[str, Array] = {}
        self._seed, self._parameters = 0, dict[str, Any]()  # for a new process to start with

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self._specs

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        return self.start_reset(seed, parameters)()

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        return self.start_step(actions)()

    def take_lost(self) -> dict[str, Array]:
        lost, self._lost = self._lost, {}
        return lost

    def _track_episodes(self, steps: dict[str, Steps]) -> dict[str, Steps]:
        for name, (decisions, terminals) in steps.items():
            self._playing[name].difference_update(terminals.agent.tolist())
            self._playing[name].update(decisions.agent.tolist())
        return steps

    def _lose_episodes(self) -> None:
        self._lost |= {name: np.array(sorted(x), np.int64) for name, x in self._playing.items()}
