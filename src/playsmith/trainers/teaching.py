"""Updates for a bundle that copies a player: a replay buffer of only the player's decisions."""

from typing import Any

import numpy as np

from playsmith.experience.replay import ReplayBuffer
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import ReplaySettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.minibatches import gather
from playsmith.trainers.off_policy import OffPolicySchedule
from playsmith.trainers.schedule import Auxiliary


class TaughtStore:
    """Keeps the rows that a teacher decided, each as soon as it has its action."""

    def __init__(self, buffer: ReplayBuffer) -> None:
        self._buffer = buffer
        self._latest: Arrays = {}

    def append(self, rows: Arrays) -> None:
        self._latest = rows

    def amend(self, actions: Arrays) -> None:
        if (taught := actions.get("taught")) is not None and taught.any():
            self._buffer.append({name: x[taught] for name, x in (self._latest | actions).items()})

    def drop(self, episodes: Array) -> None:
        self._buffer.drop(episodes)


class TeachingSchedule(OffPolicySchedule):
    """A row needs no outcome here, so even a single correction is learned from."""

    def _set_up(
        self, spec: BehaviorSpec, settings: TrainerSettings[ReplaySettings], auxiliary: Auxiliary
    ) -> None:
        super()._set_up(spec, settings, auxiliary)
        self.store = TaughtStore(self.buffer)

    def due(self) -> bool:
        return self._owes_updates(self.buffer.written)

    def load(self, saved: dict[str, Any]) -> None:
        super().load(saved)
        # A player's save numbers its rows from the oldest that it holds.
        self._counted = max(0, self._counted - saved.get("replay", {}).get("gone", 0))

    def _draw(self, count: int) -> tuple[Array, Array]:
        buffer, layouts = self.buffer, self.layouts
        starts = self._rng.integers(len(buffer), size=count * layouts.sequences)
        lead = layouts.sequence_rows // 2 if layouts.memory_size else 0
        rows, _ = buffer.windows(starts, lead, layouts.sequence_rows - lead, 0)
        valid = (np.diff(rows, axis=1, prepend=-1) != 0) & (buffer.columns["episode"][rows] >= 0)
        return rows.reshape(count, -1), valid.reshape(count, -1)

    def _minibatches(self, rows: Array, valid: Array) -> Arrays:
        batch = gather(self.buffer.columns, self.layouts.stored, rows)
        return batch | {"valid": valid.astype(np.float32)}
