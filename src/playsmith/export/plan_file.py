"""The bytes of a bundle's `program.bin`: the structs of sdk/c/src/plan.h, and how to pack them."""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import Any, NamedTuple


class Numbered(IntEnum):
    """Numbered from 0, as a C enum is."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> int:
        return count


class Place(Numbered):
    """Where an array lies in the native host's memory."""

    ROW = auto()
    ROW_BYTES = auto()
    LATER = auto()
    LATER_BYTES = auto()
    EXTRA = auto()
    NORMAL_NOISE = auto()
    UNIFORM_NOISE = auto()
    SHARED = auto()
    STATE = auto()
    MOMENTS = auto()
    USUAL = auto()
    COUNTERS = auto()
    SCRATCH = auto()


class Need(Numbered):
    """When a save has an array."""

    REQUIRED = auto()
    OPTIONAL = auto()
    WITH_EXPERIENCE = auto()


class Type(Numbered):
    """In the order in which safetensors writes them."""

    F64 = auto()
    F32 = auto()
    I32 = auto()
    U8 = auto()


EXPERIENCE = "rollout", "replay", "teacher"
ROW_FIXED = "reward", "terminated", "overruled"
EXTRA_FIXED = "valid", "return", "discount", "advantage", "value"
SHARED_FIXED = (
    *("absent", "exploration", "target", "episode_reward", "episode_length", "overlap", "result"),
    *("learning", "player_steps", "copy_from", "copy_to"),
)
COUNTERS = "step", "gradient_steps", "episodes_ended"
REPLAY_COUNTERS = "owed", "counted", "completed", "written", "unnormalized"


class Table(NamedTuple):
    at: int = 0
    entries: int = 0


class Graph(NamedTuple):
    program: Table = Table()
    inputs: Table = Table()
    outputs: Table = Table()
    rows: int = 1
    noise_streams: int = 0


class Header(NamedTuple):
    """`ps_plan`, after its four doubles."""

    texts: Table
    name: int
    save_stem: int
    sensors: Table
    branches: Table
    continuous_size: int
    memory_size: int
    history_size: int

    row_size: int
    row_mask: int
    row_memory: int
    row_continuous: int
    row_discrete: int

    state_size: int
    acting_size: int
    moments_size: int
    shared_size: int
    usual_size: int
    extra_size: int
    snapshots: int
    scratch_size: int
    learning_scratch_size: int

    acts: Table
    evaluate: Graph
    learn: Graph
    episode: Graph
    normalizers: Table
    outlier_limits: Table
    exploration: tuple[float, float, float]
    lines: Table
    metrics: Table
    first_shared: Table

    playing: int
    frozen: int
    win_rate: int
    ease: int
    restores: int
    drift: int
    kept_drift: int

    arrays: Table
    columns: Table
    policy_weights: Table
    upgrades: Table

    experience: int
    buffer_size: int
    sequences: int
    sequence_rows: int
    warm_up: int = 0
    update_interval: int = 0
    lead: int = 0
    length: int = 1
    look_ahead: int = 0
    epochs: int = 0
    horizon: int = 0
    normalize_first: int = 0
    scale_rewards: int = 0
    returns: int = 0


_HEADER_BYTES = 512  # with room to spare


class PlanWriter:
    """Collects a plan's tables. An entry is an int or a float, or tuples of them, 4 bytes each."""

    def __init__(self) -> None:
        self._bytes = bytearray(_HEADER_BYTES)
        self._texts = bytearray(1)

    def text(self, text: str) -> int:
        at = len(self._texts)
        self._texts += text.encode(errors="replace") + b"\0"
        return at

    def table(self, entries: Iterable[Any]) -> Table:
        listed = tuple(entries)
        return Table(self._add(_pack(listed)), len(listed))

    def program(self, words: bytes) -> Table:
        self._bytes += bytes(-len(self._bytes) % 64)
        return Table(self._add(words), len(words) // 4)

    def finish(self, doubles: Iterable[float], header: Header) -> bytes:
        texts = Table(self._add(self._texts + bytes(-len(self._texts) % 4)), len(self._texts))
        start = struct.pack("<4d", *doubles) + _pack(header._replace(texts=texts))
        return start.ljust(_HEADER_BYTES, b"\0") + self._bytes[_HEADER_BYTES:]

    def _add(self, data: bytes | bytearray) -> int:
        self._bytes += data
        return (len(self._bytes) - len(data)) // 4


def _pack(entry: Any) -> bytes:
    return b"".join(
        struct.pack("<f", number)
        if isinstance(number, float)
        else struct.pack("<I", number % 2**32)
        for number in _numbers(entry)
    )


def _numbers(entry: Any) -> Iterator[int | float]:
    if isinstance(entry, tuple):
        for part in entry:
            yield from _numbers(part)
    else:
        yield entry
