"""Joins two upgrade graphs, so that a host runs only one however old a save is."""

import hashlib
from collections.abc import Mapping

import onnx
from onnx import helper, numpy_helper

from playsmith.runtime.upgrades import OLD
from playsmith.spec import Array
from playsmith.trainers.learner import NEW


def chain(
    first: onnx.ModelProto | None, second: onnx.ModelProto, between: Mapping[str, Array]
) -> onnx.ModelProto:
    """`second` run on what `first` makes of a save. `between` is the bundle that they share.

    It has that bundle's shipped arrays by their names in a save. They stand in for the state that
    `first` takes, and for whatever it does not set.
    """
    constants: dict[str, onnx.TensorProto] = {}

    def constant(array: Array) -> str:
        """Named by its content, since both graphs hold the shipped weights between them."""
        content = repr((array.dtype, array.shape)).encode() + array.tobytes()
        name = f"constant_{hashlib.sha256(content).hexdigest()[:16]}"
        constants[name] = numpy_helper.from_array(array, name)
        return name

    nodes: list[onnx.NodeProto] = []

    def include(graph: onnx.GraphProto, names: dict[str, str]) -> dict[str, str]:
        """Add a graph's nodes. `names` has some values' names in the result, and gets the rest."""
        names |= {each.name: constant(numpy_helper.to_array(each)) for each in graph.initializer}
        for node in graph.node:
            (output,) = node.output
            name = names.setdefault(output, f"{node.op_type}_{len(nodes)}")
            inputs = [names.get(each, each) for each in node.input]
            nodes.append(helper.make_node(node.op_type, inputs, [name], name))
            nodes[-1].attribute.extend(node.attribute)
        return names

    inner, outer = first.graph if first else onnx.GraphProto(), second.graph
    state = [each.name for each in inner.input if not each.name.startswith(OLD)]
    made = include(inner, {name: constant(between[f"state/{name}"]) for name in state})
    saved = [each.name.removeprefix(OLD) for each in outer.input if each.name.startswith(OLD)]
    given = {OLD + name: made.get(NEW + name) or constant(between[name]) for name in saved}
    include(outer, given | {each.name: each.name for each in outer.output})

    needed, kept = {each.name for each in outer.output}, []
    for node in reversed(nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            kept.append(node)
    inputs = [each for each in inner.input if each.name not in state]
    inputs += [each for each in outer.input if each.name not in given]
    graph = helper.make_graph(
        kept[::-1],
        outer.name,
        [each for each in inputs if each.name in needed],
        outer.output,
        [tensor for name, tensor in constants.items() if name in needed],
    )
    model = helper.make_model(
        graph, opset_imports=second.opset_import, ir_version=second.ir_version
    )
    onnx.checker.check_model(model, full_check=True)
    return model
