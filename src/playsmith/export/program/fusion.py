"""Removes operations that no output needs, and joins those that one kernel can do together."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from playsmith.export.program.operations import Builder, Operation
from playsmith.export.program.views import Buffer, View

Pattern: TypeAlias = "str | int | tuple[Pattern, ...]"
"""A variable's name, a constant, or a kernel's name followed by the patterns of its inputs."""
Bindings: TypeAlias = dict[str, View]

_ADAM_DIRECTION = ("div", ("div", "m", "c"), ("add", ("sqrt", ("div", "v", "d")), "e"))
_GATE = ("sigmoid", "x")
_THROUGH_GATE = ("mul", ("mul", "x", "g"), ("mul", _GATE, ("sub", 1, _GATE)))

PATTERNS: list[tuple[str, str, tuple[Pattern, ...]]] = [
    ("adam", "wrmcvde", ("sub", "w", ("mul", "r", _ADAM_DIRECTION))),
    ("swish_gradient", "gx", ("add", ("mul", "g", _GATE), _THROUGH_GATE)),
    ("second_moment", "agbv", ("add", ("mul", "a", ("mul", "g", "g")), ("mul", "b", "v"))),
    ("first_moment", "agbm", ("add", ("mul", "a", "g"), ("mul", "b", "m"))),
    ("lerp", "xty", ("add", "x", ("mul", "t", ("sub", "y", "x")))),
    ("mul_add", "abc", ("add", ("mul", "a", "b"), "c")),
    ("swish", "x", ("mul", "x", _GATE)),
]
"""Each fused kernel, the variables that are its inputs, and what it does. The first match wins."""

_WORTH_REPEATING = {"adam", "swish", "swish_gradient", "second_moment"}
"""Kernels that pay even if something else needs a part of their pattern too."""


def fuse(builder: Builder, outputs: Iterable[Buffer]) -> list[Operation]:
    wanted = set(outputs)
    operations = _needed(builder.operations, wanted)
    # A product or a sum takes in its neighbours for nothing, so it has the first choice.
    for rewrite in _Graph.with_start, _Graph.with_fused_kernel:
        graph, fused, needed = _Graph(operations), [], set(wanted)
        for operation in reversed(operations):
            if operation.out.buffer in needed:
                fused.append(rewrite(graph, operation))
                needed.update(view.buffer for view in fused[-1].inputs)
        operations = fused[::-1]
    return operations


def _needed(operations: list[Operation], outputs: set[Buffer]) -> list[Operation]:
    needed, kept = set(outputs), []
    for operation in reversed(operations):
        if operation.out.buffer in needed:
            needed.update(view.buffer for view in operation.inputs)
            kept.append(operation)
    return kept[::-1]


class _Graph:
    """Which operation writes each buffer, and how many read it."""

    def __init__(self, operations: list[Operation]) -> None:
        self._writers = {operation.out.buffer: operation for operation in operations}
        self._readers = Counter(
            buffer for each in operations for buffer in {view.buffer for view in each.inputs}
        )

    def with_start(self, operation: Operation) -> Operation:
        """`a @ b + c` as a product that starts from `c`, and likewise for sums."""
        if operation.kernel != "add":
            return operation
        for result, addend in operation.inputs, operation.inputs[::-1]:
            writer = self._writers.get(result.buffer)
            if (
                writer
                and writer.kernel in ("matmul", "dot")
                and writer.inputs[0].is_always(0)
                and self._readers[result.buffer] == 1
                and result.is_whole
                and (start := _laid_out_as(writer.out, addend))
            ):
                out = writer.out._replace(buffer=operation.out.buffer)
                return Operation(writer.kernel, out, (start, *writer.inputs[1:]))
        return operation

    def with_fused_kernel(self, operation: Operation) -> Operation:
        if operation.kernel == "dot" and operation.inputs[2].is_always(1):
            for found in self._match(("mul", "a", "b"), operation.inputs[1], {}, shared=True):
                return operation._replace(inputs=(operation.inputs[0], found["a"], found["b"]))
        for kernel, variables, pattern in PATTERNS:
            for found in self._match_inputs(pattern, operation, {}, kernel in _WORTH_REPEATING):
                return Operation(kernel, operation.out, tuple(found[name] for name in variables))
        return operation

    def _match(
        self, pattern: Pattern, view: View, found: Bindings, shared: bool
    ) -> Iterator[Bindings]:
        """Each way to extend `found` so that `view` is what the pattern describes."""
        if isinstance(pattern, str):
            if found.get(pattern, view) == view:
                yield found | {pattern: view}
        elif isinstance(pattern, int):
            if view.is_always(pattern):
                yield found
        else:
            writer = self._writers.get(view.buffer)
            if writer and writer.out == view and (shared or self._readers[view.buffer] == 1):
                yield from self._match_inputs(pattern, writer, found, shared)

    def _match_inputs(
        self, pattern: tuple[Pattern, ...], operation: Operation, found: Bindings, shared: bool
    ) -> Iterator[Bindings]:
        if operation.kernel != pattern[0]:
            return
        orders = [operation.inputs]
        if operation.kernel in ("add", "mul"):
            orders.append(operation.inputs[::-1])
        for inputs in orders:
            ways = [found]
            for part, view in zip(pattern[1:], inputs, strict=True):
                ways = [more for way in ways for more in self._match(part, view, way, shared)]
            yield from ways


def _laid_out_as(out: View, view: View) -> View | None:
    """`view`, which has as many elements as a reduction gives, over that reduction's loops."""
    kept = tuple(size if stride else 1 for size, stride in zip(out.shape, out.strides, strict=True))
    reshaped = view.reshape(kept)
    return reshaped and reshaped.broadcast(out.shape)
