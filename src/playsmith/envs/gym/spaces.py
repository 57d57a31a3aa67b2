"""Gymnasium's spaces, nested to any depth, as sensors and one hybrid action."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from playsmith.envs.gym.byte_arrays import Reading, as_array, choose, read_bytes
from playsmith.envs.gym.choices import MOST_CHOICES, MaskReader, choices
from playsmith.envs.gym.space_json import space_to_json
from playsmith.envs.opening_warnings import warn_once
from playsmith.errors import PlaysmithError
from playsmith.spec import ActionSpec, Array, BehaviorSpec, ObservationSpec, SavedSpecs
from playsmith.steps import Actions

_MASK = "action_mask"
_SIMPLE = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary

Space = spaces.Space[Any]
Decoder = Callable[[Actions], Sequence[Any]]


class Leaf(NamedTuple):
    """A space that has no parts, and the keys that lead to it."""

    name: str
    path: tuple[Any, ...]
    space: Space


class SpaceCodec:
    """Converts a game's observations to sensors, and hybrid actions to the game's own form.

    Bytes are read as they were for the files that `saved` stands for.
    """

    def __init__(
        self,
        behavior: str,
        observation_space: Space,
        action_space: Space,
        saved: Sequence[SavedSpecs] = (),
    ) -> None:
        self._behavior = behavior
        self._action_space = action_space
        self._low: list[float] = []
        self._high: list[float] = []
        self._branches: list[int] = []
        self._starts: list[int] = []
        self.decode = self._decoder(action_space, "action")
        """One action in the game's own form for each row."""

        self._masks = MaskReader(action_space)
        leaves = list(_leaves(observation_space, "observation", ()))
        masks = [x for x in leaves if self._branches and x.path[:1] == (_MASK,)]
        self.mask_is_observed = bool(masks)
        # The parts of a nested mask are sensors too: saved models have inputs for them.
        self._mask_is_sensed = any(len(x.path) > 1 for x in masks)
        self.leaves = [x for x in leaves if not (masks and x.path == (_MASK,))]
        current, first = ([self._read(x, old) for x in self.leaves] for old in (False, True))
        self.readings = choose(current, first, saved)
        actions = ActionSpec(
            len(self._low),
            tuple(self._branches),
            tuple(self._low),
            tuple(self._high),
            tuple(self._starts) if any(self._starts) else (),
        )
        own = None
        with suppress(TypeError):
            seen, done = space_to_json(observation_space), space_to_json(action_space)
            own = {"observation": seen, "action": done}
        self.spec = BehaviorSpec(tuple(each.sensor for each in self.readings), actions, own)
        self.spec.require_usable(behavior)
        self._is_plain = (
            isinstance(observation_space, spaces.Box) and len(observation_space.shape) == 1
        )

    def encode(self, observation: Any) -> Sequence[Any]:
        """The value of each sensor: there is one for each space that has no parts."""
        if self._is_plain:
            return (observation,)
        sensors = []
        for leaf, reading in zip(self.leaves, self.readings, strict=True):
            try:
                value = observation
                for key in leaf.path:
                    value = value[key]
                sensors.append(reading.encode(value))
            except (LookupError, TypeError, ValueError) as error:
                raise PlaysmithError(
                    f"Sensor {leaf.name!r} of behavior {self._behavior!r} does not fit its space "
                    f"{leaf.space} ({type(error).__name__}: {error}). Make the game's observations "
                    "and its observation_space agree."
                ) from None
        return sensors

    def mask(self, observation: Any, info: Any, method: Any = None) -> Array | None:
        """The action mask from the observation, or else the info, or else the game's `method`."""
        if not self._branches:
            return None
        mask = observation.get(_MASK) if self.mask_is_observed else None
        if mask is not None and self._mask_is_sensed:
            if (flags := self._masks.read(mask)) is not None:
                return flags
            warn_once(f"{self._misfit()} Until then it is observed, but masks nothing.")
            mask = None
        mask = info.get(_MASK) if mask is None and info else mask
        mask = method() if mask is None and method else mask
        if mask is None:
            return None
        if (flags := self._masks.read(mask)) is None:
            raise PlaysmithError(self._misfit())
        return flags

    def _misfit(self) -> str:
        return (
            f"Behavior {self._behavior!r} gave an action mask that does not fit its branches "
            f"{self._branches}. Give {sum(self._branches)} flags in a row, true where a choice is "
            f"allowed, or the mask that {self._action_space}.sample(mask) takes."
        )

    def _read(self, leaf: Leaf, first_release: bool) -> Reading:
        name, _, space = leaf
        if reading := read_bytes(name, space, first_release=first_release):
            return reading
        if isinstance(space, spaces.Box | spaces.MultiBinary):
            shape, sensor = space.shape, ObservationSpec(name, (math.prod(space.shape),))
            return Reading(sensor, lambda x: as_array(x, shape).ravel(), "a flat vector, unscaled")
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            starts, sizes = choices(space)
            sensor = ObservationSpec(name, (int(sizes.sum()),))
            return Reading(sensor, lambda x: one_hots(starts, sizes, [x])[0], "one-hot flags")
        raise self._unsupported(name, space)

    def _decoder(self, space: Space, name: str) -> Decoder:
        if isinstance(space, spaces.Dict):
            parts = [self._decoder(part, f"{name}.{key}") for key, part in space.items()]
            return lambda batch: [dict(zip(space, row, strict=True)) for row in _rows(parts, batch)]
        if isinstance(space, spaces.Tuple):
            parts = [self._decoder(part, f"{name}.{index}") for index, part in enumerate(space)]
            return partial(_rows, parts)
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            return self._continuous_decoder(space, name)
        if isinstance(space, _SIMPLE):
            return self._discrete_decoder(space, name)
        raise self._unsupported(name, space)

    def _continuous_decoder(self, space: Any, name: str) -> Decoder:
        columns = slice(len(self._low), len(self._low) + math.prod(space.shape))
        low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
        has_low, has_high = low > -1e30, high < 1e30  # float32's largest value means "no bound" too
        if not (has_low & has_high).all():
            warn_once(
                f"{name!r} of behavior {self._behavior!r} has no finite bounds, so it gets values "
                "from -1 to 1, or within 2 of the bound it has. Give its Box bounds to change that."
            )
            low = np.where(has_low, low, np.where(has_high, high - 2, -1))
            high = np.where(has_high, high, low + 2)
        self._low += low.tolist()
        self._high += high.tolist()

        half, shape, dtype = (high - low) / 2, space.shape, space.dtype

        def decode(batch: Actions) -> Sequence[Any]:
            values = low + (batch.continuous[:, columns] + 1.0) * half
            values = np.minimum(np.maximum(values, low), high)  # quicker than `clip`
            return [np.asarray(row) for row in values.astype(dtype).reshape(-1, *shape)]

        return decode

    def _discrete_decoder(self, space: Any, name: str) -> Decoder:
        starts, sizes = choices(space)
        if not 0 < sizes.min() <= sizes.max() <= MOST_CHOICES:
            raise PlaysmithError(
                f"{name!r} of behavior {self._behavior!r} has more than {MOST_CHOICES:,} choices "
                "for one value. Narrow its bounds, split it, or make it a Box of floats."
            )
        columns = slice(len(self._branches), len(self._branches) + len(sizes))
        self._branches += sizes.tolist()
        self._starts += starts.tolist()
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


