"""Turns what a game reports one agent at a time into column batches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec, ObservationSpec
from playsmith.steps.batches import Decisions, Steps, Terminals


class Membership(NamedTuple):
    """An agent's team and group, and the group's reward."""

    team: int = 0
    group: int = 0
    group_reward: float = 0.0


ALONE = Membership()
_LATER_DTYPES = (
    np.float32,
    bool,
    np.int64,
    np.int64,
    np.float32,
    bool,
)  # of terminals, from `reward`


class StepsBuilder:
    """Collects one behavior's rows. It copies them, so a game may reuse its arrays."""

    def __init__(self, behavior: str, spec: BehaviorSpec) -> None:
        self.behavior = behavior
        self.spec = spec
        self._decisions: list[tuple[Any, ...]] = []
        self._terminals: list[tuple[Any, ...]] = []
        self._all_allowed = np.ones(spec.actions.choices, bool)
        self._empty = Steps.empty(spec)
        self._roster: Any = None  # the agents and memberships of the latest decisions

    def decision(
        self,
        agent: int,
        observations: Sequence[Any],
        reward: Any,
        mask: Any,
        membership: Membership = ALONE,
    ) -> None:
        """Add an agent that wants an action. A mask of None allows everything."""
        allowed = None if mask is None else self._read_mask(agent, mask)
        self._decisions.append((*self._row(agent, observations, reward), allowed, membership))

    def terminal(
        self,
        agent: int,
        observations: Sequence[Any],
        reward: Any,
        cut: bool,
        membership: Membership = ALONE,
        ask_mask: Callable[[], Any] | None = None,
    ) -> None:
        """Add an agent whose episode has ended. If it was `cut` short, its mask is asked for."""
        mask = ~self._all_allowed
        if cut and ask_mask and mask.size:
            with suppress(Exception):  # a game need not have a mask once its episode is over
                mask = self._read_mask(agent, ask_mask())
        self._terminals.append((*self._row(agent, observations, reward), cut, *membership, mask))

    def __bool__(self) -> bool:
        return bool(self._decisions or self._terminals)

    def build(self) -> Steps:
        """Hand over the rows added since the last call."""
        decisions, terminals = self._empty
        if self._decisions:
            decisions = self._stack_decisions()
        if self._terminals:
            agents, observed, *others = zip(*self._terminals, strict=True)
            later = map(np.array, others, _LATER_DTYPES)
            terminals = Terminals(np.array(agents, np.int64), _sensors(observed), *later)
        self._decisions, self._terminals = [], []
        return Steps(decisions, terminals)

    def _stack_decisions(self) -> Decisions:
        """In most games the same agents decide each time, so their columns are used again."""
        agents, observed, rewards, masks, members = zip(*self._decisions, strict=True)
        if (agents, members) != self._roster:
            self._roster = agents, members
            columns = zip(*members, strict=True)
            team, group, shared = map(np.array, columns, (np.int64, np.int64, np.float32))
            self._same = np.array(agents, np.int64), team, group, shared
            for column in self._same:
                column.flags.writeable = False
            self._unmasked = np.ones((len(agents), len(self._all_allowed)), bool)
        (agent, *membership), mask = self._same, self._unmasked.copy()
        if set(map(type, masks)) != {NoneType}:
            mask = np.array([self._all_allowed if each is None else each for each in masks])
        return Decisions(
            agent, _sensors(observed), np.array(rewards, np.float32), mask, *membership
        )

    def _row(self, agent: int, observations: Sequence[Any], reward: Any) -> tuple[Any, ...]:
        if len(observations) == 1 == len(sensors := self.spec.observations):  # the usual, quickly
            copies = [read_observation(observations[0], sensors[0], self.behavior, agent)]
        else:
            pairs = zip(observations, self.spec.observations, strict=True)
            copies = [read_observation(*pair, self.behavior, agent) for pair in pairs]
        return agent, copies, reward if type(reward) is float else self._read_reward(agent, reward)

    def _read_reward(self, agent: int, reward: Any) -> float:
        try:
            return float(np.asarray(reward).item())
        except (TypeError, ValueError):
            raise PlaysmithError(
                f"Agent {agent} of behavior {self.behavior!r} got the reward {reward!r}. "
                "Make the reward a single number."
            ) from None

    def _read_mask(self, agent: int, mask: Any) -> Array:
        branches = self.spec.actions.branches
        if (flags := read_mask(mask, branches)) is not None:
            return flags
        raise PlaysmithError(
            f"Agent {agent} of behavior {self.behavior!r} gave an action mask that does not fit "
            f"its branches {list(branches)}. Give {sum(branches)} flags in a row, or one list of "
            "flags for each branch, true where a choice is allowed."
        )


def _sensors(observed: Sequence[list[Array]]) -> tuple[Array, ...]:
    """An array for each sensor, from a list for each row."""
    return tuple(map(np.array, zip(*observed, strict=True)))


def read_mask(mask: Any, branches: tuple[int, ...]) -> Array | None:
    """A mask as one row of flags, or None if it does not fit the branches.

    It may hold the branches side by side, or one entry (flags, or None) for each.
    """
    try:
        if len(mask) == len(branches) and all(p is None or np.ndim(p) == 1 for p in mask):
            parts = [
                np.ones(size, bool) if part is None else np.asarray(part, bool)
                for part, size in zip(mask, branches, strict=True)
            ]
            if tuple(map(len, parts)) == branches:
                return np.concatenate(parts) if parts else np.ones(0, bool)
        elif len(flat := np.array(mask, bool).ravel()) == sum(branches):
            return flat
    except (TypeError, ValueError):
        pass
    return None


def read_observation(value: Any, sensor: ObservationSpec, behavior: str, agent: int) -> Array:
    """A copy of what one sensor reported, which must have the declared shape."""
    try:
        array = np.array(value, None if sensor.pixels else np.float32, ndmin=1)
    except (TypeError, ValueError):
        found = "something that is not an array of numbers"
    else:
        if sensor.pixels and array.dtype != np.uint8:
            raise PlaysmithError(
                f"Agent {agent} of behavior {behavior!r} reported {array.dtype} values for the "
                f"image {sensor.name!r}. Give it as uint8 bytes, from 0 to 255."
            )
        if array.shape == sensor.shape and value is not None:
            return array
        found = "nothing" if value is None else f"the shape {list(array.shape)}"
    raise PlaysmithError(
        f"Agent {agent} of behavior {behavior!r} reported {found} for sensor {sensor.name!r}, "
        f"which was declared with the shape {list(sensor.shape)}. An observation must always "
        "have its declared shape: pad it with zeros, or correct the declaration."
    )
