"""Action masks in the forms that Gymnasium's `Space.sample` takes, as one row of flags."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from playsmith.spec import Array
from playsmith.steps.builder import read_mask

_FORCED = {0: (True, False), 1: (False, True), 2: (True, True)}


class MaskReader:
    """Reads the masks of one action space. `sizes` gives the branches of a space with no parts."""

    def __init__(self, space: Any, sizes: Callable[[Any], Sequence[int]]) -> None:
        self._space = space
        self._parts: dict[Any, MaskReader] = {}
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            self._parts = {key: MaskReader(part, sizes) for key, part in parts}
            self.branches: tuple[int, ...] = sum((x.branches for x in self._parts.values()), ())
        else:
            self.branches = tuple(sizes(space))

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