def action_space_of(spec: ActionSpec) -> Space:
    """The space for a game that has none of its own: a Box, choices, or a Tuple of both.

    A Godot game's is a Dict of its named actions.
    """
    if spec.parts:
        return spaces.Dict(
            [
                (name, spaces.Discrete(size) if discrete else spaces.Box(-1, 1, (size,)))
                for name, size, discrete in spec.parts
            ]
        )
    continuous, branches = spaces.Box(-1, 1, (spec.continuous,)), spec.branches
    if not branches:
        return continuous
    discrete = (
        spaces.MultiDiscrete(list(branches)) if branches[1:] else spaces.Discrete(branches[0])
    )
    return spaces.Tuple([continuous, discrete]) if spec.continuous else discrete


def stack_actions(space: Space, rows: Sequence[Any]) -> Any:
    """Actions as the batch that a vector environment takes."""
    if isinstance(space, spaces.Dict):
        return {key: stack_actions(part, [x[key] for x in rows]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack_actions(part, [x[n] for x in rows]) for n, part in enumerate(space))
    return np.array(rows, space.dtype)


def _leaves(space: Space, name: str, path: tuple[Any, ...]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, f"{name}.{key}", (*path, key))
    else:
        yield Leaf(name, path, space)


def one_hots(starts: Array, sizes: Array, rows: Any) -> Array:
    """For each row, the flags of all its choices side by side."""
    values = np.asarray(rows).reshape(len(rows), -1)
    index = values - starts
    fits = ((index >= 0) & (index < sizes) & (index % 1 == 0)).all(axis=1)
    if values.shape[1] != len(sizes) or not fits.all():
        raise ValueError(f"its value is {rows[fits.argmin()]}")
    flags = np.zeros((len(rows), sizes.sum()), np.float32)
    flags[np.arange(len(rows))[:, None], sizes.cumsum() - sizes + index.astype(np.int64)] = 1
    return flags


def _rows(parts: Sequence[Decoder], batch: Actions) -> list[tuple[Any, ...]]:
    columns = [decode(batch) for decode in parts]
    return [tuple(column[row] for column in columns) for row in range(len(batch.discrete))]
