"""Reads the records of a `.demo` file, in any of its variants, as they are stored."""

import logging
from collections.abc import Iterator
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


class Recording(NamedTuple):
    path: Path
    behavior: str
    spec: BehaviorSpec
    columns: Arrays  # a row for each record
    late: bool  # whether a record holds the action of the one before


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

    oldest = bool(parse(OldestDemoRecord, chunk[0]).values)
    reader, parts = None, []
    while chunk:
        pairs = [_from_oldest(each) if oldest else parse(DemoRecord, each) for each in chunk]
        reader = reader or RecordReader(pairs[0].record, declared, (), order)
        parts.append(_columns(pairs, reader))
        chunk = list(islice(records, _CHUNK))
    assert reader
    columns = {name: _join([part.pop(name) for part in parts]) for name in list(parts[0])}
    if (found := len(columns["done"])) < header.records:
        _log.warning(
            f"{path} is cut off: {header.records - found:,} of its {header.records:,} records are "
            "missing. The whole ones are used."
        )
    elif not counted:
        _log.warning(
            f"{path} was not closed, perhaps in a crash. Its {found:,} whole records are used."
        )
    spec = BehaviorSpec(reader.spec.observations, _true_actions(declared, columns))
    converted = bool(brain.oldest_vector_size or brain.oldest_stack) and not oldest
    return Recording(path, split_key(brain.key)[0] or path.stem, spec, columns, not converted)


def _delimited(data: memoryview) -> Iterator[memoryview]:
    """Each whole message."""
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
    old, pair = parse(OldestDemoRecord, message), DemoRecord()
    record, pair.answer.old_values = pair.record, old.values
    record.reward, record.done, record.truncated = old.reward, old.done, old.truncated
    record.forbidden = old.forbidden
    for png in [*old.pngs, *(image.png for image in old.images)]:
        if not 0 < max(size := png_size(png), default=0) < 2**31:
            raise MalformedError("an image is not a PNG")
        record.observations.add(shape=[3, *size], axis_kinds=[1, 2, 2], compression=1, pngs=png)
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
    if not (np.abs(discrete) < _MOST_CHOICES).all():
        raise MalformedError("an action is not one of its branch's choices")
    return {
        **dict(zip(reader.spec.observation_keys, reader.observations(records), strict=True)),
        "action_masks": reader.masks(records),
        "reward": np.array([record.reward for record in records], np.float32),
        "done": np.array([record.done for record in records]),
        "truncated": np.array([record.truncated for record in records]),
        "continuous": continuous.astype(np.float32),
        "discrete": discrete.astype(np.int32),
    }


def _floats(data: bytes) -> Array:
    if len(data) % 4:
        raise MalformedError("an action is cut off")
    return np.frombuffer(data, "<f4")


def _rows(actions: list[Any]) -> Array:
    """A record from before the first decision may hold no action at all."""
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
    """Actions of actuator components are in the records, but are not declared."""
    discrete, branches = columns["discrete"], declared.branches
    if discrete.shape[1] != len(branches):
        branches = tuple((discrete.max(axis=0) + 1).tolist())
        if not 0 <= sum(branches) <= _MOST_CHOICES:
            raise MalformedError("an action is not one of its branch's choices")
        columns["action_masks"] = np.ones((len(discrete), sum(branches)), bool)
    if ((discrete < 0) | (discrete >= np.array(branches))).any():
        raise MalformedError("an action is not one of its branch's choices")
    return ActionSpec(columns["continuous"].shape[1], branches)
