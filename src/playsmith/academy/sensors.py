"""Declares what an agent observes, where that is more than a list of numbers."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from operator import attrgetter
from typing import Any, Self

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.spec import Array, ObservationSpec
from playsmith.steps.builder import read_observation


class Sensor:
    """The kind and shape of one of an agent's `observations`. Make one with a class method."""

    def __init__(self, spec: ObservationSpec) -> None:
        if not all(isinstance(size, Integral) and size >= 0 for size in spec.shape):
            raise PlaysmithError(f"A sensor's sizes must be whole numbers, not {list(spec.shape)}.")
        self._spec = replace(spec, shape=tuple(map(int, spec.shape)))

    @classmethod
    def image(cls, height: int, width: int, channels: int = 3, *, goal: bool = False) -> Self:
        """`observe` gives uint8 bytes, `[height, width, channels]`. They are stored as bytes."""
        return cls(ObservationSpec("", (channels, height, width), goal, pixels=True))

    @classmethod
    def grid(cls, height: int, width: int, channels: int = 1, *, goal: bool = False) -> Self:
        """`observe` gives any numbers, `[height, width, channels]`, which are seen as an image."""
        return cls(ObservationSpec("", (channels, height, width), goal))

    @classmethod
    def entities(cls, most: int, features: int) -> Self:
        """`observe` gives rows of `features` numbers, in any order. The first `most` are seen.

        A row of zeros counts as absent, so give each a feature that is never zero.
        """
        return cls(ObservationSpec("", (most, features)))

    @classmethod
    def goal(cls, size: int) -> Self:
        """Numbers that say what the task is, such as a flag for each kind of target."""
        return cls(ObservationSpec("", (size,), goal=True))


spec_of: Callable[[Sensor], ObservationSpec] = attrgetter("_spec")


def stacked(sensor: ObservationSpec, frames: int) -> ObservationSpec:
    """The sensor with its frames joined on the first axis. Entity lists and goals do not stack."""
    frames = 1 if sensor.rank == 2 or sensor.goal else frames
    return replace(sensor, shape=(sensor.shape[0] * frames, *sensor.shape[1:]))


def read_frame(value: Any, sensor: ObservationSpec, behavior: str, agent: int) -> Array:
    """Convert an observation from the form that a game gives to the one that a policy takes."""
    if sensor.rank == 1:
        return read_observation(value, sensor, behavior, agent)
    first, *rest = sensor.shape
    if sensor.rank == 3:
        flat = first == 1 and np.ndim(value) == 2
        given = replace(sensor, shape=(*rest,) if flat else (*rest, first))
        image = read_observation(value, given, behavior, agent)
        return image.reshape(*rest, first).transpose(2, 0, 1)
    padded = np.zeros(sensor.shape, np.float32)
    if count := len(value) if hasattr(value, "__len__") else 1:
        rows = read_observation(value, replace(sensor, shape=(count, *rest)), behavior, agent)
        padded[:count] = rows[:first]
    return padded
