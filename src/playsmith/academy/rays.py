"""A fan of rays in two dimensions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from playsmith.errors import PlaysmithError, suggest
from playsmith.spec import Array


class RaySensor:
    """Tells an agent what lies nearest along each of several rays.

    For each ray, from the most clockwise on, `cast` gives a flag for each tag (1 for the one that
    was hit), a flag for a miss, and the distance as a share of `length` (1 for a miss).

    Args:
        tags: The kinds of thing that the rays can hit.
        rays: How many rays there are.
        spread: The angle in radians from the first ray to the last. A full turn spaces them evenly.
        length: How far they reach.
        radius: Makes the rays this much thicker for circles, so that small ones are not missed.
    """

    def __init__(
        self,
        tags: Sequence[str],
        *,
        rays: int = 7,
        spread: float = math.pi * 2 / 3,
        length: float = 10.0,
        radius: float = 0.0,
    ) -> None:
        if isinstance(tags, str) or rays < 1 or not length > 0 or not radius >= 0:
            raise PlaysmithError(
                "A RaySensor needs a list of tags, at least one ray, a positive length and a "
                "radius that is not negative."
            )
        self._tags = {tag: index for index, tag in enumerate(tags)}
        self._length = length
        self._radius = radius
        spread = min(spread, math.tau * (rays - 1) / rays)
        self._angles = np.linspace(-spread / 2, spread / 2, rays)

    @property
    def size(self) -> int:
        """How many numbers `cast` returns."""
        return len(self._angles) * (len(self._tags) + 2)

    def cast(
        self,
        origin: ArrayLike,
        heading: float,
        *,
        circles: Mapping[str, ArrayLike] | None = None,
        segments: Mapping[str, ArrayLike] | None = None,
    ) -> Array:
        """Look from `origin` (x, y) towards `heading`, in radians from the x axis to the y axis.

        `circles` gives rows of (x, y, radius) by tag, and `segments` rows of (x1, y1, x2, y2).
        A circle whose centre is exactly the origin is the agent itself, and is not seen.
        """
        start = np.asarray(origin, np.float64)
        x, y = np.cos(self._angles + heading), np.sin(self._angles + heading)
        along, across = np.array([x, y]), np.array([-y, x])  # each [2, ray]
        miss = len(self._tags)
        reach = np.full((miss + 1, len(x)), np.inf)
        reach[miss] = self._length
        for shapes, width, measure in (circles, 3, self._to_circles), (segments, 4, _to_segments):
            for tag, given in (shapes or {}).items():
                rows = self._read(tag, given, width)
                if len(rows):
                    nearest = reach[self._tags[tag]]
                    np.minimum(nearest, measure(rows, start, along, across).min(0), out=nearest)
        readings = np.zeros((len(x), miss + 2), np.float32)
        readings[np.arange(len(x)), reach.argmin(0)] = 1
        readings[:, -1] = reach.min(0) / self._length
        return readings.ravel()

    def _read(self, tag: str, given: ArrayLike, width: int) -> Array:
        if tag not in self._tags:
            raise PlaysmithError(f"The RaySensor has no tag {tag!r}. {suggest(tag, self._tags)}")
        rows = np.asarray(given, np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] != width):
            raise PlaysmithError(
                f"The shapes tagged {tag!r} form an array of shape {list(rows.shape)}. Give rows "
                "of (x, y, radius) for circles, and rows of (x1, y1, x2, y2) for segments."
            )
        return rows

    def _to_circles(self, rows: Array, start: Array, along: Array, across: Array) -> Array:
        centres = rows[:, :2] - start
        ahead, aside = centres @ along, centres @ across
        half_chord_squared = (rows[:, 2:] + self._radius) ** 2 - aside**2
        half_chord = np.sqrt(np.maximum(half_chord_squared, 0))
        hit = (half_chord_squared >= 0) & (ahead + half_chord >= 0) & centres.any(1, keepdims=True)
        return np.where(hit, np.maximum(ahead - half_chord, 0), np.inf)


def _to_segments(rows: Array, start: Array, along: Array, across: Array) -> Array:
    first, second = rows[:, :2] - start, rows[:, 2:] - start
    aside_1, aside_2 = first @ across, second @ across
    crosses = (aside_1 * aside_2 <= 0) & (aside_1 != aside_2)
    share = aside_1 / np.where(crosses, aside_1 - aside_2, 1)
    ahead = first @ along + share * ((second - first) @ along)
    return np.where(crosses & (ahead >= 0), ahead, np.inf)
