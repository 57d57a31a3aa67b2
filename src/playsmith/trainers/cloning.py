"""Trains an actor on recordings, alone or between the updates of another algorithm."""

import math
from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np

from playsmith.experience.layouts import Layouts, cloning_layouts
from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import NetworkSettings
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.trainers.learner import Fitting, Learner, State
from playsmith.trainers.minibatches import (
    evaluate_in_order,
    fit,
    gather,
    plan_minibatches,
    transition_sequences,
)


def recording_layouts(
    spec: BehaviorSpec, network: NetworkSettings, batch_size: int, recordings: Rollout
) -> Layouts:
    """The layouts of cloning, with a minibatch no larger than the recordings."""
    sequences = len(transition_sequences(recordings, network.sequence_length))
    return cloning_layouts(spec, network, batch_size, sequences)


class Cloner:
    """Passes over recordings. A sequence starts from the memory that the actor has built up."""

    def __init__(
        self, learner: Learner, layouts: Layouts, recordings: Rollout, rng: np.random.Generator
    ) -> None:
        self._learner = learner
        self._layouts = layouts
        self._rng = rng
        memory = np.zeros((len(recordings), layouts.memory_size), np.float32)
        valid = recordings.has_next.astype(np.float32)
        self.recordings = Rollout(recordings.columns | {"memory": memory, "valid": valid})
        self._sequences = transition_sequences(recordings, layouts.sequence_rows)
        self._per_pass = math.ceil(len(self._sequences) / layouts.sequences)
        self._carries = bool(memory.size and recordings.position[self._sequences[:, 0]].any())
        self._stale = self._per_pass  # minibatches since the memory was worked out

    def evaluate(self, state: State, shared: Arrays) -> Generator[None, None, Arrays]:
        self._stale = 0
        return evaluate_in_order(
            self._learner, self._layouts, state, shared, self.recordings, "memory"
        )

    def fit(self, state: State, shared: Arrays, rate: float, passes: int, most: int = 0) -> Fitting:
        """Make some passes, each over at `most` that many rows (0 is all) or one minibatch."""
        layouts, sequences = self._layouts, self._sequences
        if self._carries and self._stale >= self._per_pass:
            yield from self.evaluate(state, shared)
        count = layouts.minibatches_in(most) * layouts.sequences
        if most and count < len(sequences):
            picks = [self._rng.choice(len(sequences), count, replace=False) for _ in range(passes)]
            plan = sequences[picks].reshape(-1, layouts.minibatch_rows)
        else:
            plan = plan_minibatches(self._rng, sequences, layouts.sequences, passes)
        self._stale += len(plan)
        shared = shared | {"learning_rate": np.array(rate, np.float32)}
        build = partial(gather, self.recordings.columns, layouts.learned_from)
        return (yield from fit(self._learner, layouts, state, shared, plan, build))

    def save(self) -> dict[str, Any]:
        starts = self.recordings.columns["memory"][self._sequences[:, 0]]
        return {"stale": self._stale, "memory": starts}

    def load(self, saved: dict[str, Any]) -> None:
        if len(saved["memory"]) == len(self._sequences):  # or else the recordings have changed
            self._stale = saved["stale"]
            self.recordings.columns["memory"][self._sequences[:, 0]] = saved["memory"]
