"""Where each buffer lies. Memory is used again as soon as what it held has been read."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection

from playsmith.export.program.kernels import ELEMENTWISE
from playsmith.export.program.operations import Operation
from playsmith.export.program.views import Block, Buffer, Place, View, aligned, row_major


def deliver(operations: list[Operation]) -> list[Operation]:
    """Where a result is copied whole to an output or a concatenation, writes it there instead."""
    written = Counter(operation.out.buffer for operation in operations)
    moved: dict[Buffer, tuple[Buffer, int]] = {}

    def move(view: View) -> View:
        if view.buffer not in moved:
            return view
        buffer, offset = moved[view.buffer]
        return View(buffer, offset + view.offset, view.shape, view.strides)

    kept = []
    for kernel, out, inputs in reversed(operations):
        source, target = inputs[0], move(out)
        if (
            kernel == "copy"
            and source.buffer in written
            and source.buffer not in moved
            and source.is_whole
            and out.strides == row_major(out.shape)
        ):
            moved[source.buffer] = target.buffer, target.offset
        else:
            kept.append(Operation(kernel, out, inputs))
    return [
        Operation(each.kernel, move(each.out), tuple(map(move, each.inputs))) for each in kept[::-1]
    ]


def plan_scratch(
    operations: list[Operation], inputs: Collection[Buffer], outputs: Collection[Buffer]
) -> int:
    """Gives a place to each buffer that needs one, and returns the size of the scratch block."""
    last_use = {
        view.buffer: time
        for time, operation in enumerate(operations)
        for view in (operation.out, *operation.inputs)
        if view.buffer.place is None and not view.is_constant
    }
    ending = defaultdict(list)
    for buffer, time in (last_use | dict.fromkeys(outputs, len(operations))).items():
        ending[time].append(buffer)

    arena = _Arena()
    for buffer in inputs:
        arena.allocate(buffer)
    for time, operation in enumerate(operations):
        out, done = operation.out.buffer, ending[time]
        if out.place is None:
            spare = next((each for each in done if _can_overwrite(operation, each)), None)
            if spare:
                out.place = spare.place
                done.remove(spare)
            else:
                arena.allocate(out)
        for buffer in done:
            arena.free(buffer)
    for buffer in outputs:
        if buffer.place is None:  # it has no elements
            arena.allocate(buffer)
    return arena.size


def _can_overwrite(operation: Operation, buffer: Buffer) -> bool:
    """Whether each element of the buffer is read only to work out the one that would replace it."""
    out = operation.out
    if buffer is out.buffer or buffer.size != out.buffer.size:
        return False
    safe = operation.inputs if operation.kernel in ELEMENTWISE else operation.inputs[:1]
    return all(
        position < len(safe) and (view.offset, view.strides) == (out.offset, out.strides)
        for position, view in enumerate(operation.inputs)
        if view.buffer is buffer
    )


class _Arena:
    """Hands out the smallest gap that fits."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # each one's start and end, in order

    def allocate(self, buffer: Buffer) -> None:
        size, gaps = aligned(buffer.size), self._gaps
        fitting = [(end - start, i) for i, (start, end) in enumerate(gaps) if end - start >= size]
        if fitting:
            index = min(fitting)[1]
            start, end = gaps[index]
            gaps[index : index + 1] = [(start + size, end)] if start + size < end else []
        else:
            start = gaps.pop()[0] if gaps and gaps[-1][1] == self.size else self.size
            self.size = start + size
        buffer.place = Place(Block.SCRATCH, start)

    def free(self, buffer: Buffer) -> None:
        start, gaps = buffer.location.offset, self._gaps
        end = start + aligned(buffer.size)
        index = bisect(gaps, (start, end))
        if index < len(gaps) and gaps[index][0] == end:
            end = gaps.pop(index)[1]
        if index and gaps[index - 1][1] == start:
            index -= 1
            start = gaps.pop(index)[0]
        gaps.insert(index, (start, end))
