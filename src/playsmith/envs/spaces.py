"""Gymnasium's spaces, nested to any depth, as sensors and one hybrid action."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from playsmith.errors import PlaysmithError
from playsmith.spec import ActionSpec, Array, BehaviorSpec, ObservationSpec
from playsmith.steps import Actions

_log = logging.getLogger(__name__)
_MASK = "action_mask"
_MOST_CHOICES = 100_000
_SMALLEST_GREY = 20  # a smaller table of bytes is a board, and no picture

Space = spaces.Space[Any]
Decoder = Callable[[Actions], Sequence[Any]]


class _Leaf(NamedTuple):
    name: str
    path: tuple[Any, ...]
    space: Space


class SpaceCodec:
    """Each simple observation space becomes a sensor: an image if it is bytes, or else a vector."""

    def __init__(self, behavior: str, observation_space: Space, action_space: Space) -> None:
        self._behavior = behavior
        self._continuous = 0
        self._branches: list[int] = []
        self.decode = self._decoder(action_space, "action")
        """One action in the game's own form for each row."""

        leaves = list(_leaves(observation_space, "observation", ()))
        self._mask_is_observed = bool(self._branches) and any(x.path == (_MASK,) for x in leaves)
        self._leaves = [x for x in leaves if not (self._mask_is_observed and x.path == (_MASK,))]
        self._encoders = [self._encoder(leaf) for leaf in self._leaves]
        sensors = (_sensor(leaf.name, leaf.space) for leaf in self._leaves)
        self.spec = BehaviorSpec(
            tuple(sensors), ActionSpec(self._continuous, tuple(self._branches))
        )
        self.spec.require_usable(behavior)
        self._is_plain = (
            isinstance(observation_space, spaces.Box) and len(observation_space.shape) == 1
        )

    def encode(self, observation: Any) -> Sequence[Any]:
        if self._is_plain:
            return (observation,)
        sensors = []
        for leaf, encode in zip(self._leaves, self._encoders, strict=True):
            try:
                value = observation
                for key in leaf.path:
                    value = value[key]
                sensors.append(encode(value))
            except (LookupError, TypeError, ValueError) as error:
                raise PlaysmithError(
                    f"Sensor {leaf.name!r} of behavior {self._behavior!r} does not fit its space "
                    f"{leaf.space} ({type(error).__name__}: {error}). Make the game's observations "
                    "and its observation_space agree."
                ) from None
        return sensors

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Any:
        if self._mask_is_observed:
            return observation[_MASK]
        return info.get(_MASK) if self._branches else None

    def _encoder(self, leaf: _Leaf) -> Callable[[Any], Array]:
        space = leaf.space
        if _is_image(space):
            return partial(_channels_first, space.shape)
        if isinstance(space, spaces.Box | spaces.MultiBinary):
            return partial(_flatten, space.shape)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            return partial(_one_hots, *_choices(space))
        raise self._unsupported(leaf.name, space)

    def _decoder(self, space: Space, name: str) -> Decoder:
        if isinstance(space, spaces.Dict):
            by_key = {key: self._decoder(part, f"{name}.{key}") for key, part in space.items()}
            return lambda batch: [
                dict(zip(by_key, row, strict=True)) for row in _rows(list(by_key.values()), batch)
            ]
        if isinstance(space, spaces.Tuple):
            parts = [self._decoder(part, f"{name}.{index}") for index, part in enumerate(space)]
            return partial(_rows, parts)
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            return self._continuous_decoder(space, name)
        if isinstance(
            space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
        ):
            return self._discrete_decoder(space, name)
        raise self._unsupported(name, space)

    def _continuous_decoder(self, space: spaces.Box, name: str) -> Decoder:
        columns = slice(self._continuous, self._continuous + math.prod(space.shape))
        self._continuous = columns.stop
        low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
        has_low, has_high = low > -1e30, high < 1e30  # float32's largest value means "no bound" too
        if not (has_low & has_high).all():
            _log.warning(
                f"{name!r} of behavior {self._behavior!r} has no finite bounds, so it gets values "
                "from -1 to 1, or within 2 of the bound it has. Give its Box bounds to change that."
            )
            low = np.where(has_low, low, np.where(has_high, high - 2, -1))
            high = np.where(has_high, high, low + 2)

        def decode(batch: Actions) -> Sequence[Any]:
            values = (low + (batch.continuous[:, columns] + 1.0) / 2 * (high - low)).clip(low, high)
            return [np.asarray(row) for row in values.astype(space.dtype).reshape(-1, *space.shape)]

        return decode

    def _discrete_decoder(self, space: Any, name: str) -> Decoder:
        starts, sizes = _choices(space)
        if not 0 < sizes.min() <= sizes.max() <= _MOST_CHOICES:
            raise PlaysmithError(
                f"{name!r} of behavior {self._behavior!r} has more than {_MOST_CHOICES:,} choices "
                "for one value. Narrow its bounds, split it, or make it a Box of floats."
            )
        columns = slice(len(self._branches), len(self._branches) + len(sizes))
        self._branches += sizes.tolist()
        if isinstance(space, spaces.Discrete):
            first = int(space.start)
            return lambda batch: [first + n for n in batch.discrete[:, columns.start].tolist()]
        return lambda batch: [
            row.reshape(space.shape)
            for row in (batch.discrete[:, columns] + starts).astype(space.dtype)
        ]

    def _unsupported(self, name: str, space: Space) -> PlaysmithError:
        return PlaysmithError(
            f"{name!r} of behavior {self._behavior!r} is a {type(space).__name__} space, which is "
            "not supported. Wrap the game so that it uses only Box, Discrete, MultiDiscrete and "
            "MultiBinary, or a Dict or Tuple of them."
        )


