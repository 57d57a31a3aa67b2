"""Writes the messages of unity.proto without protobuf, so that a shipped game can record itself."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from playsmith.spec import ActionSpec, Array, BehaviorSpec, ObservationSpec
from playsmith.steps import Actions, Decisions, Terminals

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PLAIN, SPATIAL, VARIABLE = 1, 2, 4  # the kinds of an observation's axes
_BYTES = [bytes([value]) for value in range(256)]
_AXES = {1: [PLAIN], 2: [VARIABLE, PLAIN], 3: [PLAIN, SPATIAL, SPATIAL]}


def varint(number: int) -> bytes:
    if 0 <= number < 0x80:
        return _BYTES[number]
    return _BYTES[number & 0x7F | 0x80] + varint(number % 2**64 >> 7)


def int_field(field: int, number: int) -> bytes:
    return _BYTES[field << 3] + varint(number) if number else b""


def float_field(field: int, number: float) -> bytes:
    return struct.pack("<Bf", field << 3 | 5, number) if number else b""


def bytes_field(field: int, data: bytes) -> bytes:
    return _prefix(field, len(data)) + data


def packed_field(field: int, numbers: Iterable[int]) -> bytes:
    return bytes_field(field, data) if (data := b"".join(map(varint, numbers))) else b""


def encode_brain(key: str, actions: ActionSpec) -> bytes:
    shape = int_field(1, actions.continuous) + int_field(2, len(actions.branches))
    shape += packed_field(3, actions.branches)
    return bytes_field(7, key.encode()) + int_field(8, 1) + bytes_field(9, shape)


def answer_table(actions: Actions, old_form: bool = False, *, listed: bool = False) -> Array:
    """A serialised `Answer` in each row. All have one length, so they are written at once."""
    continuous, discrete = actions
    if old_form:
        fields = {1: np.hstack([continuous, discrete]).astype("<f4").view(np.uint8)}
    else:
        fields = {6: np.ascontiguousarray(continuous, "<f4").view(np.uint8), 7: _varints(discrete)}
    row, starts = _blank_answer(tuple((n, x.shape[1]) for n, x in fields.items()), listed)
    table = np.frombuffer(bytearray(row * len(continuous)), np.uint8).reshape(-1, len(row))
    for start, values in zip(starts, fields.values(), strict=True):
        table[:, start : start + values.shape[1]] = values
    return table


def encode_answers(actions: Actions, old_form: bool) -> bytes:
    return answer_table(actions, old_form, listed=True).tobytes()


class RecordWriter:
    """Serialises records as package 3.0.0 does: images declared chw, and their floats sent hwc."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._sensors = [(sensor, _describe(sensor)) for sensor in spec.observations]

    def records(self, batch: Decisions | Terminals) -> list[bytes]:
        """A serialised `Record` for each row."""
        if not len(batch.agent):
            return []
        if isinstance(batch, Terminals):
            flags = [ending(cut) for cut in batch.truncated.tolist()]
        elif batch.mask.all():
            flags = [b""] * len(batch.agent)
        else:
            flags = [bytes_field(11, row.tobytes()) for row in ~batch.mask]
        seen = [
            _observations(*sensor, values)
            for sensor, values in zip(self._sensors, batch.observations, strict=True)
        ]
        columns = batch.reward, batch.agent, batch.group, batch.group_reward
        return [
            b"".join((float_field(7, reward), int_field(10, agent), *rest))
            + (int_field(14, group) + float_field(15, shared))
            for reward, agent, group, shared, *rest in zip(
                *(column.tolist() for column in columns), flags, *seen, strict=True
            )
        ]


def ending(truncated: bool) -> bytes:
    """The fields that make a record a terminal. They may follow its others."""
    return int_field(8, 1) + int_field(9, truncated)


def _describe(sensor: ObservationSpec) -> bytes:
    about = packed_field(1, sensor.shape) + int_field(2, sensor.pixels)
    about += packed_field(6, _AXES[sensor.rank])
    mapping = packed_field(5, _channel_mapping(sensor.shape[0])) if sensor.pixels else b""
    return about + mapping + int_field(7, sensor.goal) + bytes_field(8, sensor.name.encode())


def _observations(sensor: ObservationSpec, about: bytes, values: Array) -> Iterator[bytes]:
    if sensor.pixels:
        mapping = _channel_mapping(sensor.shape[0])
        for image in values:
            triples = (image[mapping[at : at + 3]] for at in range(0, len(mapping), 3))
            yield bytes_field(13, about + bytes_field(3, b"".join(map(_png, triples))))
        return
    rows = (values.transpose(0, 2, 3, 1) if sensor.rank == 3 else values).astype("<f4")
    data, size = rows.tobytes(), rows[0].nbytes
    head = _float_head(about, size)
    for row in range(len(rows)):
        yield head + data[row * size : (row + 1) * size]


@cache
def _float_head(about: bytes, size: int) -> bytes:
    blank = bytes_field(13, about + bytes_field(4, bytes_field(1, bytes(size))))
    return blank[: len(blank) - size]


def _channel_mapping(channels: int) -> list[int]:
    return [0, 0, 0] if channels == 1 else [*range(channels), *[-1] * (-channels % 3)]


def _png(planes: Array) -> bytes:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    _, height, width = planes.shape
    lines = np.zeros((height, 1 + 3 * width), np.uint8)  # each begins with its filter: none
    for channel, plane in enumerate(planes):
        lines[:, 1 + channel :: 3] = plane
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    body = b"IDAT" + zlib.compress(lines.tobytes(), 1)
    return PNG_SIGNATURE + chunk(header) + chunk(body) + chunk(b"IEND")


@cache
def _blank_answer(widths: tuple[tuple[int, int], ...], listed: bool) -> tuple[bytes, list[int]]:
    """An `Answer` of zeros, and where each field's bytes begin. `listed` is for `Answers`."""
    row, starts = b"", []
    for field, width in widths:
        row += bytes_field(field, bytes(width)) if width else b""
        starts.append(len(row) - width)
    head = _prefix(1, len(row)) if listed else b""
    return head + row, [len(head) + start for start in starts]


def _varints(values: Array) -> Array:
    """Encode choices in one byte each if all fit, or else three: parsers accept leading zeros."""
    if not values.size or values.max() < 0x80:
        return values.astype(np.uint8)
    digits = np.stack([values & 0x7F | 0x80, values >> 7 & 0x7F | 0x80, values >> 14], axis=2)
    return digits.astype(np.uint8).reshape(len(values), -1)


def _prefix(field: int, length: int) -> bytes:
    return _BYTES[field << 3 | 2] + varint(length)
