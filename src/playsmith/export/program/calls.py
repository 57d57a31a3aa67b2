"""An operation as kernel calls: which loops the kernel does itself, and how much in one run."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playsmith.export.program.kernels import ELEMENTWISE
from playsmith.export.program.operations import Operation
from playsmith.export.program.views import Buffer, Shape, View

LONGEST_RUN = 16_000
"""The most that one run of a kernel should cost, in nanoseconds with AVX2: half a slice."""
_LANES = 8
_OVERHEAD = 30
# The axes in the order of cutting, each with the least worth leaving and a multiple to keep.
_MATMUL_CUTS = (0, 96, 4), (2, 128, 32), (1, 16, 16)
_CUTS = (0, 8, 8), (1, 32, 32)


class Axis(NamedTuple):
    size: int
    strides: Shape  # the output's, and then each input's


class Call(NamedTuple):
    """A kernel that runs over the `inner` axes, once for each position along the `outer` ones."""

    kernel: str
    operands: tuple[tuple[Buffer, int], ...]  # where the output starts, and then each input
    outer: tuple[Axis, ...]
    inner: tuple[Axis, ...]

    @property
    def cost(self) -> int:
        """Roughly how many nanoseconds one run takes with AVX2."""
        return _OVERHEAD + math.ceil(_work(self.kernel, self.inner))


def calls_of(operation: Operation) -> list[Call]:
    calls = list(_cut(_arrange(operation)))
    out, (start, *terms) = operation.out, operation.inputs
    if operation.kernel in ELEMENTWISE or all(
        axis.strides[0] for call in calls for axis in call.outer
    ):
        return calls
    # The reduction takes several runs, so each must go on from what the last one left.
    shape = tuple(size if step else 1 for size, step in zip(out.shape, out.strides, strict=True))
    first = Operation("copy", out.broadcast(shape), (start.broadcast(shape),))
    return [*calls_of(first), *_cut(_arrange(Operation(operation.kernel, out, (out, *terms))))]


def _arrange(operation: Operation) -> Call:
    kernel, views = operation.kernel, [operation.out, *operation.inputs]
    if kernel == "matmul":
        *batch, rows, columns, terms = _axes(views)
        if min(rows.size, columns.size) > 1 or _has_vectors(rows, 2) or _has_vectors(columns, 3):
            if _is_quicker_transposed(rows, columns):
                views = [*views[:2], views[3], views[2]]
                *batch, columns, rows, terms = _axes(views)
            return Call(kernel, _starts(views), tuple(_merged(batch)), (rows, columns, terms))
        kernel = "dot"
    if kernel == "dot" and _sides_in_order(views[3]) > _sides_in_order(views[2]):
        views = [*views[:2], views[3], views[2]]

    axes, single = _axes(views), Axis(1, (0,) * len(views))
    kept = _merged([axis for axis in axes if axis.strides[0]])
    if kernel in ELEMENTWISE:
        outer, last = kept, kept.pop() if kept else single
        before = _take_longest(kept, single)
    else:
        reduced = _merged([axis for axis in axes if not axis.strides[0]])
        before, last = _take_longest(kept, single), _take_longest(reduced, single)
        outer = kept + reduced
    return Call(kernel, _starts(views), tuple(outer), (before, last))


def _axes(views: Sequence[View]) -> list[Axis]:
    strides = zip(*(view.strides for view in views), strict=True)
    return [Axis(*axis) for axis in zip(views[0].shape, strides, strict=True)]


def _starts(views: Sequence[View]) -> tuple[tuple[Buffer, int], ...]:
    return tuple((view.buffer, view.offset) for view in views)


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """Without axes of size 1, and with neighbours joined where every operand runs straight on."""
    merged: list[Axis] = []
    for size, strides in axes:
        if merged and merged[-1].strides == tuple(size * stride for stride in strides):
            merged[-1] = Axis(merged[-1].size * size, strides)
        elif size > 1:
            merged.append(Axis(size, strides))
    return merged


def _take_longest(axes: list[Axis], default: Axis) -> Axis:
    """Removes the last axis, unless it is short and another is longer."""
    if not axes:
        return default
    return axes.pop(max(range(len(axes)), key=lambda i: (min(axes[i].size, _LANES), i)))


def _sides_in_order(view: View) -> int:
    """How many of its elements lie side by side."""
    return max(
        (n for n, step in zip(view.shape, view.strides, strict=True) if step == 1), default=0
    )


def _has_vectors(axis: Axis, operand: int) -> bool:
    return axis.size >= _LANES and axis.strides[operand] == 1


def _is_quicker_transposed(rows: Axis, columns: Axis) -> bool:
    """The kernel's vectors run along the columns, so too few columns leave them mostly empty."""
    return columns.size < _LANES and rows.size > columns.size and _has_vectors(rows, 2)


def _work(kernel: str, inner: Sequence[Axis]) -> float:
    """Nanoseconds, fitted to a desktop processor. Floats that must be gathered cost extra."""
    if kernel == "matmul":
        rows, columns, terms = inner
        width = -(-columns.size // _LANES) * _LANES
        products = max(rows.size, 4) * max(width, 12) * terms.size
        packing = 0 if columns.strides[3] == 1 else 0.15 if terms.strides[3] == 1 else 0.5
        storing = 0.1 if columns.strides[0] == 1 else 0.6
        return 0.023 * products + (packing * terms.size + storing * rows.size) * width
    first, last = inner
    count = first.size * last.size
    if kernel == "largest":
        return 2 * first.size + count
    if kernel == "dot":
        quick = any(_has_vectors(axis, 2) and axis.strides[3] <= 1 for axis in inner)
        return 2 * first.size + count * (0.12 if quick else 1)
    direct = last.strides[0] == 1 and max(last.strides) == 1
    gathered = first.size * (last.size % _LANES if direct else last.size)
    return ELEMENTWISE[kernel].cost * count + 0.3 * gathered * len(last.strides) + 2 * first.size


def _cut(call: Call) -> Iterator[Call]:
    """Calls that together do the same, in runs that are short enough."""
    work = _work(call.kernel, call.inner)
    if work > LONGEST_RUN:
        for index, least, multiple in _MATMUL_CUTS if call.kernel == "matmul" else _CUTS:
            size, strides = call.inner[index]
            if size > 1.5 * least:
                most = max(least, int(size * LONGEST_RUN / work) // multiple * multiple)
                part = next((n for n in range(most, most // 2, -multiple) if size % n == 0), most)
                count, rest = divmod(size, part)
                outer = (*call.outer, Axis(count, tuple(part * stride for stride in strides)))
                yield from _cut(_narrowed(call, index, 0, part)._replace(outer=outer))
                if rest:
                    yield from _cut(_narrowed(call, index, size - rest, rest))
                return
    yield call


def _narrowed(call: Call, index: int, start: int, size: int) -> Call:
    strides = call.inner[index].strides
    operands = tuple(
        (buffer, offset + start * stride)
        for (buffer, offset), stride in zip(call.operands, strides, strict=True)
    )
    inner = (*call.inner[:index], Axis(size, strides), *call.inner[index + 1 :])
    return call._replace(operands=operands, inner=inner)
