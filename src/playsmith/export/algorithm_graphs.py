"""An algorithm's functions as ONNX graphs that take their weights as inputs."""

from typing import Any

import jax
import numpy as np
import onnx

from playsmith.algorithms.base import Algorithm, Functions, Named, Trainable
from playsmith.experience.columns import Layout, policy_inputs, policy_noise
from playsmith.export.lowering import BATCH, lower
from playsmith.trainers.learner import NEW, State

OPSET = 15
SCALAR = jax.ShapeDtypeStruct((), np.float32)


def describe(layout: Layout, rows: Any) -> dict[str, jax.ShapeDtypeStruct]:
    """Unity's runtimes have no bytes, so a graph takes an image as floats from 0 to 1."""
    return {
        name: jax.ShapeDtypeStruct((rows, *shape), np.float32 if dtype is np.uint8 else dtype)
        for name, (shape, dtype) in layout.items()
    }


def acting_graph(algorithm: Algorithm[Any, Any], weights: State) -> onnx.ModelProto:
    """Decides for any number of agents. `weights` are the state and the normaliser's inputs."""
    layout = policy_inputs(algorithm.spec, algorithm.layouts.memory_size)
    rows = describe(layout | policy_noise(algorithm.spec), BATCH)
    inputs = {**rows, "exploration": SCALAR, **weights}
    return lower(lambda arrays: algorithm.act(arrays, arrays), inputs, opset=OPSET)


def evaluating_graph(algorithm: Functions, weights: State) -> onnx.ModelProto:
    """Gives the critic's values for as many rows as a minibatch has."""
    inputs = {**describe(algorithm.layouts.evaluated, algorithm.layouts.minibatch_rows), **weights}
    return lower(lambda arrays: algorithm.evaluate(arrays, arrays), inputs, opset=OPSET)


def learning_graph(algorithm: Trainable[Any, Any], weights: State) -> onnx.ModelProto:
    """Takes one gradient step."""

    def learn(arrays: Named) -> Named:
        new, metrics = algorithm.update(arrays, arrays)
        return metrics | {NEW + name: array for name, array in new.items()}

    rows = describe(algorithm.layouts.learned_from, algorithm.layouts.minibatch_rows)
    scheduled = dict.fromkeys(algorithm.hyper.scheduled(0, 1), SCALAR)
    return lower(learn, {**rows, **scheduled, **weights}, opset=OPSET)
