"""Traces a JAX function between named arrays, and writes it as a plain ONNX model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

import jax
import numpy as np
import onnx
from jax.extend.core import Literal
from onnx import helper, numpy_helper

from playsmith.errors import PlaysmithError
from playsmith.export.builder import Graph, Shape, Value, element_type, has_no_elements, is_fixed
from playsmith.export.rules import BROADCASTING, FULL_SIZE

(BATCH,) = jax.export.symbolic_shape("batch")
"""The size of an axis that is chosen at run time."""
_NEWEST_JAX_TRIED = "0.12.1"


def lower(
    function: Callable[[dict[str, Any]], Mapping[str, Any]],
    inputs: Mapping[str, Any],
    *,
    opset: int,
    constants: Mapping[str, np.ndarray] | None = None,
    as_int64: Collection[str] = (),
    required: Collection[str] = (),
) -> onnx.ModelProto:
    """`inputs` gives the shape and type of each input. `constants` are embedded under their names.

    Outputs with no elements are left out, and so are inputs that are neither used nor `required`.
    Loops are unrolled, because Unity's runtimes have no control flow.
    """
    constants = constants or {}
    everything = {**inputs, **constants}
    abstract = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in everything.values()]
    output_names: list[str] = []

    def flat(*arrays: Any) -> list[Any]:
        results = function(dict(zip(everything, arrays, strict=True)))
        output_names.extend(results)
        return list(results.values())

    traced = jax.make_jaxpr(flat)(*abstract)
    g = Graph(opset)
    values = [Value(each.shape, np.dtype(each.dtype), name) for name, each in everything.items()]
    g.sources = [value for value in values if value.name in inputs]
    g.initializers |= {
        name: numpy_helper.from_array(data, name) for name, data in constants.items()
    }

    outputs = []
    for name, value, aval in zip(
        output_names, _call(g, traced, values), traced.out_avals, strict=True
    ):
        if not has_no_elements(aval.shape):
            result = g.cast(
                g.expand(value, aval.shape), np.int64 if name in as_int64 else aval.dtype
            )
            g.nodes.append(helper.make_node("Identity", [g.name_of(result)], [name], name))
            outputs.append(_declare(name, result))
    return _assemble(g, outputs, required)


def _call(g: Graph, closed: Any, operands: Sequence[Value]) -> list[Value]:
    jaxpr = getattr(closed, "jaxpr", closed)
    known = dict(zip(jaxpr.invars, operands, strict=True))
    known |= zip(jaxpr.constvars, map(Value.of, getattr(closed, "consts", ())), strict=True)

    def read(variable: Any) -> Value:
        if isinstance(variable, Literal):
            return Value.of(variable.val, cast(Any, variable.aval).dtype)
        return known[variable]

    for equation in jaxpr.eqns:
        results = _apply(g, equation, [read(variable) for variable in equation.invars])
        known |= zip(equation.outvars, results, strict=True)
    return [read(variable) for variable in jaxpr.outvars]


def _apply(g: Graph, equation: Any, operands: list[Value]) -> list[Value]:
    name, params = equation.primitive.name, equation.params
    outs = [variable.aval for variable in equation.outvars]
    if all(has_no_elements(out.shape) for out in outs):
        return [Value(out.shape, out.dtype) for out in outs]
    if name in ("jit", "closed_call", "custom_jvp_call"):
        return _call(g, params.get("jaxpr") or params["call_jaxpr"], operands)
    if name not in BROADCASTING:
        shapes = [variable.aval.shape for variable in equation.invars]
        operands = [g.expand(value, shape) for value, shape in zip(operands, shapes, strict=True)]
    if name == "scan":
        return _unroll(g, operands, outs, **params)
    rule = BROADCASTING.get(name) or FULL_SIZE.get(name)
    if rule is None or (name == "reshape" and params["dimensions"] is not None):
        raise PlaysmithError(
            f"JAX {jax.__version__} uses an operation, {name!r}, that Playsmith cannot write as "
            f"ONNX. Upgrade Playsmith, or run `pip install 'jax<={_NEWEST_JAX_TRIED}'`."
        )
    result = rule(g, *operands, out=outs[0], **params)
    return result if isinstance(result, list) else [result]


def _unroll(
    g: Graph,
    operands: list[Value],
    outs: list[Any],
    *,
    jaxpr: Any,
    length: int,
    reverse: bool,
    **_: Any,
) -> list[Value]:
    """A scan takes constants, the carry and stacked inputs; it gives the carry and stacks.

    The stacked ones are those with one more axis outside the body than inside.
    """
    fixed = sum(
        len(x.shape) == inner.ndim for x, inner in zip(operands, jaxpr.in_avals, strict=True)
    )
    carried = sum(out.ndim == inner.ndim for out, inner in zip(outs, jaxpr.out_avals, strict=True))
    constants, carry = operands[: fixed - carried], operands[fixed - carried : fixed]
    produced: dict[int, list[Value]] = {}
    for time in reversed(range(length)) if reverse else range(length):
        now = [g.reshape(g.slice(x, 0, time, time + 1), x.shape[1:]) for x in operands[fixed:]]
        results = _call(g, jaxpr, [*constants, *carry, *now])
        carry, produced[time] = results[:carried], results[carried:]

    def stack(index: int, shape: Shape) -> Value:
        parts = (g.expand(produced[time][index], shape) for time in range(length))
        return g.concat([g.reshape(part, (1, *shape)) for part in parts], 0)

    return [*carry, *(stack(index, out.shape[1:]) for index, out in enumerate(outs[carried:]))]


def _declare(name: str, value: Value) -> onnx.ValueInfoProto:
    sizes = [int(size) if is_fixed(size) else str(size) for size in value.shape]
    return helper.make_tensor_value_info(name, element_type(value.dtype), sizes)


def _assemble(
    g: Graph, outputs: list[onnx.ValueInfoProto], required: Collection[str]
) -> onnx.ModelProto:
    """Keep only what the outputs depend on."""
    needed = {*required, *(output.name for output in outputs)}
    nodes = []
    for node in reversed(g.nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.append(node)
    graph = helper.make_graph(
        nodes[::-1],
        "playsmith",
        [_declare(value.name, value) for value in g.sources if value.name in needed],
        outputs,
        [tensor for name, tensor in g.initializers.items() if name in needed],
    )
    model = helper.make_model(
        graph,
        producer_name="playsmith",
        opset_imports=[helper.make_opsetid("", g.opset)],
        # The oldest that fits the opset. Unity's own models are version 6.
        ir_version=6 if g.opset <= 11 else 8,
    )
    onnx.checker.check_model(model, full_check=True)
    return model
