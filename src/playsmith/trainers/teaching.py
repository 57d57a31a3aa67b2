"""The host's side of a bundle that copies a player: only the player's decisions are kept."""

from typing import Any

import numpy as np

from playsmith.experience.moments import normalizer_inputs
from playsmith.experience.replay import ReplayBuffer
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import TeachingSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.cloner import cloning_layouts
from playsmith.trainers.ledger import Ledger
from playsmith.trainers.off_policy import learning_rate
from playsmith.trainers.passes import gather
from playsmith.trainers.protocols import Layouts, Learned, Learner, Outcome, Update


def teaching_layouts(spec: BehaviorSpec, settings: TrainerSettings[TeachingSettings]) -> Layouts:
    network = settings.network_settings
    sequences = max(1, settings.hyperparameters.batch_size // network.sequence_length)
    length = network.sequence_length
    return cloning_layouts(spec, network.memory_size, sequences, length)


class TaughtStore:
    """A row is a lesson as soon as it has its action, so even a single correction counts."""

    def __init__(self, ring: ReplayBuffer) -> None:
        self._ring = ring
        self._latest: Arrays = {}

    def append(self, rows: Arrays) -> None:
        self._latest = rows

    def amend(self, actions: Arrays) -> None:
        if (taught := actions.get("taught")) is not None and taught.any():
            self._ring.append({name: x[taught] for name, x in (self._latest | actions).items()})

    def drop(self, episodes: Array) -> None:
        self._ring.drop(episodes)


class TeachingSchedule:
    def __init__(
        self,
        spec: BehaviorSpec,
        settings: TrainerSettings[TeachingSettings],
        learner: Learner,
        rng: np.random.Generator,
    ) -> None:
        self.layouts = teaching_layouts(spec, settings)
        self._settings = settings
        self._learner = learner
        self._rng = rng
        self._ring = ReplayBuffer(self.layouts.stored, settings.hyperparameters.buffer_size)
        self._ledger = Ledger(self._ring, settings.hyperparameters)
        self.store = TaughtStore(self._ring)

    @property
    def wants_rows(self) -> bool:
        return True

    def exploration(self, step: int) -> float:
        return 1.0

    def due(self, step: int) -> bool:
        return self._ledger.due(self._ring.written)

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        ring, layouts = self._ring, self.layouts
        count = self._ledger.take(layouts.minibatches_in(self._learner.rows_per_call))
        learned = learned._replace(normalizer=self._ledger.normalize(learned.normalizer))
        starts = self._rng.integers(len(ring), size=count * layouts.sequences)
        lead = layouts.sequence_rows // 2 if layouts.memory_size else 0
        rows, _ = ring.windows(starts, lead, layouts.sequence_rows - lead, 0)
        valid = (np.diff(rows, axis=1, prepend=-1) != 0) & (ring.columns["episode"][rows] >= 0)
        minibatches = gather(ring.columns, layouts.stored, rows.reshape(count, -1))
        minibatches["valid"] = valid.reshape(count, -1).astype(np.float32)
        return self._update(learned, minibatches, learning_rate(self._settings, step))

    def save(self, experience: bool) -> dict[str, Any]:
        saved: dict[str, Any] = {"rng": self._rng.bit_generator.state}
        if experience:
            saved["replay"] = {"store": self._ring.save(), "ledger": self._ledger.save()}
        return saved

    def load(self, saved: dict[str, Any]) -> None:
        self._rng.bit_generator.state = saved["rng"]
        if "replay" in saved:
            self._ring.load(saved["replay"]["store"])
            self._ledger.load(saved["replay"]["ledger"])

    def _update(self, learned: Learned, minibatches: Arrays, rate: float) -> Update:
        yield from ()  # one call to the learner, so nowhere to pause
        shared = normalizer_inputs(learned.normalizer) | {"learning_rate": np.array(rate, "f4")}
        state, sums = self._learner.update(learned.state, minibatches, shared)
        count = len(minibatches["valid"])
        metrics = {name: total / count for name, total in sums.items()}
        return Outcome(learned._replace(state=state), metrics, count)
