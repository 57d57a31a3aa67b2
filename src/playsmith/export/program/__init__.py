"""Compiles an ONNX graph to a program for the native runtime. See docs/program-format.md."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import onnx

from playsmith.export.program.calls import calls_of
from playsmith.export.program.encoding import encode
from playsmith.export.program.fusion import fuse
from playsmith.export.program.memory import deliver, plan_scratch
from playsmith.export.program.operations import Builder
from playsmith.export.program.operators import read_graph
from playsmith.export.program.views import Block, Buffer, Place, View

__all__ = ["Program", "compile_graph"]

_NONE: Mapping[str, int] = MappingProxyType({})


class Program(NamedTuple):
    """A compiled graph. Offsets and counts are in floats, and arrays are row-major."""

    words: bytes  # the constants and the calls, to be placed at a multiple of 64 bytes
    scratch: int  # the size of the scratch block
    inputs: dict[str, tuple[int, int]]  # the offset and count of each one in the scratch block
    outputs: dict[str, tuple[int, int]]
    unchanged: frozenset[str]  # outputs that are the state as it stands, and are not written


def compile_graph(
    model: onnx.ModelProto,
    *,
    rows: int | None = None,
    state: Mapping[str, int] = _NONE,
    new_state: Mapping[str, int] = _NONE,
) -> Program:
    """`rows` fixes the graph's symbolic batch size.

    `state` gives the offsets of the inputs that lie in the state block, and `new_state` those of
    the outputs that go to the new-state block. The rest are in the scratch block.
    """
    builder = Builder()
    inputs = {}
    for each in model.graph.input:
        shape = _shape(each, rows)
        place = Place(Block.STATE, state[each.name]) if each.name in state else None
        inputs[each.name] = View.of_new_buffer(shape, place)
    with np.errstate(all="ignore"):  # constants are folded as the kernels would work them out
        results = read_graph(builder, model.graph, inputs)

    unchanged = frozenset(
        name
        for name, view in results.items()
        if name in new_state
        and view.is_whole
        and view.buffer.place == Place(Block.STATE, new_state[name])
    )
    outputs = {
        name: builder.copy(
            view, Place(Block.NEW_STATE, new_state[name]) if name in new_state else None
        )
        for name, view in results.items()
        if name not in unchanged
    }
    operations = deliver(fuse(builder, [view.buffer for view in outputs.values()]))

    given = {name: view.buffer for name, view in inputs.items() if name not in state}
    taken = {name: view.buffer for name, view in outputs.items() if name not in new_state}
    scratch = plan_scratch(operations, given.values(), taken.values())
    words = encode([call for operation in operations for call in calls_of(operation)])
    return Program(words, scratch, _spans(given), _spans(taken), unchanged)


def _shape(value: onnx.ValueInfoProto, rows: int | None) -> tuple[int, ...]:
    sizes = value.type.tensor_type.shape.dim
    if rows is None and any(size.dim_param for size in sizes):
        raise ValueError(f"The input {value.name!r} has a batch axis, so `rows` is needed.")
    return tuple((rows or 0) if size.dim_param else size.dim_value for size in sizes)


def _spans(buffers: Mapping[str, Buffer]) -> dict[str, tuple[int, int]]:
    return {name: (buffer.location.offset, buffer.size) for name, buffer in buffers.items()}
