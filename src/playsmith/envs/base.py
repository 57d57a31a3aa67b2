"""The interface that every game is adapted to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, TypeAlias

from playsmith.errors import PlaysmithError
from playsmith.settings.game import ImageOrder
from playsmith.settings.parameters import Values
from playsmith.spec import Array, BehaviorSpec
from playsmith.stats import Summary
from playsmith.steps import Actions, Steps

Pending: TypeAlias = Callable[[], dict[str, Steps]]
"""Waits for the result of a step that has been started."""


class GameClosedError(PlaysmithError):
    """Someone has stopped the game on purpose. That ends a run, and is no failure of it."""


class Environment(ABC):
    """A game that runs for ever, restarting its own episodes.

    `reset` and `step` give the steps of each behavior that has any. `step` takes one `Actions`
    for each behavior in the previous result, with a row for each of its decisions.
    """

    frames_per_second = 30.0
    copies = 1  # a reset uses this many seeds in a row
    game_seconds: float | None = None  # spent in a game that is in another process
    shows_itself = False  # in a window of its own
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
        """Change them in the middle of play."""

    def start_reset(self, seed: int, parameters: Values) -> Pending:
        """A game in another process begins at once, so that several can work side by side."""
        return partial(self.reset, seed, parameters)

    def start_step(self, actions: Mapping[str, Actions]) -> Pending:
        return partial(self.step, actions)

    def take_lost(self) -> dict[str, Array]:
        """By behavior, the agents whose episodes vanished in a crash before the latest result."""
        return {}

    def heuristic_actions(self, behavior: str) -> Actions:
        """The game's own answer to its latest decisions."""
        raise PlaysmithError(
            "Only a game written on the Academy has a heuristic. Give a trained model, or `random`."
        )

    def take_stats(self) -> dict[str, Summary]:
        """The game's own statistics since the last call."""
        return {}

    def render(self) -> Array | None:
        return None

    def save(self) -> dict[str, Any] | None:
        """The game as it waits for actions, if it can be restored."""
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
