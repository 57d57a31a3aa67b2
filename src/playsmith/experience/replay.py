"""Off-policy experience: a ring of rows, each linked to the next row of its episode."""

import logging
from typing import Any, NamedTuple

import numpy as np

from playsmith.experience.columns import BOOKKEEPING, Column, Layout, allocate
from playsmith.spec import Array, Arrays

_log = logging.getLogger(__name__)
_LINKS: Layout = {"next": Column((), np.int32), "previous": Column((), np.int32)}


class Lookahead(NamedTuple):
    """What followed some rows, for up to n steps or until their episode's newest row."""

    reward: Array  # discounted and summed
    row: Array  # where the sum stopped
    steps: Array  # how far on that is


class ReplayBuffer:
    """Holds the newest `capacity` rows, as copies.

    A link points from an older row to a newer one and the oldest row is always the first to go,
    so whatever can be reached from a row is still there.
    """

    def __init__(self, layout: Layout, capacity: int) -> None:
        self.capacity = capacity
        self.columns = allocate(BOOKKEEPING | _LINKS | layout, capacity)
        self.columns["next"][:] = -1
        self.written = 0
        """Rows ever appended."""
        self.completed = 0
        """Transitions ever completed."""
        self.transitions = 0
        """Transitions held now."""
        self._latest: Array | slice = slice(0)  # the rows that `amend` fills
        self._latest_count = 0
        self._newest = np.zeros(0, np.int64)  # by slot: where its agent's latest row was put
        self._crowded = False
        self._expected: tuple[bytes, bytes] | None = None  # of rows that all follow the latest

    def __len__(self) -> int:
        return min(self.written, self.capacity)

    def append(self, rows: Arrays) -> None:
        """Add rows. Their actions, if they get any, follow through `amend`."""
        if 2 * len(rows["slot"]) > self.capacity:
            rows = self._thin_out(rows)
        columns, slot = self.columns, rows["slot"]
        start, end = self.written % self.capacity, self.written % self.capacity + len(slot)
        at = np.arange(start, end)
        if end > self.capacity:
            at %= self.capacity
        # A slice is several times quicker to write through.
        latest = self._latest
        self._latest = span = at if end > self.capacity else slice(start, end)
        self._latest_count = len(slot)
        self.written += len(slot)
        if self.written > self.capacity:
            self.transitions -= int(np.count_nonzero(columns["next"][span] >= 0))
        self.amend(rows)
        columns["next"][span] = -1

        episodes, steps = rows["episode"].tobytes(), rows["step"]
        expected, self._expected = self._expected, (episodes, (steps + 1).tobytes())
        if (episodes, steps.tobytes()) == expected and "mask_unknown" not in rows:
            # As in most steps, the same agents go on.
            columns["previous"][span], columns["next"][latest] = self._newest[slot], at
            self._newest[slot] = at
            self.transitions += len(at)
            self.completed += len(at)
            return
        try:
            before = self._newest[slot]
        except IndexError:
            self._newest = np.pad(self._newest, (0, slot.max() + 1 - len(self._newest)))
            before = self._newest[slot]
            if 2 * len(self._newest) > self.capacity:  # though they take turns to decide
                self._warn_of_crowd(len(self._newest))
        columns["previous"][span], self._newest[slot] = before, at
        follows = columns["episode"][before] == rows["episode"]
        follows &= columns["step"][before] == rows["step"] - 1
        columns["next"][before[follows]] = at[follows]
        if "mask_unknown" in rows:
            # A target must not count on a forbidden choice. The mask before is the best guess.
            masks, guessed = columns["action_masks"], rows["mask_unknown"] & follows
            masks[at[guessed]] = masks[before[guessed]]
        count = int(np.count_nonzero(follows))
        self.transitions += count
        self.completed += count

    def amend(self, actions: Arrays) -> None:
        """Fill in more columns of the rows that were appended last."""
        for name, values in actions.items():
            if values.size and name in self.columns:
                self.columns[name][self._latest] = values[: self._latest_count]

    def drop(self, episodes: Array) -> None:
        """Forget all that is held of some open episodes."""
        links, episode, self._expected = self.columns["next"], self.columns["episode"], None
        rows = np.unique(self._newest[np.isin(episode[self._newest], episodes)])
        while len(rows):
            episode[rows] = -1
            before, linked = self._step_back(rows)
            rows = before[linked]
            links[rows] = -1
            self.transitions -= len(rows)

    def rows_since(self, written: int) -> Array:
        """The rows appended since `self.written` had that value, less those dropped or gone."""
        rows = np.arange(max(written, self.written - self.capacity), self.written) % self.capacity
        return rows[self.columns["episode"][rows] >= 0]

    def sample(self, rng: np.random.Generator, count: int, stride: int = 1) -> Array:
        """Draw rows uniformly, of those with a known outcome and a step that `stride` divides."""

        def usable(rows: Array) -> Array:
            known = rows[self.columns["next"][rows] >= 0]
            return known if stride == 1 else known[self.columns["step"][known] % stride == 0]

        found = usable(rng.integers(len(self), size=(3 * count + 16) * stride))
        if len(found) >= count:
            return found[:count]
        everything = usable(np.arange(len(self)))
        if not len(everything) and stride > 1:
            return self.sample(rng, count)
        return rng.choice(everything, count)

    def look_ahead(self, rows: Array, steps: int, gamma: float) -> Lookahead:
        reward, taken = np.zeros(rows.shape, np.float32), np.zeros(rows.shape, np.int32)
        for step in range(steps):
            rows, moved = self._step_on(rows)
            reward += gamma**step * np.where(moved, self.columns["reward"][rows], 0)
            taken += moved
        return Lookahead(reward, rows, taken)

    def windows(self, starts: Array, before: int, length: int, after: int) -> tuple[Array, Array]:
        """Rows `[window, time]` around sequences, and which of them are the sequences' transitions.

        A window reaches back as far as it can, up to `before` rows. It is always
        `before + length + after` rows long: an episode's newest row repeats to fill it.
        """
        rows, lead = starts, np.zeros(len(starts), np.int32)
        for _ in range(before):
            earlier, linked = self._step_back(rows)
            rows, lead = np.where(linked, earlier, rows), lead + linked
        window = np.zeros((len(starts), before + length + after), np.int64)
        for time in range(window.shape[1]):
            window[:, time] = rows
            rows, _ = self._step_on(rows)
        offset = np.arange(window.shape[1]) - lead[:, None]
        return window, (offset >= 0) & (offset < length) & (self.columns["next"][window] >= 0)

    def save(self) -> dict[str, Any]:
        return {
            "columns": {name: column[: len(self)] for name, column in self.columns.items()},
            "written": self.written,
            "completed": self.completed,
            "newest": self._newest,
        }

    def load(self, saved: dict[str, Any]) -> None:
        """Take over a saved buffer, whose capacity may differ."""
        size = len(saved["columns"]["next"])
        kept = np.arange(saved["written"] - min(size, self.capacity), saved["written"])
        same = size == min(saved["written"], self.capacity)
        source, target = kept % max(size, 1), kept % self.capacity if same else np.arange(len(kept))
        moved = np.zeros(size + 1, np.int32)  # where each saved row now is; its last entry is -1's
        moved[source], moved[-1] = target, -1
        self.columns["next"][:], self._expected = -1, None
        for name, values in saved["columns"].items():
            if same:
                self.columns[name][:size] = values
            else:
                self.columns[name][target] = (moved[values] if name in _LINKS else values)[source]
        self.written, self.completed = saved["written"] if same else len(kept), saved["completed"]
        self.transitions = int(np.count_nonzero(self.columns["next"] >= 0))
        self._newest = moved[saved["newest"]].astype(np.int64)

    def _step_on(self, rows: Array) -> tuple[Array, Array]:
        later = self.columns["next"][rows]
        moved = later >= 0
        return np.where(moved, later, rows), moved

    def _step_back(self, rows: Array) -> tuple[Array, Array]:
        earlier = self.columns["previous"][rows]
        return earlier, self.columns["next"][earlier] == rows

    def _thin_out(self, rows: Arrays) -> Arrays:
        """Keep few enough agents that a row lasts until the next one of its episode arrives."""
        self._warn_of_crowd(len(rows["slot"]))
        return {name: values[: self.capacity // 2] for name, values in rows.items()}

    def _warn_of_crowd(self, agents: int) -> None:
        if not self._crowded:
            self._crowded = True
            _log.warning(
                f"{agents} agents play at once, and a buffer_size of {self.capacity} holds under "
                "two steps of them all, so at best some are learned from. Raise it."
            )
