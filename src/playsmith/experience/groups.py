"""Finds who was in a group at each moment of a rollout, and what each action earned the group.

A row's `tick` is twice the number of the game's step, plus one if the row is a decision. A row
stands for its agent until that agent's next row, so members may decide at different times.
"""

import numpy as np

from playsmith.experience.rollout import Rollout
from playsmith.spec import Array


class Groups:
    """The members of each group at each moment of one rollout."""

    def __init__(self, rollout: Rollout, open_episodes: Array) -> None:
        self._rollout = rollout
        columns, has_next = rollout.columns, rollout.has_next
        tick = self._tick = columns["tick"] - (columns["tick"].min() & ~1)
        # An agent without a group is a group of one. A terminal belongs to the group that it left.
        name = np.where(columns["group"] != 0, columns["group"], -1 - columns["episode"])
        name = np.where((tick % 2 == 0) & (rollout.position > 0), np.roll(name, 1), name)
        span = int(tick.max()) + 2
        self._base = np.unique(name, return_inverse=True)[1] * span
        self._keys, self.moment = np.unique(self._base + tick, return_inverse=True)
        """Of each row: the number of its group's moment. A group's moments are in order."""

        until = np.where(np.isin(columns["episode"], open_episodes), span, tick + 1)
        until = np.where(has_next, np.roll(tick, -1), np.where(columns["terminated"], tick, until))
        lasts = self._keys.searchsorted(self._base + until) - self.moment
        rows = np.repeat(np.arange(len(rollout)), lasts)
        moments = self.moment[rows] + _count_within(lasts)
        sizes = np.bincount(moments, minlength=len(self._keys))
        order = moments.argsort(kind="stable")
        self.members = np.full((len(sizes), max(1, sizes.max())), -1)
        """The rows that stand for each moment's living members; -1 is padding."""
        self.members[moments[order], _count_within(sizes)] = rows[order]

    def earned(self) -> Array:
        """For each action: the group reward, and every member's own, up to the agent's next row."""
        columns = self._rollout.columns
        own = np.where(columns["step"] > 0, columns["own_reward"], 0).astype(np.float64)
        so_far = np.bincount(self.moment, own, len(self._keys)).cumsum()
        end = self._keys.searchsorted(self._base + (np.roll(self._tick, -1) | 1), "right") - 1
        shared = np.roll(columns["reward"] - columns["own_reward"], -1)
        return np.where(self._rollout.has_next, so_far[end] - so_far[self.moment] + shared, 0.0)

    def returns(
        self,
        reward: Array,
        value: Array,
        *,
        gamma: float,
        lambd: float,
        horizon: int,
        episodic: bool,
    ) -> Array:
        """Each action's lambda-return. `value` is that of each row's moment.

        For an `episodic` reward, the last action of a member that dies before its group takes
        the return of a survivor, and so gets credit for all that the group goes on to earn.
        """
        rollout, has_next = self._rollout, self._rollout.has_next
        after = np.roll(np.arange(len(rollout)), -1)
        dies = has_next & rollout.columns["terminated"][after] & episodic
        survivor = self.members[self.moment[after], 0]
        source = np.where(dies & (survivor >= 0), survivor, after)
        discount = np.where(dies & (survivor < 0), 0.0, gamma)
        within_horizon = (rollout.position + 1) % horizon != 0
        follows = has_next[source] * np.where(dies, 1.0, lambd * within_horizon)
        total = reward + discount * (1 - follows) * value[source]
        factor = discount * follows * has_next
        same_step = dies & (survivor >= 0) & has_next[source] & (self._tick[source] <= self._tick)
        total[same_step], factor[same_step] = 0.0, 1.0
        while factor.any():  # each pass doubles the stretch that is summed
            total, factor = total + factor * total[source], factor * factor[source]
            source = source[source]
        return np.where(has_next, total, value)


def _count_within(lengths: Array) -> Array:
    """0, 1, 2, 0, 1 for the lengths 3 and 2."""
    counts: Array = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return counts
