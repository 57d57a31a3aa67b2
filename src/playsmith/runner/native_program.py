"""Runs an ONNX graph in the native runtime's executor, for the trainer."""

import ctypes
import importlib.util
import logging
import math
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

import numpy as np
import onnx

from playsmith.errors import PlaysmithError
from playsmith.export.program import compile_graph
from playsmith.runtime.native.compiler import SDK
from playsmith.runtime.native.library import cached_build
from playsmith.spec import Array, Arrays
from playsmith.trainers.learner import NEW, State

_log = logging.getLogger(__name__)
_LINE = 16  # floats: every block and every array of the state begins at a multiple of it
_HEAD, _STATE = 7, 3  # of a `ps_repeated`: its fields before the columns, and which is `state`


@cache
def executor() -> Callable[[int, int], None] | None:
    """`ps_repeat` of sdk/c/trainer/repeat.c, if this installation has the compiler for it."""
    if not importlib.util.find_spec("ziglang"):
        return None
    try:
        repeat = ctypes.CDLL(str(cached_build(SDK / "c/trainer/repeat.c"))).ps_repeat
    except (PlaysmithError, OSError) as error:
        _log.warning(f"Training goes on without the native runtime, a little more slowly. {error}")
        return None
    repeat.argtypes, repeat.restype = (ctypes.c_void_p, ctypes.c_size_t), None
    return repeat


class NativeProgram:
    """A graph for `rows` rows, which is run as often as it takes to cover the rows it is given.

    The inputs named in `batched` have a row each, and those in `held` are the state. An output
    `new.NAME` replaces a part of the state after each run. All arithmetic is in float32.
    """

    def __init__(
        self, model: onnx.ModelProto, rows: int, batched: Collection[str], held: Collection[str]
    ) -> None:
        repeat = executor()
        assert repeat
        self._repeat, self._rows = repeat, rows
        self._forms = {x.name: _form(x, rows) for x in (*model.graph.input, *model.graph.output)}
        offsets, size = {}, 0
        for name in (each.name for each in model.graph.input if each.name in held):
            offsets[name] = size
            size += -(-math.prod(self._forms[name][0]) // _LINE) * _LINE
        new = {NEW + name: at for name, at in offsets.items() if NEW + name in self._forms}
        self._program = program = compile_graph(model, rows=rows, state=offsets, new_state=new)
        self._words = _aligned(len(program.words) // 4)
        self._words.view(np.uint8)[:] = np.frombuffer(program.words, np.uint8)
        self._scratch, self._blocks = _aligned(program.scratch), [_aligned(size)]
        self._blocks += [_aligned(size)] if new else []
        self._spans = {
            name: (slice(at, at + math.prod(self._forms[name][0])), self._forms[name][0])
            for name, at in offsets.items()
        }
        self._loaded: dict[str, Any] = dict.fromkeys(offsets)
        self._batched = [name for name in program.inputs if name in batched]
        self._shared = [name for name in program.inputs if name not in batched]
        self._outputs = [(name, *self._forms[name]) for name in program.outputs]
        # A `ps_repeated`, whose fields are all as wide as a pointer.
        self._work = np.zeros(_HEAD + 4 * len(program.inputs | program.outputs), np.uintp)
        pointers = [each.ctypes.data for each in (self._words, self._scratch, *self._blocks)]
        self._work[1 : 1 + len(pointers)] = pointers
        self._work[_HEAD - 2 : _HEAD] = len(program.inputs), len(program.outputs)
        self._address = self._work.ctypes.data
        self._make_room(1)

    def __call__(self, state: State, arrays: Mapping[str, Array]) -> Arrays:
        """The outputs, with a row for each row given. A scalar has one for each run."""
        for name, loaded in self._loaded.items():
            if state[name] is not loaded:  # nothing changes a state's arrays in place
                self._loaded[name] = state[name]
                for block in self._blocks:
                    block[self._spans[name][0]] = np.ravel(state[name])
        count = len(arrays[self._batched[0]])
        if (runs := -(-count // self._rows)) > self._room:
            self._make_room(runs)
        columns = self._columns
        for name in self._batched:
            columns[name][:count] = arrays[name]
        for name in self._shared:
            columns[name][...] = arrays[name]
        if len(self._blocks) > 1:  # the state in them is about to change
            self._loaded = dict.fromkeys(self._loaded)
        self._repeat(self._address, runs)
        return {
            name: columns[name][: count if shape else runs].astype(dtype)
            for name, shape, dtype in self._outputs
        }

    def state(self) -> Arrays:
        """A copy of the state as the latest call has left it."""
        (latest,) = (x.copy() for x in self._blocks if x.ctypes.data == self._work[_STATE])
        self._loaded = {name: latest[at].reshape(x) for name, (at, x) in self._spans.items()}
        return dict(self._loaded)

    def _make_room(self, runs: int) -> None:
        self._room, spans = runs, self._program.inputs | self._program.outputs
        self._columns: Arrays = {}
        for fields, name in zip(self._work[_HEAD:].reshape(-1, 4), spans, strict=True):
            (offset, count), shape, shared = spans[name], self._forms[name][0], name in self._shared
            whole = shape if shared else (runs * math.prod(shape[:1]), *shape[1:])
            self._columns[name] = column = np.zeros(whole, np.float32)
            fields[:] = column.ctypes.data, offset, count, 0 if shared else count


def _form(value: onnx.ValueInfoProto, rows: int) -> tuple[tuple[int, ...], Any]:
    kind = value.type.tensor_type
    shape = tuple(rows if size.dim_param else size.dim_value for size in kind.shape.dim)
    return shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)


def _aligned(floats: int) -> Array:
    room = np.zeros(floats + _LINE, np.float32)
    start = -room.ctypes.data // 4 % _LINE
    return room[start : start + floats]
