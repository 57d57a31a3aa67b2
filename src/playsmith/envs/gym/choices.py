"""The choices of Gymnasium's integer spaces, and the action masks that allow some of them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from playsmith.spec import Array
from playsmith.steps.builder import read_mask

MOST_CHOICES = 100_000
_FORCED = {0: (True, False), 1: (False, True), 2: (True, True)}


def choices(space: Any) -> tuple[Array, Array]:
    """The first value and the number of values, for each element of an integer space."""
    if isinstance(space, spaces.Discrete):
        starts, sizes = np.array(space.start), np.array(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        starts, sizes = space.start, space.nvec
    elif isinstance(space, spaces.MultiBinary):
        starts, sizes = np.zeros(space.shape), np.full(space.shape, 2)
    else:
        starts = space.low
        sizes = np.minimum(space.high.astype(np.float64) - space.low + 1, MOST_CHOICES + 1)
    return starts.ravel().astype(np.int64), sizes.ravel().astype(np.int64)


class MaskReader:
    """Reads an action space's masks, in the forms that its `sample` takes, as one row of flags."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self._parts: dict[Any, MaskReader] = {}
        self.branches: tuple[int, ...] = ()
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            self._parts = {key: MaskReader(part) for key, part in parts}
            self.branches = sum((part.branches for part in self._parts.values()), ())
        elif not np.issubdtype(space.dtype, np.floating):
            self.branches = tuple(choices(space)[1].tolist())

    def read(self, mask: Any) -> Array | None:
        """The flags, true where a choice is allowed. None if the mask does not fit the space."""
        if mask is None or not self.branches:
            return np.ones(sum(self.branches), bool)
        if isinstance(mask, Mapping):
            return self._read_parts(mask)
        if (flags := read_mask(mask, self.branches)) is not None:
            return flags
        try:
            if self._parts:
                return self._read_parts(dict(zip(self._parts, mask, strict=True)))
            if isinstance(self._space, spaces.MultiBinary) and np.asarray(mask).dtype != bool:
                mask = [_FORCED[value] for value in np.ravel(mask).tolist()]
            return read_mask(list(_rows(mask)), self.branches)
        except (LookupError, TypeError, ValueError):
            return None

    def _read_parts(self, masks: Mapping[Any, Any]) -> Array | None:
        if not self._parts or masks.keys() - self._parts.keys():
            return None
        parts = [part.read(masks.get(key)) for key, part in self._parts.items()]
        fitting = [flags for flags in parts if flags is not None]
        return np.concatenate(fitting) if len(fitting) == len(parts) else None


def _rows(mask: Any) -> Iterator[Any]:
    """The innermost lists. A MultiDiscrete with several axes has a tuple for each."""
    if np.isscalar(mask[0]):
        yield mask
    else:
        for part in mask:
            yield from _rows(part)
