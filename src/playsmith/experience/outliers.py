"""Limits the harm of one huge but finite observation or reward, such as a physics glitch."""

from typing import Any

import numpy as np

from playsmith.experience.episodes import Positions
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Array, BehaviorSpec

LIMIT = 10.0
"""A value is an outlier if it is more than this many times its usual size."""
_HALF_LIFE = 50_000  # rows after which a usual size that is not seen again has halved
_FIRST_STEPS = 64  # in which every outlier counts, so that a game of large values starts well
_PLAUSIBLE = 1e10  # a larger value gets no such trust, since agents often spawn into a glitch
_LONG_EPISODE = 1000  # steps; each such stretch of an episode counts as an episode of its own


def first_limits(
    spec: BehaviorSpec, settings: TrainerSettings[Any]
) -> dict[str, tuple[tuple[int, ...], float]]:
    """For each column that is clipped, the arguments of its `OutlierClip`."""
    shapes = {key: each.shape for key, each in spec.sensors.items() if not each.pixels}
    # Only a network that normalises can use large values, so only then is a first one trusted.
    normalizes = settings.normalizes and settings.network_settings.normalize
    return {
        key: (shape, 1e6 if normalizes and len(shape) == 1 else 10)
        for key, shape in (shapes | {"reward": ()}).items()
        if settings.clip_outliers
    }


class OutlierClip:
    """Clips the outliers of one sensor, or of the reward. Ordinary values pass unchanged.

    The usual size of each element is the largest magnitude that it has had, and at least 1. Each
    episode with an outlier doubles that size, once. So a large value that belongs to the game is
    accepted after a few episodes, and a glitch is not. Agents that have one at the same step may
    all be seeing one glitch, so n of them multiply the size by only n + 1.
    """

    def __init__(self, shape: tuple[int, ...], first_at_most: float) -> None:
        """The first rows have nothing to be compared with, and are trusted to `first_at_most`."""
        self.clipped = 0
        """Rows that have been clipped."""
        self.worst = 0.0
        """The most times that a clipped value has exceeded its limit."""
        self._first_at_most = first_at_most
        self._usual = np.ones(shape, np.float32)
        self._rows = 0
        self._counted: dict[int, list[int]] = {}  # by agent slot: its latest episode with one

    def __call__(self, values: Array, positions: Positions) -> Array:
        before, self._rows = self._rows, self._rows + len(values)
        size = np.abs(values)
        if not before and len(values):
            self._usual = (size * (size < _PLAUSIBLE)).max(axis=0).clip(1, self._first_at_most)
        if self._rows // _HALF_LIFE > before // _HALF_LIFE:
            self._usual = np.maximum(1, self._usual / 2)
        if not np.count_nonzero(size > self._usual):
            return values
        outlying = size / self._usual > LIMIT
        usual = np.maximum(self._usual, np.where(outlying, 0, size).max(axis=0))
        counts = outlying & (size < _PLAUSIBLE) & (before < _FIRST_STEPS * len(values))
        for row in np.flatnonzero(outlying.reshape(len(values), -1).any(axis=1)):
            episode = [int(positions.episode[row]), int(positions.step[row]) // _LONG_EPISODE]
            slot = int(positions.slot[row])
            if self._counted.get(slot) != episode:
                self._counted[slot], counts[row] = episode, outlying[row]
        raised = usual.astype(np.float64) * (1 + counts.sum(axis=0))
        usual = np.minimum(raised, np.maximum(usual, size.max(axis=0))).astype(np.float32)
        self._usual, limit = usual, LIMIT * usual.astype(np.float64)
        excess = (size / limit).reshape(len(values), -1).max(axis=1)
        self.clipped += int(np.count_nonzero(excess > 1))
        self.worst = max(self.worst, float(excess.max()))
        return np.clip(values, -limit, limit).astype(values.dtype)

    def save(self) -> dict[str, Any]:
        counts = [self._rows, self.clipped]
        return {"usual": self._usual, "counts": counts, "counted": list(self._counted.items())}

    def load(self, saved: dict[str, Any]) -> None:
        self._usual = np.asarray(saved["usual"], np.float32)
        (self._rows, self.clipped), self._counted = saved["counts"], dict(saved["counted"])
