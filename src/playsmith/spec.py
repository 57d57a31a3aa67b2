"""What a behavior sees and does."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from playsmith.errors import PlaysmithError

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
"""Named arrays. A name is the same in the stores, the graphs and the saved files."""
SavedSpecs: TypeAlias = Callable[[], Mapping[str, "BehaviorSpec"]]
"""Reads the specs of some runs, models or recordings, each under a name for messages."""

_UNITS = "low", "high", "starts"


@dataclass(frozen=True)
class ObservationSpec:
    """One sensor: a vector `(n,)`, an entity list `(entities, n)` or an image `(c, h, w)`."""

    name: str
    shape: tuple[int, ...]
    goal: bool = False  # says what the task is, and not how things stand
    pixels: bool = False  # comes and is stored as bytes, of which 255 stands for 1

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> type[np.generic]:
        return np.uint8 if self.pixels else np.float32


class ActionPart(NamedTuple):
    """One of a Godot game's named actions: a branch, or a block of continuous values."""

    name: str
    size: int
    discrete: bool


@dataclass(frozen=True)
class ActionSpec:
    """Continuous values in -1..1 and one choice from each branch. Either part may be empty.

    A Gymnasium or PettingZoo game has its own units, and a Godot game its own names and order,
    which whoever ships the policy must know. They are no part of a network, so specs that differ
    only in them are equal.
    """

    continuous: int = 0
    branches: tuple[int, ...] = ()
    low: tuple[float, ...] = field(default=(), compare=False)  # what each value's -1 stands for
    high: tuple[float, ...] = field(default=(), compare=False)  # and its 1
    starts: tuple[int, ...] = field(default=(), compare=False)  # what each choice 0 stands for
    parts: tuple[ActionPart, ...] = field(default=(), compare=False)  # in their declared order

    @classmethod
    def of_parts(cls, parts: tuple[ActionPart, ...]) -> Self:
        continuous = sum(part.size for part in parts if not part.discrete)
        return cls(continuous, tuple(part.size for part in parts if part.discrete), parts=parts)

    @cached_property
    def part_columns(self) -> list[tuple[ActionPart, int | slice]]:
        """Each part, with its branch's number or its place among the continuous values."""
        branches = accumulate((part.discrete for part in self.parts), initial=0)
        values = accumulate((0 if part.discrete else part.size for part in self.parts), initial=0)
        return [
            (part, branch if part.discrete else slice(value, value + part.size))
            for part, branch, value in zip(self.parts, branches, values, strict=False)
        ]

    @property
    def units(self) -> dict[str, tuple[float, ...]]:
        """Those of `low`, `high` and `starts` that the game has."""
        return {key: values for key in _UNITS if (values := getattr(self, key))}

    @cached_property
    def choices(self) -> int:
        """The width of a mask: all the branches side by side."""
        return sum(self.branches)

    @cached_property
    def branch_slices(self) -> tuple[slice, ...]:
        """Where each branch lies in a mask."""
        ends = accumulate(self.branches)
        return tuple(slice(end - size, end) for size, end in zip(self.branches, ends, strict=True))

    def __str__(self) -> str:
        return f"{self.continuous} continuous, branches {list(self.branches)}"


@dataclass(frozen=True)
class BehaviorSpec:
    """The observations and actions shared by all agents of one behavior."""

    observations: tuple[ObservationSpec, ...]
    actions: ActionSpec
    # A Gymnasium or PettingZoo game's own `observation` and `action` spaces, as JSON.
    spaces: dict[str, Any] | None = field(default=None, compare=False, repr=False)

    @cached_property
    def observation_keys(self) -> tuple[str, ...]:
        """The array name of each sensor, as Unity spells it."""
        return tuple(f"obs_{index}" for index in range(len(self.observations)))

    @cached_property
    def observation_shapes(self) -> dict[str, tuple[int, ...]]:
        """Each sensor's shape, by array name."""
        return {key: sensor.shape for key, sensor in self.sensors.items()}

    @cached_property
    def sensors(self) -> dict[str, ObservationSpec]:
        """Each sensor, by array name."""
        return dict(zip(self.observation_keys, self.observations, strict=True))

    def require_usable(self, behavior: str) -> None:
        if not any(math.prod(shape) for shape in self.observation_shapes.values()):
            raise PlaysmithError(f"Behavior {behavior!r} observes nothing. Give it an observation.")
        if not (self.actions.continuous or self.actions.branches):
            raise PlaysmithError(
                f"Behavior {behavior!r} has no actions. Give it continuous actions, discrete "
                "branches or both."
            )

    def fits(self, other: Self, exactly: bool = True) -> bool:
        """Whether one network can learn both, or if not `exactly`, one policy can play both.

        Sensor names do not matter.
        """
        if not exactly:
            same_shapes = self.observation_shapes == other.observation_shapes
            return same_shapes and self.actions == other.actions
        ours, theirs = ([replace(o, name="") for o in each.observations] for each in (self, other))
        return ours == theirs and self.actions == other.actions

    def require_fit(
        self, behavior: str, trained_for: Self, source: str, exactly: bool = True
    ) -> None:
        if not self.fits(trained_for, exactly):
            self.refuse(behavior, trained_for, source)

    def refuse(self, behavior: str, trained_for: Self, source: str) -> NoReturn:
        raise PlaysmithError(
            f"{source} does not fit behavior {behavior!r}.\n"
            f"  It was made for {trained_for}\n"
            f"  The game has    {self}\n"
            "Make it again for this game, or give the agent the sensors and actions it had."
        )

    def to_json(self) -> dict[str, Any]:
        sizes: dict[str, Any] = {
            "continuous": self.actions.continuous,
            "branches": self.actions.branches,
        }
        if self.actions.parts:
            sizes["parts"] = tuple(part._asdict() for part in self.actions.parts)
        sensors = tuple(map(asdict, self.observations))
        spaces = {"spaces": self.spaces} if self.spaces else {}
        return {"observations": sensors, "actions": sizes | self.actions.units} | spaces

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        actions = data["actions"]
        units = {key: tuple(actions.get(key, ())) for key in _UNITS}
        parts = tuple(ActionPart(**part) for part in actions.get("parts", ()))
        whole = ActionSpec(actions["continuous"], tuple(actions["branches"]), parts=parts, **units)
        if parts and (ActionSpec.of_parts(parts) != whole or min(x.size for x in parts) < 1):
            raise ValueError("the named actions are not the behavior's")
        return cls(
            tuple(
                ObservationSpec(**o | {"shape": tuple(o["shape"])}) for o in data["observations"]
            ),
            whole,
            data.get("spaces"),
        )

    def __str__(self) -> str:
        sensors = ", ".join(
            f"{each.name} {list(each.shape)}{' of bytes' * each.pixels}{' (a goal)' * each.goal}"
            for each in self.observations
        )
        return f"observations: {sensors}; actions: {self.actions}"