def _leaves(space: Space, name: str, path: tuple[Any, ...]) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, f"{name}.{key}", (*path, key))
    else:
        yield _Leaf(name, path, space)


def _choices(space: Any) -> tuple[Array, Array]:
    """The first value and the number of values, for each element of an integer space."""
    if isinstance(space, spaces.Discrete):
        starts, sizes = np.array(space.start), np.array(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        starts, sizes = space.start, space.nvec
    elif isinstance(space, spaces.MultiBinary):
        starts, sizes = np.zeros(space.shape), np.full(space.shape, 2)
    else:
        starts = space.low
        sizes = np.minimum(space.high.astype(np.float64) - space.low + 1, _MOST_CHOICES + 1)
    return starts.ravel().astype(np.int64), sizes.ravel().astype(np.int64)


def _is_image(space: Space) -> bool:
    return (
        isinstance(space, spaces.Box)
        and space.dtype == np.uint8
        and (
            len(space.shape) == 3 or (len(space.shape) == 2 and min(space.shape) >= _SMALLEST_GREY)
        )
    )


def _sensor(name: str, space: Any) -> ObservationSpec:
    if _is_image(space):
        shape = _channels_first(space.shape, np.zeros(space.shape)).shape
        return ObservationSpec(name, shape, pixels=True)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return ObservationSpec(name, (int(_choices(space)[1].sum()),))
    return ObservationSpec(name, (math.prod(space.shape),))


def _channels_first(shape: Any, value: Any) -> Array:
    """Channels come last, unless the first axis is the shorter, as in a stack of grey frames."""
    image = np.asarray(value, np.uint8)
    if image.shape != shape:
        raise ValueError(f"its shape is {list(image.shape)}")
    if image.ndim == 2:
        return image[None]
    return image if shape[0] < min(shape[1:]) and shape[2] > 4 else image.transpose(2, 0, 1)


def _flatten(shape: tuple[int, ...], value: Any) -> Array:
    array = np.asarray(value, np.float32)
    if array.shape != shape and not array.size == math.prod(shape) == 1:
        raise ValueError(f"its shape is {list(array.shape)}")
    return array.ravel()


def _one_hots(starts: Array, sizes: Array, value: Any) -> Array:
    index = np.ravel(value) - starts
    if (
        np.size(value) != len(sizes)
        or not ((index >= 0) & (index < sizes) & (index % 1 == 0)).all()
    ):
        raise ValueError(f"its value is {value}")
    flags = np.zeros(sizes.sum(), np.float32)
    flags[sizes.cumsum() - sizes + index.astype(np.int64)] = 1
    return flags


def _rows(parts: Sequence[Decoder], batch: Actions) -> list[tuple[Any, ...]]:
    columns = [decode(batch) for decode in parts]
    return [tuple(column[row] for column in columns) for row in range(len(batch.discrete))]
