"""The action that an agent is given."""

import numpy as np
from numpy.typing import ArrayLike

from playsmith.spec import Array


class Action:
    """One decision. `Agent.act` is given one, and `Agent.heuristic` returns one.

    Attributes:
        continuous: An array of values in -1..1, like the axes of a stick.
        discrete: An array with one choice for each branch, counted from 0.
    """

    __slots__ = ("continuous", "discrete")

    def __init__(self, continuous: ArrayLike = (), discrete: ArrayLike = ()) -> None:
        self.continuous: Array = np.asarray(continuous, np.float32)
        self.discrete: Array = np.asarray(discrete, np.int64)

    def __repr__(self) -> str:
        return f"Action(continuous={self.continuous.tolist()}, discrete={self.discrete.tolist()})"
