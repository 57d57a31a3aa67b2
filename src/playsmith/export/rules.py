"""How each JAX primitive is written in ONNX, with operators that Unity's runtimes all have."""

import math
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias, TypeVar

import numpy as np

from playsmith.export.builder import Graph, Shape, Value

Rule: TypeAlias = Callable[..., Value | list[Value]]
"""Takes the graph, the operands, and as keywords the primitive's parameters and `out`."""

AnyRule = TypeVar("AnyRule", bound=Rule)

BROADCASTING: dict[str, Rule] = {}
"""Rules that accept operands whose broadcasting has been put off."""
FULL_SIZE: dict[str, Rule] = {}
"""Rules whose operands are expanded first."""


def _rule(table: dict[str, Rule], *primitives: str) -> Callable[[AnyRule], AnyRule]:
    def register(rule: AnyRule) -> AnyRule:
        table.update(dict.fromkeys(primitives, rule))
        return rule

    return register


def _direct(operator: str, g: Graph, *operands: Value, **_: Any) -> Value:
    return g.elementwise(operator, *operands)


for _primitive, _operator in {
    "abs": "Abs",
    "add": "Add",
    "add_any": "Add",
    "and": "And",
    "div": "Div",
    "exp": "Exp",
    "log": "Log",
    "logistic": "Sigmoid",
    "mul": "Mul",
    "neg": "Neg",
    "not": "Not",
    "or": "Or",
    "pow": "Pow",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
}.items():
    BROADCASTING[_primitive] = partial(_direct, _operator)


@_rule(BROADCASTING, "copy", "stop_gradient")
def _unchanged(g: Graph, x: Value, **_: Any) -> Value:
    return x


@_rule(BROADCASTING, "convert_element_type")
def _convert(g: Graph, x: Value, *, out: Any, **_: Any) -> Value:
    return g.cast(x, out.dtype)


@_rule(BROADCASTING, "square", "integer_pow")
def _integer_power(g: Graph, x: Value, *, y: int = 2, **_: Any) -> Value:
    power = x if y else Value.of(1, x.dtype)
    for _factor in range(abs(y) - 1):
        power = g.elementwise("Mul", power, x)
    return g.elementwise("Reciprocal", power) if y < 0 else power


@_rule(BROADCASTING, "one_minus_square")
def _one_minus_square(g: Graph, x: Value, **_: Any) -> Value:
    one = Value.of(1, x.dtype)
    return g.elementwise("Mul", g.elementwise("Add", one, x), g.elementwise("Sub", one, x))


