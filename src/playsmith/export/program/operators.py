"""Each ONNX operator that the lowering writes for a bundle, as operations on views.

Every value becomes floats: a truth value is 0 or 1, and a whole number is exact up to 2**24.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from playsmith.errors import PlaysmithError
from playsmith.export.program.operations import Builder
from playsmith.export.program.views import View

Operator: TypeAlias = Callable[..., View]
"""Takes the builder, the inputs, and the attributes as keywords."""
AnyOperator = TypeVar("AnyOperator", bound=Operator)

OPERATORS: dict[str, Operator] = {}

_GIVE_WHOLE_NUMBERS = {"ArgMax", "Equal", "Less", "LessOrEqual", "Shape"}


def read_graph(b: Builder, graph: onnx.GraphProto, inputs: Mapping[str, View]) -> dict[str, View]:
    """Adds the graph's operations to the builder, and returns its outputs."""
    views = {each.name: b.constant(numpy_helper.to_array(each)) for each in graph.initializer}
    views |= inputs
    types = {each.name: each.data_type for each in graph.initializer}
    types |= {each.name: each.type.tensor_type.elem_type for each in graph.input}
    for node in graph.node:
        name, operands = node.op_type, list(node.input)
        if name not in OPERATORS:
            raise PlaysmithError(
                f"A graph uses the ONNX operator {name}, which the native runtime lacks. Make the "
                "bundle again with `playsmith bundle`."
            )
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        # Only Cast and Div ask for a type, and only whether it is one of whole numbers.
        given = types[operands[name == "Where"]]
        if name in ("Cast", "Div"):
            attributes["whole"] = given not in (TensorProto.FLOAT, TensorProto.DOUBLE)
        (output,) = node.output
        types[output] = (
            TensorProto.INT64 if name in _GIVE_WHOLE_NUMBERS else attributes.get("to", given)
        )
        views[output] = OPERATORS[name](b, *(views[each] for each in operands), **attributes)
    return {each.name: views[each.name] for each in graph.output}


def _operator(name: str) -> Callable[[AnyOperator], AnyOperator]:
    def register(operator: AnyOperator) -> AnyOperator:
        OPERATORS[name] = operator
        return operator

    return register


def _direct(kernel: str, b: Builder, *inputs: View) -> View:
    return b.elementwise(kernel, *inputs)


for _name, _kernel in {
    "Abs": "abs",
    "Add": "add",
    "And": "mul",
    "Equal": "equal",
    "Exp": "exp",
    "Less": "less",
    "LessOrEqual": "at_most",
    "Log": "log",
    "Max": "max",
    "Min": "min",
    "Mul": "mul",
    "Or": "max",
    "Pow": "pow",
    "Sigmoid": "sigmoid",
    "Sqrt": "sqrt",
    "Sub": "sub",
    "Tanh": "tanh",
    "Where": "where",
}.items():
    OPERATORS[_name] = partial(_direct, _kernel)


@_operator("Identity")
def _identity(b: Builder, x: View) -> View:
    return x


@_operator("Neg")
def _negative(b: Builder, x: View) -> View:
    return b.elementwise("mul", x, b.constant(-1.0))


@_operator("Not")
def _not(b: Builder, x: View) -> View:
    return b.elementwise("equal", x, b.constant(0.0))


@_operator("Reciprocal")
def _reciprocal(b: Builder, x: View) -> View:
    return b.elementwise("div", b.constant(1.0), x)


@_operator("Div")
def _divide(b: Builder, x: View, y: View, *, whole: bool) -> View:
    quotient = b.elementwise("div", x, y)
    return b.elementwise("truncate", quotient) if whole else quotient


@_operator("Clip")
def _clip(b: Builder, x: View, low: View, high: View) -> View:
    return b.elementwise("min", b.elementwise("max", x, low), high)


@_operator("Cast")
def _cast(b: Builder, x: View, *, to: int, whole: bool) -> View:
    if to == TensorProto.BOOL:
        return _not(b, _not(b, x))
    keeps = whole or to in (TensorProto.FLOAT, TensorProto.DOUBLE)
    return x if keeps else b.elementwise("truncate", x)


def _integers(constant: View) -> list[int]:
    return [int(each) for each in constant.array()]


