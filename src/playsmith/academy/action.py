"""The action that an agent is given."""

import numpy as np
from numpy.typing import ArrayLike

from playsmith.spec import Array


class Action:
    """One decision: `continuous` values in -1..1, and the `discrete` choice of each branch."""

    __slots__ = ("continuous", "discrete")

    def __init__(self, continuous: ArrayLike = (), discrete: ArrayLike = ()) -> None:
        self.continuous: Array = np.asarray(continuous, np.float32)
        self.discrete: Array = np.asarray(discrete, np.int64)

    def __repr__(self) -> str:
        return f"Action(continuous={self.continuous.tolist()}, discrete={self.discrete.tolist()})"
