"""How a Box of bytes in the shape of a picture or a board becomes a sensor.

Its bounds and its shape decide. Playsmith's first release went by the shape alone, and what was
saved then needs that reading, so both are here.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from playsmith.envs.opening_warnings import warn_once
from playsmith.errors import PlaysmithError
from playsmith.spec import Array, ObservationSpec, SavedSpecs

_SMALLEST_SIDE = 20  # that the default image encoder takes
_SCALED = " (scaled)"  # ends the name of a sensor that only its scale tells from the first reading


class Reading(NamedTuple):
    """One sensor, how its values are made from the game's, and that in words."""

    sensor: ObservationSpec
    encode: Callable[[Any], Array]
    about: str


def read_bytes(name: str, space: Any, *, first_release: bool) -> Reading | None:
    """How to read a Box of bytes. None for a space that is neither a picture nor a board."""
    if not (isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.size):
        return None
    shape, rank = space.shape, len(space.shape)
    stacked = rank == 4 and not first_release
    if not (rank == 3 or (rank == 2 and min(shape) >= _SMALLEST_SIDE) or stacked):
        return None
    planes = _channels_first(space.high).shape
    large = min(planes[1:]) >= _SMALLEST_SIDE
    frames = f"{shape[0]} stacked frames as " * (rank == 4)
    image = f"{frames}an image with {planes[0]} channel{'s' * (planes[0] > 1)}"
    if first_release or ((space.high == 255).all() and (large or rank == 3)):
        sensor = ObservationSpec(name, planes, pixels=True)
        about = f"{image}, divided by 255"
        return Reading(sensor, lambda x: _channels_first(as_array(x, shape, np.uint8)), about)
    bounds = np.maximum(space.high, 1).astype(np.float32)
    divided = f"divided by its upper bound ({bounds.max():g})"
    if bounds.min() < bounds.max():
        divided = f"divided by its upper bounds ({bounds.min():g} to {bounds.max():g})"
    if large:
        sensor, about = ObservationSpec(name, planes), f"{image}, {divided}"
        return Reading(sensor, lambda x: _channels_first(as_array(x, shape) / bounds), about)
    name += _SCALED * bool(rank == 4 and bounds.max() > 1)
    return Reading(
        ObservationSpec(name, (math.prod(shape),)),
        lambda x: (as_array(x, shape) / bounds).ravel(),
        f"a board under {_SMALLEST_SIDE} x {_SMALLEST_SIDE} as a flat vector, {divided}",
    )


def choose(
    current: list[Reading], first: list[Reading], saved: Iterable[SavedSpecs]
) -> list[Reading]:
    """The reading that the saved files were made with, or else the current one."""
    ours, theirs = (_layout(each.sensor for each in readings) for readings in (current, first))
    if ours == theirs:
        return current
    layouts = {name: _layout(x.observations) for each in saved for name, x in each().items()}
    new, old = ([name for name, x in layouts.items() if x == wanted] for wanted in (ours, theirs))
    if not old:
        return current
    if new:
        raise PlaysmithError(
            f"{old[0]} reads the game's bytes as Playsmith's first release did, which one game "
            f"cannot combine with the reading of this: {new[0]}. Make the older one again, or use "
            "each on its own."
        )
    warn_once(
        f"{old[0]} reads the game's bytes as Playsmith's first release did, so that reading is "
        "kept. A run from scratch reads them by their bounds and shape."
    )
    return first


def _layout(sensors: Iterable[ObservationSpec]) -> list[Any]:
    return [(each.shape, each.pixels, each.name.endswith(_SCALED)) for each in sensors]


def _channels_first(image: Array) -> Array:
    """Put the channels first. They come last, unless the first axis is the shortest.

    That is so in stacked grey frames. A fourth axis, in front, holds frames, whose channels follow
    one another.
    """
    if image.ndim == 2:
        return image[None]
    first, *rest = image.shape[-3:]
    if not (first < min(rest) and rest[1] > 4):
        image = np.moveaxis(image, -1, -3)
    return image.reshape(-1, *image.shape[-2:])


def as_array(value: Any, shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """An observation as an array of this shape, or ValueError. A lone number may have any shape."""
    array = np.asarray(value, dtype)
    if array.shape != shape and not array.size == math.prod(shape) == 1:
        raise ValueError(f"its shape is {list(array.shape)}")
    return array.reshape(shape)