@_rule(BROADCASTING, "lt")
def _less(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    return g.elementwise("Less", x, y, dtype=bool)


@_rule(BROADCASTING, "gt")
def _greater(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    return _less(g, y, x)


@_rule(BROADCASTING, "le")
def _at_most(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    if g.opset >= 12:
        return g.elementwise("LessOrEqual", x, y, dtype=bool)
    return g.elementwise("Not", _less(g, y, x))  # differs from JAX only for NaN


@_rule(BROADCASTING, "ge")
def _at_least(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    return _at_most(g, y, x)


@_rule(BROADCASTING, "eq")
def _equal(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    if g.opset >= 11 or x.dtype.kind != "f":
        return g.elementwise("Equal", x, y, dtype=bool)
    return g.elementwise("And", _at_most(g, x, y), _at_most(g, y, x))


@_rule(BROADCASTING, "ne")
def _unequal(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    return g.elementwise("Not", _equal(g, x, y))


@_rule(BROADCASTING, "select_n")
def _select(g: Graph, test: Value, if_false: Value, if_true: Value, **_: Any) -> Value:
    if if_true.dtype.kind != "b":
        return g.elementwise("Where", test, if_true, if_false)
    # ONNX Runtime has no Where for booleans.
    otherwise = g.elementwise("And", g.elementwise("Not", test), if_false)
    return g.elementwise("Or", g.elementwise("And", test, if_true), otherwise)


@_rule(BROADCASTING, "max")
def _maximum(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    return g.elementwise("Max", x, y) if x.dtype.kind == "f" else _select(g, _less(g, x, y), x, y)


@_rule(BROADCASTING, "min")
def _minimum(g: Graph, x: Value, y: Value, **_: Any) -> Value:
    return g.elementwise("Min", x, y) if x.dtype.kind == "f" else _select(g, _less(g, x, y), y, x)


@_rule(BROADCASTING, "clamp")
def _clamp(g: Graph, low: Value, x: Value, high: Value, **_: Any) -> Value:
    if low.data is None or high.data is None or low.shape or high.shape or x.dtype.kind != "f":
        return _minimum(g, _maximum(g, x, low), high)
    if g.opset >= 11:
        return g.node("Clip", [x, low, high], x.shape, x.dtype)
    return g.node("Clip", [x], x.shape, x.dtype, min=float(low.data), max=float(high.data))


@_rule(BROADCASTING, "broadcast_in_dim")
def _broadcast(g: Graph, x: Value, *, out: Any, broadcast_dimensions: Shape, **_: Any) -> Value:
    # A value may have fewer axes than its array. As in NumPy, they are the last ones.
    sizes = dict(zip(reversed(broadcast_dimensions), reversed(x.shape), strict=False))
    first = min(sizes, default=out.ndim)
    return g.reshape(x, tuple(sizes.get(axis, 1) for axis in range(first, out.ndim)))


@_rule(FULL_SIZE, "iota")
def _iota(g: Graph, *, out: Any, dimension: int, **_: Any) -> Value:
    steps = np.arange(out.shape[dimension], dtype=out.dtype)
    return Value.of(steps.reshape(-1, *[1] * (out.ndim - dimension - 1)))


@_rule(FULL_SIZE, "reshape", "squeeze")
def _reshape(g: Graph, x: Value, *, out: Any, **_: Any) -> Value:
    return g.reshape(x, out.shape)


@_rule(FULL_SIZE, "transpose")
def _transpose(g: Graph, x: Value, *, permutation: Shape, **_: Any) -> Value:
    return g.transpose(x, permutation)


@_rule(FULL_SIZE, "concatenate")
def _concatenate(g: Graph, *parts: Value, dimension: int, **_: Any) -> Value:
    return g.concat(parts, dimension)


@_rule(FULL_SIZE, "split")
def _split(g: Graph, x: Value, *, sizes: Shape, axis: int, **_: Any) -> list[Value]:
    ends = accumulate(map(int, sizes))
    return [g.slice(x, axis, end - int(size), end) for size, end in zip(sizes, ends, strict=True)]


@_rule(FULL_SIZE, "slice")
def _slice(
    g: Graph, x: Value, *, start_indices: Shape, limit_indices: Shape, strides: Any, **_: Any
) -> Value:
    if strides is not None and set(strides) != {1}:
        raise NotImplementedError("A slice with a stride cannot be lowered.")
    for axis, (start, end) in enumerate(zip(start_indices, limit_indices, strict=True)):
        x = g.slice(x, axis, start, end)
    return x


@_rule(FULL_SIZE, "pad")
def _pad(g: Graph, x: Value, fill: Value, *, padding_config: Shape, **_: Any) -> Value:
    # Concat, because Sentis and Barracuda treat Pad as an operator on images.
    if x.is_empty:
        return fill
    for axis, (before, after, between) in enumerate(padding_config):
        if between or before < 0 or after < 0:
            raise NotImplementedError("Interior or negative padding cannot be lowered.")
        head, tail = (
            g.expand(fill, (*x.shape[:axis], size, *x.shape[axis + 1 :]))
            for size in (before, after)
        )
        x = g.concat([head, x, tail], axis)
    return x


def _reduce(operator: str, g: Graph, x: Value, *, axes: Shape, **_: Any) -> Value:
    if x.is_empty and operator == "ReduceSum":
        return Value.of(0, x.dtype)
    return g.reduce(operator, x, axes)


FULL_SIZE["reduce_sum"] = partial(_reduce, "ReduceSum")
FULL_SIZE["reduce_max"] = partial(_reduce, "ReduceMax")
FULL_SIZE["reduce_min"] = partial(_reduce, "ReduceMin")


@_rule(FULL_SIZE, "argmax")
def _argmax(g: Graph, x: Value, *, out: Any, axes: tuple[int], **_: Any) -> Value:
    index = g.node("ArgMax", [x], out.shape, np.int64, axis=int(axes[0]), keepdims=0)
    return g.cast(index, out.dtype)


@_rule(FULL_SIZE, "dot_general")
def _dot(g: Graph, x: Value, y: Value, *, out: Any, dimension_numbers: Any, **_: Any) -> Value:
    """Any contraction, as `[batch..., m, k] @ [batch..., k, n]`."""
    if x.is_empty:
        return Value.of(0, out.dtype)
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free = [axis for axis in range(len(x.shape)) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(len(y.shape)) if axis not in (*y_summed, *y_batch)]
    batch = tuple(x.shape[axis] for axis in x_batch)
    m, k = (math.prod(x.shape[axis] for axis in axes) for axes in (x_free, x_summed))
    n = math.prod(y.shape[axis] for axis in y_free)
    left = g.reshape(g.transpose(x, [*x_batch, *x_free, *x_summed]), (*batch, m, k))
    right = g.reshape(g.transpose(y, [*y_batch, *y_summed, *y_free]), (*batch, k, n))
    return g.reshape(g.node("MatMul", [left, right], (*batch, m, n), out.dtype), out.shape)


@_rule(FULL_SIZE, "conv_general_dilated")
def _convolve(
    g: Graph,
    x: Value,
    weight: Value,
    *,
    out: Any,
    window_strides: Shape,
    padding: Shape,
    **rest: Any,
) -> Value:
    plain = all(tuple(order) == (0, 1, 2, 3) for order in rest["dimension_numbers"])
    ones = *rest["lhs_dilation"], *rest["rhs_dilation"], rest["feature_group_count"]
    if not plain or set(ones) != {1}:
        raise NotImplementedError("Only a plain channels-first convolution can be lowered.")
    sizes = _window(weight.shape[2:], window_strides, padding)
    return g.node("Conv", [x, weight], out.shape, out.dtype, **sizes)


@_rule(FULL_SIZE, "reduce_window_max")
def _pool(
    g: Graph, x: Value, *, out: Any, window_dimensions: Shape, window_strides: Shape, **rest: Any
) -> Value:
    if {*window_dimensions[:2], *window_strides[:2], *rest["window_dilation"]} != {1}:
        raise NotImplementedError("Only plain channels-first pooling can be lowered.")
    sizes = _window(window_dimensions[2:], window_strides[2:], rest["padding"][2:])
    return g.node("MaxPool", [x], out.shape, out.dtype, **sizes)


def _window(kernel: Shape, strides: Shape, padding: Shape) -> dict[str, Any]:
    pads = [int(edge[side]) for side in (0, 1) for edge in padding]
    return {
        "kernel_shape": list(map(int, kernel)),
        "strides": list(map(int, strides)),
        "pads": pads,
    }


@_rule(FULL_SIZE, "noise_like")
def _noise(g: Graph, x: Value, *, operator: str, **_: Any) -> Value:
    return g.node(operator, [x], x.shape, x.dtype)
