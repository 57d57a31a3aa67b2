"""Reads the records of a `.demo` file, in any of its variants, as they are stored."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from playsmith.demos import BRAIN_OFFSET
from playsmith.errors import PlaysmithError
from playsmith.settings.game import ImageOrder
from playsmith.spec import ActionSpec, Array, Arrays, BehaviorSpec
from playsmith.wire.messages import (
    Brain,
    DemoHeader,
    DemoRecord,
    MalformedError,
    OldestDemoRecord,
    parse,
)
from playsmith.wire.records import RecordReader, read_actions, split_key
from playsmith.wire.sensors import png_size

_log = logging.getLogger(__name__)
_CHUNK = 512  # records that are held as messages at one time
_MOST_CHOICES = 2**20
NO_CHOICE = -1


class Recording(NamedTuple):
    """The contents of one `.demo` file, or of one that the Godot plugin wrote."""

    path: Path
    behavior: str
    spec: BehaviorSpec
    columns: Arrays  # a row for each record. A choice that its branch lacks is NO_CHOICE
    late: bool  # whether a record holds the action of the one before
    flat_actions: bool = False  # all in `continuous`, since the file does not say which are choices


def read_recording(path: Path, order: ImageOrder = "auto") -> Recording:
    try:
        return _read(path, memoryview(path.read_bytes()), order)
    except OSError as error:
        raise PlaysmithError(f"Cannot read the recording {path}: {error.strerror}.") from None
    except MemoryError:
        raise PlaysmithError(f"{path} does not fit in memory. Use shorter recordings.") from None
    except MalformedError as error:
        raise PlaysmithError(
            f"{path} is not a recording, or is damaged: {error}. Give a .demo file from Unity's "
            "Demonstration Recorder or from `playsmith record`."
        ) from None


def _read(path: Path, data: memoryview, order: ImageOrder) -> Recording:
    if bytes(data[:40]).lstrip(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        raise PlaysmithError(f"{path} is a Git LFS pointer, not the recording. Run `git lfs pull`.")
    head = next(_delimited(data[:BRAIN_OFFSET]), None)
    messages = _delimited(data[BRAIN_OFFSET:])
    about = next(messages, None)
    if head is None or about is None:
        raise MalformedError("it has no header")
    header, brain = parse(DemoHeader, head), parse(Brain, about)
    if header.version not in (0, 1) or header.records < 0:
        raise MalformedError(f"its header has version {header.version}, {header.records} records")
    declared = read_actions(brain)
    if not (declared.continuous or declared.branches or brain.key):
        raise MalformedError("it names no behavior")
    # A recorder that closed cleanly has counted its episodes. After a crash all counts are zero.
    counted = bool(header.records or data[-len(head) :] == head)
    records = islice(messages, header.records if counted else None)
    if not (chunk := list(islice(records, _CHUNK))):
        raise PlaysmithError(
            f"{path} holds no whole steps. Record again, and let the agent play before you stop."
        )

    bare = parse(OldestDemoRecord, chunk[0])
    oldest = bool(bare.values or bare.observations)

    def pair(message: memoryview) -> Any:
        return _from_oldest(message) if oldest else parse(DemoRecord, message)

    reader = RecordReader(pair(chunk[0]).record, declared, (), order)
    columns, damage = _until_damage(chunk, records, lambda c: _columns([*map(pair, c)], reader))
    found = len(columns["done"])
    if damage:
        _log.warning(
            f"{path} cannot be read from record {found:,} on: {damage}. The {found:,} whole "
            "records before that are used."
        )
    elif found < header.records:
        _log.warning(
            f"{path} is cut off: {header.records - found:,} of its {header.records:,} records are "
            "missing. The whole ones are used."
        )
    elif not counted:
        _log.warning(
            f"{path} was not closed, perhaps in a crash. Its {found:,} whole records are used."
        )
    spec = BehaviorSpec(reader.spec.observations, _true_actions(declared, columns))
    mark_impossible_choices(path, spec.actions, columns, "Heuristic")
    converted = bool(brain.oldest_vector_size or brain.oldest_stack) and not oldest
    return Recording(path, split_key(brain.key)[0] or path.stem, spec, columns, not converted)


def _until_damage(
    chunk: list[memoryview], rest: Iterator[memoryview], read: Callable[[list[memoryview]], Arrays]
) -> tuple[Arrays, MalformedError | None]:
    """The columns of the records before the first unreadable one, and what is wrong with that."""

    def damage_in(count: int) -> MalformedError | None:
        try:
            read(chunk[:count])
        except MalformedError as error:
            return error
        return None

    parts, damage = [], None
    while chunk and not damage:
        try:
            parts.append(read(chunk))
        except MalformedError:
            whole = bisect_left(range(1, len(chunk)), True, key=lambda n: bool(damage_in(n)))
            damage = damage_in(whole + 1)
            parts += [read(chunk[:whole])] if whole else []
        chunk = list(islice(rest, _CHUNK))
    if damage and not parts:
        raise damage
    return {name: _join([part.pop(name) for part in parts]) for name in list(parts[0])}, damage


def _delimited(data: memoryview) -> Iterator[memoryview]:
    """Each whole message in a run of length-prefixed ones."""
    at = 0
    while True:
        length = 0
        for index, byte in enumerate(data[at : at + 5]):
            length |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                break
        else:
            return
        at += index + 1 + length
        if not length or at > len(data):
            return
        yield data[at - length : at]


def _from_oldest(message: memoryview) -> Any:
    """Convert a record of the oldest format to a `DemoRecord`."""
    old, pair = parse(OldestDemoRecord, message), DemoRecord()
    record, pair.answer.old_values = pair.record, old.values
    record.reward, record.done, record.truncated = old.reward, old.done, old.truncated
    record.forbidden = old.forbidden

    def add_image(png: bytes, grey: bool) -> None:
        if not 0 < max(size := png_size(png), default=0) < 2**31:
            raise MalformedError("an image is not a PNG")
        shape = [1 if grey else 3, *size]
        record.observations.add(shape=shape, axis_kinds=[1, 2, 2], compression=1, pngs=png)

    for png in old.pngs:
        add_image(png, grey=False)
    for observation in old.observations:
        if observation.pngs:
            add_image(observation.pngs, grey=observation.shape[2:] == [1])
        else:
            record.observations.append(observation)
    if old.vector:
        record.observations.add(shape=[len(old.vector) // 4], floats={"data": old.vector})
    return pair


def _columns(pairs: list[Any], reader: RecordReader) -> Arrays:
    records, answers = [pair.record for pair in pairs], [pair.answer for pair in pairs]
    continuous = _rows([_floats(answer.continuous) for answer in answers])
    discrete = _rows([answer.discrete[:] for answer in answers])
    if not (continuous.size or discrete.size):
        values, actions = _rows([_floats(each.old_values) for each in answers]), reader.spec.actions
        split = actions.continuous if actions.branches else values.shape[1]
        continuous, discrete = values[:, :split], values[:, split:]
    return {
        **dict(zip(reader.spec.observation_keys, reader.observations(records), strict=True)),
        "action_masks": reader.masks(records),
        "reward": np.array([record.reward for record in records], np.float32),
        "done": np.array([record.done for record in records]),
        "truncated": np.array([record.truncated for record in records]),
        "continuous": continuous.astype(np.float32),
        "discrete": discrete,  # as floats, until they are checked
    }


def _floats(data: bytes) -> Array:
    if len(data) % 4:
        raise MalformedError("an action is cut off")
    return np.frombuffer(data, "<f4")


def _rows(actions: list[Any]) -> Array:
    """Actions as a table. A record from before the first decision may hold none at all."""
    width = max(map(len, actions))
    if set(map(len, actions)) - {0, width}:
        raise MalformedError("its actions differ in length")
    with np.errstate(invalid="ignore"):
        return np.array([a if len(a) else np.zeros(width) for a in actions], np.float64)


def _join(parts: list[Array]) -> Array:
    if len({part.shape[1:] for part in parts}) > 1:
        raise MalformedError("its actions differ in length")
    return np.concatenate(parts)


def _true_actions(declared: ActionSpec, columns: Arrays) -> ActionSpec:
    """The actions that the records hold. Those of actuator components are not declared."""
    discrete, branches = columns["discrete"], declared.branches
    if discrete.shape[1] != len(branches):
        largest = discrete.max(axis=0, initial=0, where=discrete < _MOST_CHOICES)
        branches = tuple(int(each) + 1 for each in largest)
        if sum(branches) > _MOST_CHOICES:
            raise MalformedError(f"its actions have more than {_MOST_CHOICES:,} choices")
        columns["action_masks"] = np.ones((len(discrete), sum(branches)), bool)
    return ActionSpec(columns["continuous"].shape[1], branches)


def mark_impossible_choices(path: Path, actions: ActionSpec, columns: Arrays, method: str) -> None:
    """Mark the choices that a branch lacks: a game records whatever the agent's `method` gives."""
    discrete = columns["discrete"]
    possible = (discrete >= 0) & (discrete < np.array(actions.branches))
    columns["discrete"] = np.where(possible, discrete, NO_CHOICE).astype(np.int32)
    if not possible.all():
        record, branch = np.argwhere(~possible)[0]
        _log.warning(
            f"{path}, record {record:,}: branch {branch} has the choices 0 to "
            f"{actions.branches[branch] - 1}, and the agent took {discrete[record, branch]:g}. "
            f"Steps with such a choice ({(~possible).any(axis=1).sum():,} of {len(discrete):,}) "
            f"are left out. Make the agent's {method} stay within its branch sizes."
        )
