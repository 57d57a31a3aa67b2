"""Runs compiled programs in the native executor, without the host."""

import re

import numpy as np
import onnx
from onnx import helper, numpy_helper
from program_builds import KERNEL_SETS, run, shim

from playsmith.export.program import compile_graph
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.native import compiler

GUARD, MARK = 64, np.float32(-1234.5)


class Memory:
    """A program's scratch, state and new-state blocks, full of NaN, with guards between them."""

    def __init__(self, *sizes):
        self.sizes = np.array(sizes, np.uint32)
        self._all = np.full(sum(sizes) + 6 * GUARD, MARK)
        self._outside = np.ones(len(self._all), bool)
        self.blocks, start = [], 0
        for size in sizes:
            start += GUARD + -(self._all.ctypes.data // 4 + start) % 16
            self.blocks.append(self._all[start : start + size])
            self.blocks[-1][:], self._outside[start : start + size] = np.nan, False
            start += size

    def check(self, words):
        words = np.frombuffer(words, np.uint32)
        fault = shim().shim_check(words.ctypes.data, len(words), self.sizes.ctypes.data)
        return fault and fault.decode()

    def run(self, words, kernels="fastest"):
        """Returns how many slices it took."""
        assert self.check(words) is None
        words, state = np.frombuffer(words, np.uint32), self.blocks[1].tobytes()
        slices = run(kernels, words, self.blocks)
        assert (self._all[self._outside] == MARK).all()
        assert self.blocks[1].tobytes() == state
        return slices


class Compiled:
    """A graph as a program. Each output `new.NAME` goes to the new state, and NAME is state."""

    def __init__(self, model, feed, rows=None):
        outputs = {each.name for each in model.graph.output}
        self.feed, self.state, self.state_size = feed, {}, 0
        for name in feed:
            if f"new.{name}" in outputs:
                self.state[name] = self.state_size
                self.state_size += -(-feed[name].size // 16) * 16
        self.new_state = {f"new.{name}": offset for name, offset in self.state.items()}
        self.program = compile_graph(model, rows=rows, state=self.state, new_state=self.new_state)

    def filled(self):
        memory = Memory(self.program.scratch, self.state_size, self.state_size)
        for name, (offset, count) in self.program.inputs.items():
            memory.blocks[0][offset : offset + count] = self.feed[name].ravel()
        for name, offset in self.state.items():
            memory.blocks[1][offset:][: self.feed[name].size] = self.feed[name].ravel()
        return memory

    def __call__(self, kernels="fastest"):
        memory = self.filled()
        memory.run(self.program.words, kernels)
        return self.results(*memory.blocks)

    def results(self, scratch, state, new_state):
        flat = {name: scratch[at:][:count] for name, (at, count) in self.program.outputs.items()}
        for name, offset in self.state.items():
            block = state if f"new.{name}" in self.program.unchanged else new_state
            flat[f"new.{name}"] = block[offset:][: self.feed[name].size]
        return flat


def assert_agrees(model, feed, rows=None, *, rtol=1e-5, atol=1e-5):
    """With ONNX Runtime, in each set of kernels. Returns the program."""
    expected, compiled = OnnxGraph(model.SerializeToString())(feed), Compiled(model, feed, rows)
    for kernels in KERNEL_SETS:
        actual = compiled(kernels)
        assert actual.keys() == expected.keys()
        for name, array in expected.items():
            wanted, where = array.ravel().astype(np.float32), f"{name}, {kernels} kernels"
            np.testing.assert_allclose(actual[name], wanted, rtol, atol, err_msg=where)
    return compiled.program


def kernels_of(program):
    """The name of each call's kernel."""
    names, words = list(C_KERNELS), np.frombuffer(program.words, np.uint32).tolist()
    return [names[words[at] & 255] for at in call_starts(words)]


def call_starts(words):
    at = words[1]
    while at < words[2]:
        yield at
        at += (INPUT_COUNTS[words[at] & 255] + 2) * ((words[at] >> 8 & 255) + 1)


def _declared_kernels():
    header = (compiler.SDK / "c/src/kernels.h").read_text(encoding="utf-8")
    listed = {name: int(count) for name, count in re.findall(r"\bX\((\w+), (\d)\)", header)}
    return {"matmul": 3, "dot": 3, "largest": 2} | listed


C_KERNELS = _declared_kernels()
INPUT_COUNTS = list(C_KERNELS.values())


class Sketch:
    """A small ONNX graph, written as `sketch.Add(x, y)`. An array as an input is a constant."""

    def __init__(self):
        self.nodes, self.constants, self.feed = [], [], {}

    def input(self, array):
        name = f"input_{len(self.feed)}"
        self.feed[name] = np.array(array, np.float32 if array.dtype == float else None, order="C")
        return name

    def __getattr__(self, operator):
        def add(*inputs, **attributes):
            names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
            name = f"value_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [name], **attributes))
            return name

        return add

    def _constant(self, values):
        array, name = np.asarray(values), f"constant_{len(self.constants)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def model(self, *outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed.items()
        ]
        ends = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "sketch", inputs, ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)

    def agrees(self, *outputs, **tolerance):
        return assert_agrees(self.model(*outputs), self.feed, **tolerance)

    def run(self, output, kernels):
        return Compiled(self.model(output), self.feed)(kernels)[output]
