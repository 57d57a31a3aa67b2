"""The ML-Agents protocol with one Unity process: messages in, bytes out, and no sockets."""

import re
from collections import defaultdict
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.settings.game import EnvSettings
from playsmith.spec import ActionSpec, Array, BehaviorSpec
from playsmith.steps import Actions, Decisions, Steps, Terminals
from playsmith.steps.batches import Rows, concatenate, take
from playsmith.wire.messages import GO_ON, RESET, Envelope, MalformedError
from playsmith.wire.records import RecordReader, read_actions, split_key
from playsmith.wire.sensors import float_order
from playsmith.wire.writing import encode_answers

PROTOCOL_VERSION = "1.5.0"
_MOST_REPLY_BYTES = 4 * 2**20  # Unity's own limit
_ID, _REWARD, _DONE, _GROUP = map(attrgetter, ("id", "reward", "done", "group"))


class _Waiting(NamedTuple):
    """Agents that await actions. Unity matches by position, so each that asked must get one."""

    key: str
    behavior: str
    rows: slice | Array  # of the behavior's decisions; -1 for a decision that was overtaken


class UnityProtocol:
    """Reads a game's reports as steps, and writes the replies, from its `hello` on."""

    def __init__(self, hello: Any, settings: EnvSettings) -> None:
        version = _numbers(hello.protocol_version)
        if version[:1] != (1,):
            raise PlaysmithError(
                f"The game speaks version {hello.protocol_version or 'unknown'} of the ML-Agents "
                "protocol, and Playsmith speaks 1.0 to 1.5. Build it with com.unity.ml-agents 1.0 "
                "to 4.x."
            )
        self.specs: dict[str, BehaviorSpec] = {}
        self._settings = settings
        self._old_form = version < (1, 3)
        self._package = _numbers(hello.package_version)
        self.image_order = float_order(self._package, settings.image_order)
        self._announced: dict[str, ActionSpec] = {}
        self._keys: dict[str, tuple[str, int]] = {}  # the behavior and team of each key
        self._readers: dict[str, RecordReader] = {}
        self._empty: dict[str, Steps] = {}
        self._waiting: list[_Waiting] = []

    def handshake(self, seed: int) -> bytes:
        envelope = Envelope(header={"status": GO_ON})
        hello = envelope.to_game.hello
        hello.seed, hello.areas = seed % 2**31, self._settings.num_areas
        hello.protocol_version, hello.package_version = PROTOCOL_VERSION, "playsmith"
        for name in hello.capabilities.DESCRIPTOR.fields_by_name:
            setattr(hello.capabilities, name, name != "analytics")  # Playsmith sends none
        encoded: bytes = envelope.SerializeToString()
        return encoded

    def answer(self, actions: dict[str, Actions] | None, side_channels: bytes) -> bytes:
        """The reply to the latest report. With no `actions`, it resets the game."""
        envelope = Envelope()
        envelope.header.status = GO_ON
        orders = envelope.to_game.orders
        orders.SetInParent()  # even when empty, or Unity gives later actions to the wrong agents
        orders.side_channels = side_channels
        if actions is None:
            orders.command = RESET
        else:
            for key, behavior, rows in self._waiting:
                batch = actions[behavior]
                if not isinstance(rows, slice):
                    batch = Actions(*(np.pad(part, ((0, 1), (0, 0))) for part in batch))
                chosen = Actions(batch.continuous[rows], batch.discrete[rows])
                orders.behaviors.add(key=key, value=encode_answers(chosen, self._old_form))
        encoded: bytes = envelope.SerializeToString()
        if len(encoded) > _MOST_REPLY_BYTES:
            raise PlaysmithError(
                f"One step's actions and side channel messages take {len(encoded):,} bytes, and "
                "Unity accepts 4 MiB. Spread the agents over more --num-envs, or send less."
            )
        return encoded

    def read(self, message: Any) -> dict[str, Steps]:
        """The steps in a report, by behavior."""
        for brain in message.hello.brains:
            self._announced[brain.key] = read_actions(brain)
        lists: dict[str, list[Any]] = defaultdict(list)
        for entry in message.report.behaviors:
            key, listed = entry.key, entry.value
            if records := listed.records[:]:
                if key not in self._keys:
                    self._add_behavior(key, records[0])
                lists[self._keys[key][0]].append((key, listed, records))
        self._waiting = []
        return {behavior: self._steps(behavior, each) for behavior, each in lists.items()}

    def _add_behavior(self, key: str, first: Any) -> None:
        if key not in self._announced:
            raise MalformedError(f"it has agents of behavior {key!r}, which was never announced")
        behavior, team = split_key(key)
        reader = RecordReader(
            first, self._announced[key], self._package, self._settings.image_order
        )
        reader.spec.require_usable(behavior)
        if not self.specs.setdefault(behavior, reader.spec).fits(reader.spec):
            raise PlaysmithError(
                f"The teams of behavior {behavior!r} share one policy, so they must match.\n"
                f"  The first has {self.specs[behavior]}\n  Team {team} has {reader.spec}\n"
                "Make them the same, or give one another Behavior Name."
            )
        self._readers.setdefault(behavior, reader)
        self._empty[behavior] = Steps.empty(self.specs[behavior])
        self._keys[key] = behavior, team

    def _steps(self, behavior: str, lists: list[Any]) -> Steps:
        """One behavior's steps, from the list of records of each of its teams."""
        reader, start = self._readers[behavior], 0
        deciding: list[Decisions] = []
        ending: list[Terminals] = []
        for key, listed, records in lists:
            split = _split_records(records) if any(map(_DONE, records)) else None
            batch = _columns(reader, listed, records, self._keys[key][1])
            rows: slice | Array = slice(start, start + len(split.asked if split else records))
            if split:
                ending.append(_terminals(batch, records, split.ended))
                batch = take(batch, np.array(split.asked, np.int64))
                if -1 in split.places:
                    rows = np.array([-1 if at < 0 else start + at for at in split.places])
            if not split or split.places:
                self._waiting.append(_Waiting(key, behavior, rows))
            deciding.append(batch)
            start += len(batch.agent)
        return Steps(_joined(deciding), _joined(ending) if ending else self._empty[behavior][1])


