"""An algorithm's functions as ONNX graphs that take their weights as inputs."""

from typing import Any

import jax
import numpy as np
import onnx

from playsmith.algorithms.base import Algorithm, Named
from playsmith.experience.columns import Layout, policy_inputs, policy_noise
from playsmith.experience.moments import blank_normalizer, normalizer_inputs
from playsmith.export.lowering import BATCH, lower
from playsmith.runtime.learner import NEW
from playsmith.trainers.protocols import State

OPSET = 15
_SCALAR = jax.ShapeDtypeStruct((), np.float32)


def describe(layout: Layout, rows: Any) -> dict[str, jax.ShapeDtypeStruct]:
    """Unity's runtimes have no bytes, so a graph takes an image as floats from 0 to 1."""
    return {
        name: jax.ShapeDtypeStruct((rows, *shape), np.float32 if dtype is np.uint8 else dtype)
        for name, (shape, dtype) in layout.items()
    }


def acting_graph(algorithm: Algorithm, state: State) -> onnx.ModelProto:
    """Decides for any number of agents."""
    layout = policy_inputs(algorithm.spec, algorithm.layouts.memory_size)
    rows = describe(layout | policy_noise(algorithm.spec), BATCH)
    inputs = {**rows, "exploration": _SCALAR, **_weights(algorithm, state)}
    return lower(lambda arrays: algorithm.act(arrays, arrays), inputs, opset=OPSET)


def evaluating_graph(algorithm: Algorithm, state: State) -> onnx.ModelProto:
    """Gives the critic's view of as many rows as a minibatch has."""
    layouts = algorithm.layouts
    inputs = describe(layouts.evaluated, layouts.minibatch_rows) | _weights(algorithm, state)
    return lower(lambda arrays: algorithm.evaluate(arrays, arrays), inputs, opset=OPSET)


def learning_graph(algorithm: Algorithm, state: State) -> onnx.ModelProto:
    """Takes one gradient step."""

    def learn(arrays: Named) -> Named:
        new, metrics = algorithm.update(arrays, arrays)
        return metrics | {NEW + name: array for name, array in new.items()}

    layouts = algorithm.layouts
    rows = describe(layouts.learned_from, layouts.minibatch_rows)
    inputs = {**rows, **dict.fromkeys(layouts.scheduled, _SCALAR), **_weights(algorithm, state)}
    return lower(learn, inputs, opset=OPSET)


def _weights(algorithm: Algorithm, state: State) -> dict[str, Any]:
    normalizer = blank_normalizer(algorithm.spec, algorithm.settings.normalizes)
    return {**normalizer_inputs(normalizer), **state}
