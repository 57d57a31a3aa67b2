"""Buffers of floats, and the strided views of them that stand for a graph's tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]

ALIGNMENT = 16
"""The floats in a cache line."""


class Block(IntEnum):
    """The blocks of memory that a program can address."""

    SCRATCH = 0
    NEW_STATE = 1
    STATE = 2
    CONSTANTS = 3


class Place(NamedTuple):
    block: Block
    offset: int


@dataclass(eq=False, slots=True)
class Buffer:
    """Floats that lie side by side. It has `data` if they are constant."""

    size: int
    place: Place | None = None
    data: np.ndarray | None = None

    @property
    def location(self) -> Place:
        """Its place, once that has been planned."""
        assert self.place is not None
        return self.place


class View(NamedTuple):
    """A tensor in a buffer. The stride is 0 along an axis that is broadcast, or of size 1."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    @staticmethod
    def of_new_buffer(shape: Shape, place: Place | None = None) -> "View":
        return View(Buffer(math.prod(shape), place), 0, shape, row_major(shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its buffer, in order."""
        return self.strides == row_major(self.shape) and self.size == self.buffer.size

    @property
    def is_constant(self) -> bool:
        return self.buffer.data is not None

    def is_always(self, number: float) -> bool:
        data = self.buffer.data
        return data is not None and not any(self.strides) and data[self.offset] == number

    def array(self) -> np.ndarray:
        """The values of a constant."""
        data = self.buffer.data
        assert data is not None
        strides = [stride * data.itemsize for stride in self.strides]
        return np.ndarray(self.shape, data.dtype, data, self.offset * data.itemsize, strides)

    def broadcast(self, shape: Shape) -> "View":
        if shape == self.shape:
            return self
        strides = (0,) * (len(shape) - len(self.shape)) + self.strides
        return View(self.buffer, self.offset, shape, strides)

    def transpose(self, order: Sequence[int]) -> "View":
        shape = tuple(self.shape[axis] for axis in order)
        return View(self.buffer, self.offset, shape, tuple(self.strides[axis] for axis in order))

    def swap_last_axes(self) -> "View":
        rank = len(self.shape)
        return self.transpose([*range(rank - 2), rank - 1, rank - 2])

    def insert(self, axis: int, size: int) -> "View":
        """With a new axis, along which it is broadcast."""
        shape = (*self.shape[:axis], size, *self.shape[axis:])
        strides = (*self.strides[:axis], 0, *self.strides[axis:])
        return View(self.buffer, self.offset, shape, strides)

    def drop(self, axis: int) -> "View":
        """At the first position along an axis, and without that axis."""
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        return View(self.buffer, self.offset, shape, self.strides[:axis] + self.strides[axis + 1 :])

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> "View":
        stride = self.strides[axis]
        shape = replaced(self.shape, axis, count)
        strides = replaced(self.strides, axis, stride * step if count > 1 else 0)
        return View(self.buffer, self.offset + start * stride, shape, strides)

    def reshape(self, shape: Shape) -> "View | None":
        """The same elements in another shape, or None if no strides can give that."""
        if not self.size:
            return View(self.buffer, self.offset, shape, (0,) * len(shape))
        old = [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] > 1]
        strides = []
        left, stride = 1, 0  # what remains of the run of evenly spaced elements being shared out
        for size in reversed(shape):
            while left % size:
                length, step = old.pop()
                if left == 1:
                    stride = step
                elif step != stride * left:
                    return None
                left *= length
            strides.append(stride if size > 1 else 0)
            left, stride = left // size, stride * size
        return View(self.buffer, self.offset, shape, tuple(reversed(strides)))


def row_major(shape: Shape) -> Shape:
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride if size > 1 else 0)
        stride *= size
    return tuple(reversed(strides))


def replaced(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def aligned(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT
