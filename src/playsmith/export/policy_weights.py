"""Reads policy files back: an actor's weights, from Playsmith's or from ML-Agents'."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from playsmith.errors import PlaysmithError
from playsmith.runtime.policy import METADATA_KEY, damaged_model, read_model
from playsmith.spec import Array, Arrays, BehaviorSpec

_BODY, _HEAD = "model.actor.body", "model.actor.head"


class ActorWeights(NamedTuple):
    state: Arrays
    mean: Array  # of all vector observations side by side; empty if they were not normalised
    scale: Array


def without_noise(path: Path) -> bytes:
    """The model, changed to take its best action always. Older ones have no output for that."""
    model = _load(path)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.CopyFrom(helper.make_node("Sub", [node.input[0]] * 2, list(node.output)))
        elif node.op_type == "Multinomial":
            node.CopyFrom(helper.make_node("ArgMax", list(node.input), list(node.output), axis=1))
    encoded: bytes = model.SerializeToString()
    return encoded


def read_actor(path: Path, spec: BehaviorSpec) -> ActorWeights:
    """`spec` is the game's, which the policy must serve."""
    model = _load(path)
    try:
        constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        if any(entry.key == METADATA_KEY for entry in model.metadata_props):
            return _own(constants)
        return _from_mlagents(path, model.graph, constants, spec)
    except (LookupError, ValueError, TypeError):
        raise PlaysmithError(
            f"The network in {path} is not one that ML-Agents' own trainers make, so its weights "
            "cannot be taken over. Train from the start; `playsmith eval` can still play it."
        ) from None


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(read_model(path))
    except DecodeError:
        raise damaged_model(path) from None
    if any(each.data_location for each in model.graph.initializer):  # would read other files
        raise damaged_model(path)
    return model


def _own(constants: Arrays) -> ActorWeights:
    keys = (
        name.removesuffix(".mean") for name in constants if re.fullmatch(r"obs_\d+\.mean", name)
    )
    ordered = sorted(keys, key=lambda key: (len(key), key))
    mean, scale = (
        _joined([constants[f"{k}.{part}"] for k in ordered]) for part in ("mean", "scale")
    )
    return ActorWeights({n: x for n, x in constants.items() if n.startswith("model.")}, mean, scale)


def _from_mlagents(
    path: Path, graph: onnx.GraphProto, constants: Arrays, spec: BehaviorSpec
) -> ActorWeights:
    """Exporters rename and fold constants, so this follows the nodes, which are in order."""
    pools = any(node.op_type == "MaxPool" for node in graph.node)
    if pools or any(sensor.rank == 2 for sensor in spec.observations):
        raise PlaysmithError(
            f"{path} has {'the resnet encoder' if pools else 'entity lists'}, and such a network "
            "cannot be taken over from ML-Agents. Train from the start, or `playsmith record` it "
            "playing and `playsmith clone` that."
        )
    images = [key for key, sensor in spec.sensors.items() if sensor.rank == 3]
    # The image that each value is computed from, up to the end of that image's encoder.
    image_of = {key: key for key in images}
    image_of |= {f"visual_observation_{index}": key for index, key in enumerate(images)}
    state: Arrays = {}
    means, spreads, branches, centred, depth = [], [], [], set(), 0
    makers = {output: node for node in graph.node for output in node.output}
    for node in graph.node:
        given = [constants.get(name) for name in node.input]
        if node.input and (image := image_of.get(node.input[0])):
            encoder = f"{_BODY}.senses.images.{image}"
            if node.op_type == "Gemm":
                weight, bias = (constants[name] for name in node.input[1:])
                state |= _dense(f"{encoder}.dense", weight.T, bias)
                continue
            if node.op_type == "Conv":
                stage = sum(name.startswith(f"{encoder}.stages.") for name in state) // 2
                state |= _dense(
                    f"{encoder}.stages.{stage}", *map(constants.__getitem__, node.input[1:])
                )
            image_of[node.output[0]] = image
        elif node.op_type == "Identity" and given[0] is not None:
            constants[node.output[0]] = given[0]
        elif node.op_type == "Sub" and given[1] is not None and given[1].ndim == 1 and not depth:
            means.append(given[1])
            centred.add(node.output[0])
        elif node.op_type == "Div" and node.input[0] in centred:
            spreads.append(constants[node.input[1]])
        elif node.op_type == "LSTM":
            state |= _lstm(*(constants[name][0] for name in node.input[1:4]))
        elif node.op_type == "Exp" and f"{_HEAD}.log_sigma" not in state:
            names = [node.input[0]] if given[0] is not None else makers[node.input[0]].input
            state[f"{_HEAD}.log_sigma"] = constants[names[-1]].ravel()
        elif node.op_type in ("Gemm", "MatMul"):
            name, weight, bias = node.input[1], constants[node.input[1]].T, constants[node.input[2]]
            if "seq_layers" in name:
                state |= _dense(f"{_BODY}.layers.{depth}", weight, bias)
                depth += 1
            elif "branches" in name:
                branches.append((weight, bias))
            elif "log_sigma" in name:
                state |= {f"{_HEAD}.spread": weight, f"{_HEAD}.log_sigma": bias}
            elif ".mu." in name:
                state |= _dense(f"{_HEAD}.mean", weight, bias)
            else:
                raise KeyError(name)
    if branches:
        state |= _dense(
            f"{_HEAD}.logits", *(np.concatenate(x, -1) for x in zip(*branches, strict=True))
        )
    if not depth:
        raise KeyError("no dense layers")
    if any(".visual_processors." in name for name in constants):  # early releases had images last
        first = f"{_BODY}.layers.0.weight"
        state[first] = _in_sensor_order(state[first], spec)
    return ActorWeights(state, _joined(means), 1 / _joined(spreads))


def _in_sensor_order(weight: Array, spec: BehaviorSpec) -> Array:
    """The first layer's weights, from rows that are for all the vectors and then all the images."""
    sensors, units = spec.observations, weight.shape[1]
    is_image = np.concatenate(
        [[True] * units if s.rank == 3 else [False] * s.shape[0] for s in sensors]
    )
    return weight[is_image.argsort(kind="stable").argsort()]


def _dense(name: str, weight: Array, bias: Array) -> Arrays:
    return {f"{name}.weight": np.ascontiguousarray(weight), f"{name}.bias": bias}


def _lstm(from_input: Array, from_output: Array, biases: Array) -> Arrays:
    def reordered(gates: Array) -> Array:
        write, show, keep, candidate = np.split(gates, 4)  # ONNX's order
        return np.ascontiguousarray(np.concatenate([write, keep, candidate, show]).T)

    bias = reordered(biases.reshape(2, -1).sum(axis=0))
    first = _dense(f"{_BODY}.lstm.from_input", reordered(from_input), bias)
    return first | {f"{_BODY}.lstm.from_output": reordered(from_output)}


def _joined(parts: list[Array]) -> Array:
    return np.concatenate([np.zeros(0), *parts])
