"""An ONNX graph under construction, and the operators whose spelling depends on the opset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape: TypeAlias = tuple[Any, ...]
"""Integers, and JAX's symbolic expressions in the batch size."""


@dataclass(frozen=True, eq=False)
class Value:
    """A named tensor or a constant.

    It may be smaller than the JAX array that it stands for, with axes of size 1 still to be
    broadcast. Most operators broadcast for free, so `Graph.expand` is seldom needed.
    """

    shape: Shape
    dtype: np.dtype[Any]
    name: str = ""
    data: np.ndarray | None = None

    @staticmethod
    def of(data: Any, dtype: Any = None) -> "Value":
        array = np.asarray(data, dtype)
        return Value(array.shape, array.dtype, data=array)

    @property
    def is_empty(self) -> bool:
        return has_no_elements(self.shape)


def is_fixed(size: Any) -> bool:
    return isinstance(size, int | np.integer)


def has_no_elements(shape: Shape) -> bool:
    return any(is_fixed(size) and size == 0 for size in shape)


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """The nodes and constants of a graph, with a method to add each kind of operation."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, onnx.TensorProto] = {}
        self.sources: list[Value] = []  # where a symbolic size can be read at run time
        self._known: dict[Any, str] = {}

    def node(
        self, operator: str, inputs: Iterable[Value], shape: Shape, dtype: Any, **attributes: Any
    ) -> Value:
        """Add a node, unless the same one is there already."""
        names = [self.name_of(value) for value in inputs]
        key = (operator, *names, repr(attributes))
        if key not in self._known:
            name = self._known[key] = f"{operator}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return Value(tuple(shape), np.dtype(dtype), self._known[key])

    def name_of(self, value: Value) -> str:
        if value.data is None:
            return value.name
        key = (value.dtype.str, value.shape, value.data.tobytes())
        if key not in self._known:
            name = self._known[key] = f"constant_{len(self.initializers)}"
            self.initializers[name] = numpy_helper.from_array(value.data, name)
        return self._known[key]

    def elementwise(self, operator: str, *inputs: Value, dtype: Any = None) -> Value:
        rank = max(len(value.shape) for value in inputs)
        shapes = [(1,) * (rank - len(value.shape)) + value.shape for value in inputs]
        shape = tuple(next((n for n in axis if n != 1), 1) for axis in zip(*shapes, strict=True))
        return self.node(operator, inputs, shape, dtype or inputs[-1].dtype)

    def cast(self, x: Value, dtype: Any) -> Value:
        if x.dtype == dtype:
            return x
        if x.data is not None:
            return Value.of(x.data.astype(dtype))
        return self.node("Cast", [x], x.shape, dtype, to=element_type(dtype))

    def reshape(self, x: Value, shape: Shape) -> Value:
        if x.shape == shape:
            return x
        if x.data is not None:
            return Value.of(x.data.reshape(shape))
        return self.node("Reshape", [x, self._sizes(shape, infer=True)], shape, x.dtype)

    def expand(self, x: Value, shape: Shape) -> Value:
        """Carry out the broadcasting that was put off."""
        if x.shape == shape:
            return x
        if x.is_empty or has_no_elements(shape):
            return replace(x, shape=shape, data=None)
        if x.data is not None and all(map(is_fixed, shape)):
            return Value.of(np.broadcast_to(x.data, shape))
        return self.node("Expand", [x, self._sizes(shape)], shape, x.dtype)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if list(order) == sorted(order):
            return x
        if x.data is not None:
            return Value.of(x.data.transpose(order))
        shape = tuple(x.shape[axis] for axis in order)
        return self.node("Transpose", [x], shape, x.dtype, perm=list(map(int, order)))

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        parts = [part for part in parts if not part.is_empty]
        if len(parts) == 1:
            return parts[0]
        shape = _with(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        return self.node("Concat", parts, shape, parts[0].dtype, axis=axis)

    def slice(self, x: Value, axis: int, start: int, end: int) -> Value:
        if start == 0 and end == x.shape[axis]:
            return x
        shape = _with(x.shape, axis, end - start)
        if x.data is not None:
            return Value.of(x.data.take(range(start, end), axis))
        if start == end:
            return replace(x, shape=shape)
        bounds = {"starts": [int(start)], "ends": [int(end)], "axes": [axis]}
        if self.opset < 10:
            return self.node("Slice", [x], shape, x.dtype, **bounds)
        inputs = [x, *(Value.of(each, np.int64) for each in bounds.values())]
        return self.node("Slice", inputs, shape, x.dtype)

    def reduce(self, operator: str, x: Value, axes: Sequence[int]) -> Value:
        shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
        if all(x.shape[axis] == 1 for axis in axes):
            return self.reshape(x, shape)
        if operator == "ReduceSum" and self.opset >= 13:
            return self.node(operator, [x, Value.of(axes, np.int64)], shape, x.dtype, keepdims=0)
        return self.node(operator, [x], shape, x.dtype, axes=list(map(int, axes)), keepdims=0)

    def _sizes(self, shape: Shape, infer: bool = False) -> Value:
        """A shape as a tensor. With `infer`, a single symbolic size may be left to Reshape."""
        if sum(not is_fixed(size) for size in shape) <= infer:
            return Value.of([size if is_fixed(size) else -1 for size in shape], np.int64)
        sizes = [Value.of([n], np.int64) if is_fixed(n) else self._measure(n) for n in shape]
        return self.concat(sizes, 0)

    def _measure(self, size: Any) -> Value:
        for source in self.sources:
            if size in source.shape and not source.is_empty:
                axis = source.shape.index(size)
                shape = self.node("Shape", [source], (len(source.shape),), np.int64)
                return self.slice(shape, 0, axis, axis + 1)
        raise NotImplementedError(f"No input has an axis of size {size} to measure it by.")


def _with(shape: Shape, axis: int, size: Any) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
