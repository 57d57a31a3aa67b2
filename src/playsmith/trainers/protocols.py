"""The seams between a Trainer, the maths that it runs and the experience that it keeps."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from playsmith.experience.columns import Layout
from playsmith.experience.moments import Moments
from playsmith.spec import Array, Arrays

State: TypeAlias = Mapping[str, Any]
"""Weights and optimiser moments by name: arrays, which may live on an accelerator."""


class Layouts(NamedTuple):
    """The arrays that pass between an algorithm and its host."""

    memory_size: int  # of the `memory` that acting carries from one decision to the next
    stored: Layout
    evaluated: Layout
    learned_from: Layout
    scheduled: tuple[str, ...]  # the scalars that `update` takes
    sequences: int  # in a minibatch
    sequence_rows: int

    @property
    def minibatch_rows(self) -> int:
        return self.sequences * self.sequence_rows

    def minibatches_in(self, rows: int) -> int:
        return max(1, rows // self.minibatch_rows)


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
        """The critic's view of some rows. `shared` holds the inputs that are not per row."""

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
        """A reward signal or cloning may have been added since it was saved, or taken away."""
        normalizer, returns = (
            {key: Moments(**fields) for key, fields in saved[part].items()}
            for part in ("normalizer", "returns")
        )
        state = {name: saved["state"].get(name, new) for name, new in self.state.items()}
        return Learned(state, normalizer or self.normalizer, returns)


class Outcome(NamedTuple):
    learned: Learned
    metrics: dict[str, float]
    gradient_steps: int


Update: TypeAlias = Generator[None, None, Outcome]
"""An update in progress. It pauses between calls to the learner, and leaves the store alone."""


class Store(Protocol):
    def append(self, rows: Arrays) -> None: ...
    def amend(self, actions: Arrays) -> None: ...
    def drop(self, episodes: Array) -> None: ...


class UpdateSchedule(Protocol):
    """An algorithm's side of the host: what experience it keeps, and when and how it updates."""

    @property
    def layouts(self) -> Layouts: ...

    @property
    def store(self) -> Store: ...

    @property
    def wants_rows(self) -> bool:
        """False while the store is full and waits for an update."""

    def exploration(self, step: int) -> float:
        """The `exploration` input of the acting graph."""

    def due(self, step: int) -> bool: ...

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update: ...

    def save(self, experience: bool) -> dict[str, Any]: ...

    def load(self, saved: dict[str, Any]) -> None: ...