@_operator("Shape")
def _shape(b: Builder, x: View) -> View:
    return b.constant(np.array(x.shape, np.int64))


@_operator("Reshape")
def _reshape(b: Builder, x: View, shape: View) -> View:
    sizes = _integers(shape)
    known = math.prod(size for size in sizes if size > 0)
    return b.reshape(x, tuple(x.size // known if size < 0 else size for size in sizes))


@_operator("Expand")
def _expand(b: Builder, x: View, shape: View) -> View:
    return x.broadcast(np.broadcast_shapes(x.shape, _integers(shape)))


@_operator("Transpose")
def _transpose(b: Builder, x: View, *, perm: list[int]) -> View:
    return b.transpose(x, perm)


@_operator("Concat")
def _concat(b: Builder, *parts: View, axis: int) -> View:
    return b.concat(parts, axis)


@_operator("Slice")
def _slice(b: Builder, x: View, *bounds: View) -> View:
    for start, end, axis in zip(*map(_integers, bounds), strict=True):
        kept = range(x.shape[axis])[start:end]
        x = x.slice(axis, kept.start, len(kept))
    return x


def _kept(b: Builder, result: View, x: View, axes: Sequence[int], keepdims: int) -> View:
    """A reduction of `x`, with the reduced axes put back if `keepdims` asks for them."""
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return b.reshape(result, shape) if keepdims else result


@_operator("ReduceSum")
def _sum(b: Builder, x: View, axes: View, *, keepdims: int) -> View:
    return _kept(b, b.sum(x, _integers(axes)), x, _integers(axes), keepdims)


@_operator("ReduceMax")
def _largest(b: Builder, x: View, *, axes: list[int], keepdims: int) -> View:
    return _kept(b, b.largest(x, axes), x, axes, keepdims)


@_operator("ReduceMin")
def _smallest(b: Builder, x: View, **attributes: Any) -> View:
    return _negative(b, _largest(b, _negative(b, x), **attributes))


@_operator("ArgMax")
def _argmax(b: Builder, x: View, *, axis: int, keepdims: int) -> View:
    """The first position that is not below the largest. It is a valid one even among NaNs."""
    below = b.elementwise("less", x, _largest(b, x, axes=[axis], keepdims=1))
    countdown = -np.arange(x.shape[axis]).reshape(-1, *[1] * (len(x.shape) - axis - 1))
    scores = b.elementwise("where", below, b.constant(-np.inf), b.constant(countdown))
    return b.elementwise("abs", _largest(b, scores, axes=[axis], keepdims=keepdims))


@_operator("MatMul")
def _matmul(b: Builder, x: View, y: View) -> View:
    return b.matmul(x, y)


def _windows(
    b: Builder, x: View, fill: float, kernel_shape: list[int], strides: list[int], pads: list[int]
) -> View:
    """From `[row, channel, y, x]` to `[row, channel, window y, window x, y, x]`."""
    for side in 0, 1:
        x = b.pad(x, 2 + side, pads[side], pads[2 + side], fill)
    starts = x
    for side, (size, step) in enumerate(zip(kernel_shape, strides, strict=True)):
        starts = starts.slice(2 + side, 0, (x.shape[2 + side] - size) // step + 1, step)
    within = x.slice(2, 0, kernel_shape[0]).slice(3, 0, kernel_shape[1])
    return within._replace(
        shape=within.shape + starts.shape[2:], strides=within.strides + starts.strides[2:]
    )


@_operator("Conv")
def _convolve(b: Builder, x: View, weight: View, **window: list[int]) -> View:
    windows = _windows(b, x, 0.0, **window)
    rows, *_, high, wide = windows.shape
    filters, depth = weight.shape[0], math.prod(weight.shape[1:])
    patches = b.reshape(windows, (rows, depth, high * wide))
    result = b.matmul(b.reshape(weight, (filters, depth)), patches)
    return b.reshape(result, (rows, filters, high, wide))


@_operator("MaxPool")
def _pool(b: Builder, x: View, **window: list[int]) -> View:
    windows = _windows(b, x, -np.inf, **window)
    positions = product(*map(range, windows.shape[2:4]))
    shifted = (windows.slice(2, i, 1).slice(3, j, 1).drop(3).drop(2) for i, j in positions)
    return reduce(partial(b.elementwise, "max"), shifted)
