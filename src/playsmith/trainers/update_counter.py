"""Counts how many gradient steps are due for the rows that a replay buffer has received."""

from playsmith.experience.normalizer import Moments, update_normalizer
from playsmith.experience.replay import ReplayBuffer
from playsmith.settings.hyperparameters import ReplaySettings


class UpdateCounter:
    """Counts the updates that are due, and the rows that the normaliser has yet to see."""

    def __init__(self, store: ReplayBuffer, hyper: ReplaySettings) -> None:
        self._store = store
        self._hyper = hyper
        self._owed = 0.0  # updates
        self._counted = 0  # steps, when `_owed` was last raised
        self._normalized = 0  # the store's `written` when the normaliser last took in rows

    def due(self, steps: int) -> bool:
        hyper = self._hyper
        fresh = steps - max(self._counted, hyper.warm_up)
        if fresh >= hyper.update_interval:
            self._counted = steps
            # A host that falls behind is let off the updates for steps that have left the buffer.
            most = max(1.0, max(fresh, hyper.buffer_size) / hyper.steps_per_update)
            self._owed = min(self._owed + fresh / hyper.steps_per_update, most + 1)
        return self._owed >= 1

    def take(self, most: int) -> int:
        count = min(int(self._owed), most)
        self._owed -= count
        return count

    def normalize(self, normalizer: dict[str, Moments]) -> dict[str, Moments]:
        """The normaliser with the rows that have arrived since the last call."""
        if not normalizer:
            return normalizer
        rows, self._normalized = self._store.rows_since(self._normalized), self._store.written
        return update_normalizer(normalizer, self._store.columns, rows)

    def save(self) -> list[float]:
        return [self._owed, self._counted, self._store.written - self._normalized]

    def load(self, saved: list[int]) -> None:
        """Call this after the store has been loaded."""
        self._owed, self._counted, unnormalized = saved
        self._normalized = max(0, self._store.written - unnormalized)
