"""Running means and variances, for normalising observations and scaling rewards."""

from typing import NamedTuple

import numpy as np

from playsmith.spec import Array, Arrays, BehaviorSpec

VARIANCE_FLOOR = 1e-8


class Moments(NamedTuple):
    """In float64 with an integer count: a float32 running mean stops moving."""

    seen: int
    mean: Array
    variance: Array

    @staticmethod
    def blank(shape: tuple[int, ...] = ()) -> "Moments":
        return Moments(0, np.zeros(shape), np.ones(shape))

    def including(self, rows: Array) -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque, which never subtracts large squares."""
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


def normalizer_inputs(normalizer: dict[str, Moments]) -> Arrays:
    """The statistics as the networks take them: `(observation - mean) * scale`."""
    inputs: Arrays = {}
    for key, moments in normalizer.items():
        inputs[f"{key}.mean"] = moments.mean.astype(np.float32)
        inputs[f"{key}.scale"] = ((moments.variance + VARIANCE_FLOOR) ** -0.5).astype(np.float32)
    return inputs
