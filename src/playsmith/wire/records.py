"""Turns agents' records into column batches."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from playsmith.settings.game import ImageOrder
from playsmith.spec import ActionSpec, Array, BehaviorSpec
from playsmith.wire.messages import MalformedError, MergedRecords
from playsmith.wire.sensors import Sensor

_MOST_ACTIONS = 2**20
_MANY = 24  # records, from which on it pays to read their floats as one table


def split_key(key: str) -> tuple[str, int]:
    """The behavior and the team in a key such as `Ball?team=0`."""
    name, _, query = key.partition("?")
    team = re.search(r"(?:^|&)team=(-?\d{1,10})", query)
    return name, int(team[1]) if team else 0


def read_actions(brain: Any) -> ActionSpec:
    """The actions that a `Brain` message declares, in its current or its old form."""
    continuous, branches = brain.actions.continuous, tuple(brain.actions.branches)
    if not (continuous or branches):
        sizes = tuple(brain.old_action_sizes)
        continuous, branches = (sum(sizes[:1]), ()) if brain.old_is_continuous else (0, sizes)
    if continuous < 0 or min(branches, default=1) < 1 or continuous + sum(branches) > _MOST_ACTIONS:
        raise MalformedError(f"it declares {continuous} continuous actions and branches {branches}")
    return ActionSpec(continuous, branches)


class RecordReader:
    """Reads the records of one behavior, as the first of them describes it."""

    def __init__(
        self, first: Any, actions: ActionSpec, package: tuple[int, ...], order: ImageOrder
    ) -> None:
        self._sensors = [Sensor(o, i, package, order) for i, o in enumerate(first.observations)]
        self.spec = BehaviorSpec(tuple(sensor.spec for sensor in self._sensors), actions)

    def observations(self, records: Sequence[Any]) -> tuple[Array, ...]:
        count = len(self._sensors)
        flat = [observation for record in records for observation in record.observations[:]]
        if len(flat) != count * len(records):
            raise MalformedError(f"an agent does not have the {count} sensors that the first had")
        return tuple(sensor.read(flat[index::count]) for index, sensor in enumerate(self._sensors))

    def listed_observations(self, listed: Any, records: Sequence[Any]) -> tuple[Array, ...]:
        """As `observations`, for all the `records` of the `Records` message `listed`."""
        if len(records) >= _MANY and not any(each.spec.pixels for each in self._sensors):
            count, found = len(self._sensors), []
            flat = MergedRecords.FromString(listed.SerializeToString()).records.observations[:]
            if len(flat) == count * len(records):
                for index, sensor in enumerate(self._sensors):
                    if (values := sensor.read_serialized(flat[index::count])) is not None:
                        found.append(values)
            if len(found) == count:
                return tuple(found)
        return self.observations(records)

    def masks(self, records: Sequence[Any]) -> Array:
        """The action masks, true where allowed. Unity sends none until an agent first masks."""
        width = self.spec.actions.choices
        if not width:
            return np.ones((len(records), 0), bool)
        blank, given = bytes(width), [record.forbidden for record in records]
        flags = b"".join([each if len(each) == width else blank for each in given])
        allowed: Array = np.frombuffer(flags, np.uint8).reshape(len(records), width) == 0
        return allowed
