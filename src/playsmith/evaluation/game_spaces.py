"""Converts between a game's own observations, masks and actions and those of a policy file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from playsmith.envs.gym.choices import MaskReader, choices
from playsmith.envs.gym.spaces import Space, SpaceCodec, action_space_of, one_hots, stack_actions
from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec, ObservationSpec
from playsmith.steps import Actions


class _Part(NamedTuple):
    """The part of an observation that becomes one sensor."""

    sensor: ObservationSpec
    shape: tuple[int, ...]  # in the game
    encode: Callable[[Array], Array]  # a batch


class GameSpaces:
    """The spaces of one policy's game. Without Gymnasium's `given`, they follow from `spec`."""

    def __init__(
        self, source: str, spec: BehaviorSpec, given: tuple[Space, Space] | None, foreign: bool
    ) -> None:
        """A `foreign` policy is one of ML-Agents', which does not say whether it sees bytes."""
        self._has_spaces = given is not None
        seen, self._action_space = given or (spaces.Discrete(1), action_space_of(spec.actions))
        self._codec = codec = SpaceCodec(source, seen, self._action_space, [lambda: {source: spec}])
        self._masks = MaskReader(self._action_space)
        self.spec = codec.spec if given else spec
        """The game's. An old model of ML-Agents' has its vectors joined, and its branches."""
        if given:
            self._parts = [
                _gymnasium_part(leaf.space, reading.sensor, reading.encode)
                for leaf, reading in zip(codec.leaves, codec.readings, strict=True)
            ]
        else:
            self._parts = [_plain_part(sensor, foreign) for sensor in spec.observations]

    def observations(self, observation: Any) -> tuple[tuple[Array, ...], bool]:
        """Each sensor's batch, and whether `observation` was a batch itself."""
        sensors, leading = [], set()
        for part, value in zip(self._parts, self._split(observation), strict=True):
            rows, batch, name = *_as_rows(part, value), part.sensor.name
            try:
                sensors.append(encoded := part.encode(rows))
            except ValueError as error:
                raise PlaysmithError(f"{name!r} is not within its space: {error}.") from None
            if encoded.dtype != np.uint8 and not np.isfinite(encoded).all():
                raise PlaysmithError(f"{name!r} holds NaN or infinity. It must be finite.")
            leading.add(batch)
        if len(leading) > 1:
            raise PlaysmithError(
                "The parts of the observation have different numbers of rows. Give one "
                "observation, or a batch with the same first axis in every part."
            )
        return tuple(sensors), leading != {()}

    def mask(self, observation: Any, given: Any, count: int, batched: bool) -> Array:
        """The choices that both `given` and the observation's own `action_mask` allow."""
        actions = self.spec.actions
        mask = np.ones((count, actions.choices), bool)
        observed = observation.get("action_mask") if self._codec.mask_is_observed else None
        if not actions.branches or (observed is None and given is None):
            return mask
        if observed is not None:
            for row in range(count):
                own = {"action_mask": _row(observed, row) if batched else observed}
                if (flags := self._codec.mask(own, None)) is not None:
                    mask[row] = flags
        if given is not None:
            mask &= self._read_masks(given, mask.shape, batched)
        if not all(mask[:, each].any(axis=1).all() for each in actions.branch_slices):
            raise PlaysmithError(
                "The action mask leaves a branch with no choice. Allow at least one in each: "
                "true means allowed."
            )
        return mask

    def actions(self, actions: Actions, batched: bool) -> Any:
        rows = self._codec.decode(actions)
        if batched:
            return stack_actions(self._action_space, rows)
        return np.int64(rows[0]) if isinstance(rows[0], int) else rows[0]  # as `Discrete` samples

    def _split(self, observation: Any) -> Sequence[Any]:
        try:
            if self._has_spaces:
                return [reduce(getitem, leaf.path, observation) for leaf in self._codec.leaves]
            if isinstance(observation, Mapping):
                return [observation[part.sensor.name] for part in self._parts]
            if len(self._parts) == 1:
                return [observation]
            if len(observation) == len(self._parts):
                return list(observation)
        except (LookupError, TypeError):
            pass
        parts = ", ".join(f"{part.sensor.name} {part.shape}" for part in self._parts)
        raise PlaysmithError(
            f"The observation must have these parts, with these shapes: {parts}. A batch has the "
            "same parts, each with a first axis."
        )

    def _read_masks(self, given: Any, shape: tuple[int, ...], batched: bool) -> Array:
        if isinstance(given, np.ndarray) and given.shape in (shape, (shape[0] * shape[1],)):
            return given.astype(bool).reshape(shape)
        listed = given if batched and isinstance(given, Sequence | np.ndarray) else [given]
        rows = [flags for each in listed if (flags := self._masks.read(each)) is not None]
        if len(rows) == len(listed) == shape[0]:
            return np.array(rows)
        raise PlaysmithError(
            f"action_masks must have the shape {shape if batched else shape[1:]}: the flags of "
            f"the branches {list(self._masks.branches)} side by side, true where one is allowed."
        )


def _as_rows(part: _Part, value: Any) -> tuple[Array, tuple[int, ...]]:
    """The value as a batch, and the shape of its own first axis: `(n,)`, or `()` if it has none."""
    shape, listed = part.shape, part.sensor.rank == 2
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        found = "is not an array of numbers"
    else:
        found = f"has the shape {array.shape}"
        if listed:  # an entity list has any length
            array = array.reshape(0, shape[1]) if array.shape == (0,) else array
            shape = (*array.shape[-2:-1], shape[1]) if array.ndim > 1 else shape
        if array.shape == shape or (array.shape, shape) == ((), (1,)):
            return array.reshape(1, *shape), ()
        if array.shape[1:] == shape and len(array):
            return array, array.shape[:1]
    batch = ", ".join(["n", *map(str, part.shape)]) + "," * (not part.shape)
    raise PlaysmithError(
        f"{part.sensor.name!r} {found}. This policy takes the shape {part.shape}, or ({batch}) "
        "for a batch of n. Give it what the game gave in training, with the same wrappers."
    )


def _gymnasium_part(space: Any, sensor: ObservationSpec, encode: Callable[[Any], Array]) -> _Part:
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return _Part(sensor, space.shape, _floats)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return _Part(sensor, space.shape or (), partial(one_hots, *choices(space)))
    return _Part(sensor, space.shape, lambda rows: np.array([encode(row) for row in rows]))


def _plain_part(sensor: ObservationSpec, foreign: bool) -> _Part:
    """A sensor as an `Agent` observes it, and as `unity_gymnasium` gives it."""
    first, *rest = sensor.shape
    if sensor.rank == 3:
        return _Part(sensor, (*rest, first), partial(_images, sensor.pixels, foreign))
    return _Part(sensor, sensor.shape, partial(_padded, first) if rest else _floats)


def _floats(rows: Array) -> Array:
    return np.asarray(rows, np.float32)


def _images(pixels: bool, foreign: bool, rows: Array) -> Array:
    rows = np.moveaxis(rows, -1, 1)
    if pixels and rows.dtype != np.uint8:
        raise ValueError(f"it holds {rows.dtype} values, and an image is uint8 bytes")
    return rows if rows.dtype == np.uint8 and (pixels or foreign) else _floats(rows)


def _padded(most: int, rows: Array) -> Array:
    kept = _floats(rows[:, :most])
    return np.pad(kept, [(0, 0), (0, most - kept.shape[1]), (0, 0)])


def _row(batch: Any, row: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _row(part, row) for key, part in batch.items()}
    return tuple(_row(part, row) for part in batch) if isinstance(batch, tuple) else batch[row]
