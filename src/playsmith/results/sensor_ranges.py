"""The ranges of a behavior's observations and rewards, and the warnings that they give.

A run stores the warnings in observed.json and its diagnosis reads them, so keep their wording.
"""

import re
from collections import defaultdict

import numpy as np

from playsmith.spec import Array, BehaviorSpec

LARGE_OBSERVATION = 20.0


class Range:
    """The least and greatest value of each element of some rows."""

    def __init__(self) -> None:
        self.low: Array = np.array(np.inf)
        self.high: Array = np.array(-np.inf)

    def include(self, rows: Array) -> None:
        if len(rows):
            self.low = np.minimum(self.low, rows.min(axis=0), dtype=np.float64)
            self.high = np.maximum(self.high, rows.max(axis=0), dtype=np.float64)

    def to_json(self) -> dict[str, float | None]:
        if not (self.low.size and np.isfinite(self.low).all()):
            return {"min": None, "max": None}
        return {"min": float(self.low.min()), "max": float(self.high.max())}


class BehaviorRanges:
    """The range of a behavior's reward, and of each of its sensors by index."""

    def __init__(self) -> None:
        self.sensors: dict[int, Range] = defaultdict(Range)
        self.reward = Range()

    def vector_warnings(self, spec: BehaviorSpec, normalize: bool) -> list[str]:
        found = []
        for index, sensor in enumerate(spec.observations):
            if sensor.rank != 1:
                continue
            seen = self.sensors[index]
            if constant := np.flatnonzero(seen.low == seen.high).tolist():
                listed = ", ".join(map(str, constant[:8])) + (", ..." if constant[8:] else "")
                found.append(
                    f"Sensor {sensor.name!r} never changed at index {listed}. "
                    "Check that those values are updated."
                )
            largest = np.maximum(-seen.low, seen.high).max(initial=0)
            if largest > LARGE_OBSERVATION and not normalize:
                found.append(
                    f"Sensor {sensor.name!r} reached {largest:g}. Scale it to about -1..1, or set "
                    "normalize: true under network_settings."
                )
        return found


def says_constant(warning: str) -> bool:
    return " never changed " in warning


def size_reached(warning: str) -> float:
    """The size of the observation that a warning is about, or 0 for another kind of warning."""
    size = re.search(r" reached (\d[\d.e+]*)\. ", warning)
    return float(size[1]) if size else 0.0