def _columns(reader: RecordReader, listed: Any, records: list[Any], team: int) -> Decisions:
    """All the records, as if each asked for a decision."""
    count, groups = len(records), list(map(_GROUP, records))
    group, shared = np.zeros(count, np.int64), np.zeros(count, np.float32)
    if any(groups):
        group[:], shared[:] = groups, [record.group_reward for record in records]
    return Decisions(
        np.fromiter(map(_ID, records), np.int64, count),
        reader.listed_observations(listed, records),
        np.fromiter(map(_REWARD, records), np.float32, count),
        reader.masks(records),
        np.array([team]).repeat(count),
        group,
        shared,
    )


def _terminals(everyone: Decisions, records: list[Any], rows: list[int]) -> Terminals:
    agent, seen, reward, stale, team, group, shared = take(everyone, np.array(rows))
    truncated = np.array([records[row].truncated for row in rows])
    return Terminals(agent, seen, reward, truncated, team, group, shared, np.zeros_like(stale))


def _joined(teams: list[Rows]) -> Rows:
    batch = concatenate(teams) if teams[1:] else teams[0]
    if len(set(batch.agent.tolist())) < len(batch.agent):
        raise MalformedError("one agent is listed twice")
    return batch


class _Split(NamedTuple):
    asked: list[int]  # the records that are decisions
    ended: list[int]
    places: list[int]  # of each request among the decisions, or -1


def _split_records(records: list[Any]) -> _Split:
    """Tell the decisions from the terminals.

    A game may end an episode just after its agent has asked. That request is then no decision,
    and its reward passes to the terminal.
    """
    requests: list[int] = []
    latest: dict[int, int] = {}
    ended: dict[int, int] = {}
    for row, record in enumerate(records):
        if not record.done:
            latest[record.id] = len(requests)
            requests.append(row)
            continue
        if (overtaken := latest.pop(record.id, None)) is not None:
            record.reward += records[requests[overtaken]].reward
            record.group_reward += records[requests[overtaken]].group_reward
            requests[overtaken] = -1
        ended.setdefault(record.id, row)
    asked = [row for row in requests if row >= 0]
    numbers = iter(range(len(asked)))
    return _Split(asked, list(ended.values()), [-1 if x < 0 else next(numbers) for x in requests])


def _numbers(version: str) -> tuple[int, ...]:
    """(3, 0, 0) for 3.0.0-exp.1."""
    match = re.match(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})", version, re.ASCII)
    return tuple(map(int, match.groups())) if match else ()
