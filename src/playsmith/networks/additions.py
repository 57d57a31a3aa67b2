"""What a game has added to a behavior's sensors and actions, and where the old ones now lie."""

import math
import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec, ObservationSpec

Sources: TypeAlias = Array
"""For each place along a new axis, its index along the old one, or -1 if it was added."""
_UNITY_STACK = re.compile(r"StackingSensor_size(\d+)_")


def extended(old: int, new: int) -> Sources:
    """The sources of an axis that has grown at its end."""
    return np.where(np.arange(new) < old, np.arange(new), -1)


def joined(*parts: tuple[int, Sources]) -> Sources:
    """The sources of parts that lie side by side. Each comes with its start on the old axis."""
    moved = (np.where(sources < 0, -1, sources + start) for start, sources in parts)
    return np.concatenate([np.zeros(0, np.int64), *moved])


class Additions:
    """How a newer spec extends an older one.

    Sensors are matched by name, and those left over in order. Added values, choices and branches
    are taken to come after the old ones. A whole sensor may go, but no single value or action,
    since nothing says which one it was.
    """

    def __init__(self, old: BehaviorSpec, new: BehaviorSpec) -> None:
        self.old, self.new = old, new
        self.sensors: dict[str, str] = {}
        """The old key of each sensor that both have, by its new key."""
        self._match(lambda was, now: was.name == now.name and was.shape == now.shape)
        self._match(lambda was, now: was.name == now.name)
        self._match(lambda was, now: was.shape == now.shape and _holds(now, was))
        self._match(lambda was, now: _holds(now, was))

    def require_no_loss(self, source: str) -> None:
        """Refuse if `source`, which has the old spec, has values or actions that the new lacks."""
        before, after = self.old.actions, self.new.actions
        lost = [
            f"the sensor {self.new.sensors[key].name!r} has shrunk or is of another kind"
            for key, was in self.sensors.items()
            if not _holds(self.new.sensors[key], self.old.sensors[was])
        ]
        if not self.sensors:
            lost.append("they have no sensor in common")
        sizes = zip(before.branches, (*after.branches, 0), strict=False)
        if before.continuous > after.continuous or any(was > now for was, now in sizes):
            lost.append("actions have been removed")
        if lost:
            raise PlaysmithError(
                f"What was learned with {source} cannot be kept: {' and '.join(lost)}.\n"
                f"  It was made for {self.old}\n"
                f"  The game has    {self.new}\n"
                "Only add to a behavior. Keep a value that is no longer needed and set it to 0, "
                "and mask a choice that is gone."
            )

    def values(self, key: str) -> Sources:
        """The sources of a sensor's values, flattened."""
        now = self.new.sensors[key]
        if key not in self.sensors:
            return np.full(math.prod(now.shape), -1)
        (rows, width), (new_rows, new_width) = map(
            _rows, (self.old.sensors[self.sensors[key]], now)
        )
        sources = np.full((new_rows, new_width), -1)
        first = 0 if now.rank == 2 else new_rows - rows  # a stack's newest frame is its last
        sources[first : first + rows, :width] = np.arange(rows * width).reshape(rows, width)
        return sources.ravel()

    @property
    def choices(self) -> Sources:
        """The sources of all the branches' choices, side by side as in a mask."""
        old = [*self.old.actions.branch_slices, *[slice(0, 0)] * len(self.new.actions.branches)]
        pairs = zip(old, self.new.actions.branches, strict=False)
        return joined(*((was.start, extended(was.stop - was.start, now)) for was, now in pairs))

    def describe(self) -> list[str]:
        """A phrase for each change, by which a developer can check the matching."""
        changes = []
        for key, now in self.new.sensors.items():
            was = self.old.sensors.get(self.sensors.get(key, ""))
            if was is None:
                changes.append(f"the sensor {now.name!r} is new")
            elif (was.name, was.shape) != (now.name, now.shape):
                name = f"{was.name!r} " * (was.name != now.name)
                changes.append(
                    f"the sensor {now.name!r} {list(now.shape)} begins with what was "
                    f"{name}{list(was.shape)}"
                )
        kept = self.sensors.values()
        gone = (each.name for key, each in self.old.sensors.items() if key not in kept)
        changes += (f"the sensor {name!r} is gone" for name in gone)
        if self.old.actions != self.new.actions:
            changes.append(f"the actions ({self.new.actions}) begin with ({self.old.actions})")
        return changes

    def _match(self, alike: Callable[[ObservationSpec, ObservationSpec], bool]) -> None:
        for old_key, was in self.old.sensors.items():
            for key, now in self.new.sensors.items():
                free = key not in self.sensors and old_key not in self.sensors.values()
                if free and alike(was, now):
                    self.sensors[key] = old_key


def _holds(now: ObservationSpec, was: ObservationSpec) -> bool:
    """Whether a sensor has a place for each of an older one's values."""
    if (now.rank, now.pixels, now.goal) != (was.rank, was.pixels, was.goal):
        return False
    if now.rank == 3:
        return now.shape == was.shape
    return all(new >= old for new, old in zip(_rows(now), _rows(was), strict=True))


def _rows(sensor: ObservationSpec) -> tuple[int, int]:
    """A sensor as rows of equal width, each of which can grow: entities, or stacked frames."""
    if sensor.rank == 2:
        return sensor.shape[0], sensor.shape[1]
    size, stack = math.prod(sensor.shape), _UNITY_STACK.match(sensor.name)
    frames = int(stack[1]) if stack and sensor.rank == 1 else 1
    return (frames, size // frames) if frames and size % frames == 0 else (1, size)
