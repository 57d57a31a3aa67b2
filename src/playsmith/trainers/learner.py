"""The interface through which a Trainer runs an algorithm's maths, and what an update gives."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from playsmith.experience.normalizer import Moments
from playsmith.spec import Array, Arrays

Result = TypeVar("Result")
State: TypeAlias = Mapping[str, Any]
"""Weights and optimiser moments by name: arrays, which may live on an accelerator."""
NEW = "new."
"""What a graph puts before an array's name, for the output that replaces it."""


class Graph(Protocol):
    """A function between named arrays. Arrays with no elements are left out on both sides."""

    @property
    def inputs(self) -> tuple[str, ...]: ...

    def __call__(self, arrays: Mapping[str, Array]) -> Arrays: ...


class Learner(Protocol):
    """Runs an algorithm's pure functions, compiled or as ONNX graphs. It keeps no state."""

    @property
    def rows_per_call(self) -> int:
        """How much work one call should be given. A call always takes one minibatch or more."""

    def evaluate(self, state: State, rows: Arrays, shared: Arrays) -> Arrays:
        """Outputs for some rows, such as values. `shared` holds the inputs that are not per row."""

    def update(
        self, state: State, minibatches: Arrays, shared: Arrays
    ) -> tuple[State, dict[str, float]]:
        """One gradient step for each `[minibatch, row, ...]`, and the sum of each metric."""


class Learned(NamedTuple):
    """All that an update changes. It is replaced whole, so a bad update can simply be let go."""

    state: State
    normalizer: dict[str, Moments]
    returns: dict[str, Moments]  # by reward signal, where rewards are scaled

    def save(self) -> dict[str, Any]:
        return {
            "state": {name: np.asarray(array) for name, array in self.state.items()},
            "normalizer": {key: moments._asdict() for key, moments in self.normalizer.items()},
            "returns": {name: moments._asdict() for name, moments in self.returns.items()},
        }

    def replaced_by(self, saved: dict[str, Any]) -> "Learned":
        """This with the saved values. Weights that were not saved, as of a new signal, stay."""
        normalizer, returns = (
            {key: Moments(**fields) for key, fields in saved[part].items()}
            for part in ("normalizer", "returns")
        )
        state = {name: saved["state"].get(name, new) for name, new in self.state.items()}
        return Learned(state, normalizer or self.normalizer, returns)


class UpdateResult(NamedTuple):
    """What a finished update gives."""

    learned: Learned
    metrics: dict[str, float]
    gradient_steps: int


Update: TypeAlias = Generator[None, None, UpdateResult]
"""An update in progress. It pauses between calls to the learner, and leaves the store alone."""
Fitting: TypeAlias = Generator[None, None, tuple[State, dict[str, float]]]
"""Gradient steps in progress, which pause likewise. They give the new state, and mean metrics."""


def run_to_end(work: Generator[None, None, Result]) -> Result:
    """The result of an update, or of a part of one, with no pauses."""
    try:
        while True:
            next(work)
    except StopIteration as finished:
        result: Result = finished.value
        return result
