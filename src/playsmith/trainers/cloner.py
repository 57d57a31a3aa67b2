"""The host's half of cloning from recordings."""

import math
from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np

from playsmith.experience.columns import Column, game_action, policy_inputs
from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.trainers.annealing import anneal
from playsmith.trainers.passes import Fitting, deal, evaluate_in_order, fit, gather
from playsmith.trainers.protocols import Layouts, Learner, State

_EPOCHS = 3


def cloning_layouts(spec: BehaviorSpec, memory_size: int, sequences: int, length: int) -> Layouts:
    shown = policy_inputs(spec, memory_size) | game_action(spec)
    learned_from = shown | {"valid": Column(())}
    return Layouts(memory_size, shown, shown, learned_from, ("learning_rate",), sequences, length)


def recording_layouts(
    spec: BehaviorSpec, settings: TrainerSettings[Any], recordings: Rollout
) -> Layouts:
    network, cloning = settings.network_settings, settings.behavioral_cloning
    batch_size = (cloning and cloning.batch_size) or settings.hyperparameters.batch_size
    length = network.sequence_length
    sequences = min(max(1, batch_size // length), len(recordings.transition_sequences(length)))
    return cloning_layouts(spec, network.memory_size, sequences, length)


class Cloner:
    """A sequence starts from the memory that the actor itself builds up over the recording."""

    def __init__(
        self, learner: Learner, layouts: Layouts, recordings: Rollout, rng: np.random.Generator
    ) -> None:
        self._learner = learner
        self._layouts = layouts
        self._rng = rng
        memory = np.zeros((len(recordings), layouts.memory_size), np.float32)
        valid = recordings.has_next.astype(np.float32)
        self.recordings = Rollout(recordings.columns | {"memory": memory, "valid": valid})
        self._sequences = recordings.transition_sequences(layouts.sequence_rows)
        self._per_pass = math.ceil(len(self._sequences) / layouts.sequences)
        self._carries = bool(memory.size and recordings.position[self._sequences[:, 0]].any())
        self._stale = self._per_pass  # minibatches since the memory was worked out

    def evaluate(self, state: State, shared: Arrays) -> Generator[None, None, Arrays]:
        self._stale = 0
        return evaluate_in_order(
            self._learner, self._layouts, state, shared, self.recordings, "memory"
        )

    def fit(self, state: State, shared: Arrays, rate: float, passes: int, most: int = 0) -> Fitting:
        """A pass has at `most` that many rows, but always one minibatch. With 0, it has all."""
        layouts, sequences = self._layouts, self._sequences
        if self._carries and self._stale >= self._per_pass:
            yield from self.evaluate(state, shared)
        count = layouts.minibatches_in(most) * layouts.sequences
        if most and count < len(sequences):
            picks = [self._rng.choice(len(sequences), count, replace=False) for _ in range(passes)]
            plan = sequences[picks].reshape(-1, layouts.minibatch_rows)
        else:
            plan = deal(self._rng, sequences, layouts.sequences, passes)
        self._stale += len(plan)
        shared = shared | {"learning_rate": np.array(rate, np.float32)}
        build = partial(gather, self.recordings.columns, layouts.learned_from)
        return (yield from fit(self._learner, layouts, state, shared, plan, build))

    def follow(
        self, state: State, shared: Arrays, settings: TrainerSettings[Any], step: int, updates: int
    ) -> Fitting:
        """The cloning that comes after so many `updates` of another algorithm."""
        cloning = settings.behavioral_cloning
        assert cloning
        rate = settings.hyperparameters.learning_rate * cloning.strength
        rate = anneal("linear", rate, 0.0, step, cloning.steps) if cloning.steps else rate
        if not (rate and updates):
            return state, {}
        passes = updates * (cloning.num_epoch or _EPOCHS)
        return (yield from self.fit(state, shared, rate, passes, cloning.samples_per_update))

    def save(self) -> dict[str, Any]:
        starts = self.recordings.columns["memory"][self._sequences[:, 0]]
        return {"stale": self._stale, "memory": starts}

    def load(self, saved: dict[str, Any]) -> None:
        if len(saved["memory"]) == len(self._sequences):  # or else the recordings have changed
            self._stale = saved["stale"]
            self.recordings.columns["memory"][self._sequences[:, 0]] = saved["memory"]
