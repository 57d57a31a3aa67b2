"""On-policy experience: gathered in arrival order, used once in episode order."""

from functools import cached_property
from typing import Any

import numpy as np

from playsmith.experience.columns import BOOKKEEPING, Layout, allocate
from playsmith.spec import Array, Arrays


class Rollout:
    """Rows sorted into trajectories: unbroken stretches of one episode.

    Row `i + 1` holds the outcome of row `i` wherever `has_next[i]`. The last row of a trajectory
    is there only to be that outcome.
    """

    def __init__(self, columns: Arrays) -> None:
        self.columns = columns
        episode, step = columns["episode"], columns["step"]
        self.has_next = np.zeros(len(episode), bool)
        self.has_next[:-1] = (episode[1:] == episode[:-1]) & (step[1:] == step[:-1] + 1)

    def __len__(self) -> int:
        return len(self.has_next)

    @cached_property
    def position(self) -> Array:
        """Each row's distance from the start of its trajectory."""
        index = np.arange(len(self))
        starts = ~np.roll(self.has_next, 1)
        return index - np.maximum.accumulate(np.where(starts, index, 0))


class RolloutStore:
    """Collects copies of rows until an update takes them. It grows if agents outnumber it."""

    def __init__(self, layout: Layout, capacity: int) -> None:
        self._layout = BOOKKEEPING | layout
        self._columns = allocate(self._layout, capacity)
        self._size = 0
        self.transitions = 0

    def append(self, rows: Arrays) -> None:
        """Add rows. Their actions, if they get any, follow through `amend`."""
        start, end = self._size, self._size + len(rows["step"])
        self._reserve(end)
        for name, values in rows.items():
            if values.size and name in self._columns:
                self._columns[name][start:end] = values
        self._size = end
        self.transitions += int(np.count_nonzero(rows["step"]))

    def amend(self, actions: Arrays) -> None:
        """Fill in more columns of the rows that were appended last."""
        for name, values in actions.items():
            if name in self._columns:
                self._columns[name][self._size - len(values) : self._size] = values

    def drop(self, episodes: Array) -> None:
        """Forget all that is held of some episodes."""
        dropped = np.isin(self._columns["episode"][: self._size], episodes)
        lost = np.count_nonzero(self._columns["step"][: self._size][dropped])
        self.transitions = max(0, self.transitions - int(lost))
        self._keep(np.flatnonzero(~dropped))

    def drain(self, open_episodes: Array) -> Rollout:
        """Hand over everything. The newest row of each open episode also stays, for its outcome."""
        order = self._columns["episode"][: self._size].argsort(kind="stable")
        rollout = Rollout({name: column[order] for name, column in self._columns.items()})
        episode = rollout.columns["episode"]
        newest = np.diff(episode, append=-1) != 0
        # Arrival order keeps rows that still wait for `amend` at the end.
        self._keep(np.sort(order[newest & np.isin(episode, open_episodes)]))
        self.transitions = 0
        return rollout

    def save(self) -> dict[str, Any]:
        columns = {name: column[: self._size] for name, column in self._columns.items()}
        return {"columns": columns, "transitions": self.transitions}

    def load(self, saved: dict[str, Any]) -> None:
        self._size = 0
        self.append(saved["columns"])
        self.transitions = saved["transitions"]

    def _keep(self, rows: Array) -> None:
        for column in self._columns.values():
            column[: len(rows)] = column[rows]
        self._size = len(rows)

    def _reserve(self, rows: int) -> None:
        if rows > len(self._columns["step"]):
            larger = allocate(self._layout, rows + rows // 2)
            for name, column in self._columns.items():
                larger[name][: self._size] = column[: self._size]
            self._columns = larger
