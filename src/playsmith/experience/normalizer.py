"""The running means and variances that normalise observations and scale rewards."""

import math
from typing import NamedTuple

import numpy as np

from playsmith.spec import Array, Arrays, BehaviorSpec

VARIANCE_FLOOR = 1e-8
_ORDINARY = 10.0  # spreads from the centre, within which a value always counts in full
_TAIL = 0.02  # the share of a first batch, at each end, that does not set its range


class Moments(NamedTuple):
    """A running mean and variance, in float64: a float32 running mean stops moving."""

    seen: int
    mean: Array
    variance: Array

    @staticmethod
    def blank(shape: tuple[int, ...] = ()) -> "Moments":
        return Moments(0, np.zeros(shape), np.ones(shape))

    def including(self, rows: Array) -> "Moments":
        """The moments with more rows, by the stable pairwise update of Chan, Golub and LeVeque."""
        if not len(rows):
            return self
        seen = self.seen + len(rows)
        share = len(rows) / seen
        gap = rows.mean(axis=0, dtype=np.float64) - self.mean
        within = (1 - share) * self.variance + share * rows.var(axis=0, dtype=np.float64)
        return Moments(seen, self.mean + share * gap, within + share * (1 - share) * gap**2)


def blank_normalizer(spec: BehaviorSpec, normalize: bool) -> dict[str, Moments]:
    """Moments for each observation that is normalised. Only vectors are."""
    shapes = spec.observation_shapes if normalize else {}
    return {key: Moments.blank(shape) for key, shape in shapes.items() if len(shape) == 1}


def update_normalizer(
    normalizer: dict[str, Moments], columns: Arrays, rows: Array, clip: bool = True
) -> dict[str, Moments]:
    """The normaliser with some more rows. With `clip`, none can raise a variance by much."""
    return {
        key: old.including(_clip_far_rows(columns[key][rows], old) if clip else columns[key][rows])
        for key, old in normalizer.items()
    }


def _clip_far_rows(rows: Array, known: Moments) -> Array:
    if known.seen:
        # A row at the distance d adds d * d / seen to the variance: here a quarter at most.
        spreads = max(_ORDINARY, 0.5 * known.seen**0.5)
        centre, reach = known.mean, spreads * np.sqrt(known.variance + VARIANCE_FLOOR)
    elif len(rows) > 2:
        tail = math.ceil(_TAIL * len(rows))
        low, high = np.sort(rows, axis=0)[[tail, -1 - tail]].astype(np.float64)
        centre, reach = (low + high) / 2, _ORDINARY * (high - low)
    else:
        return rows
    return np.minimum(np.maximum(rows, centre - reach), centre + reach)


def normalizer_inputs(normalizer: dict[str, Moments]) -> Arrays:
    """The statistics as the networks take them: `(observation - mean) * scale`."""
    inputs: Arrays = {}
    for key, moments in normalizer.items():
        inputs[f"{key}.mean"] = moments.mean.astype(np.float32)
        inputs[f"{key}.scale"] = ((moments.variance + VARIANCE_FLOOR) ** -0.5).astype(np.float32)
    return inputs
