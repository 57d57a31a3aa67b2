"""An algorithm's functions as ONNX graphs that take their weights as inputs."""

from typing import Any

import jax
import numpy as np
import onnx

from playsmith.algorithms.base import Algorithm
from playsmith.experience.columns import Layout, policy_inputs, policy_noise
from playsmith.experience.moments import blank_normalizer, normalizer_inputs
from playsmith.export.lowering import BATCH, lower
from playsmith.trainers.protocols import State

OPSET = 15
_SCALAR = jax.ShapeDtypeStruct((), np.float32)


def describe(layout: Layout, rows: Any) -> dict[str, jax.ShapeDtypeStruct]:
    return {
        name: jax.ShapeDtypeStruct((rows, *column.shape), column.dtype)
        for name, column in layout.items()
    }


def acting_graph(algorithm: Algorithm, state: State) -> onnx.ModelProto:
    """Decides for any number of agents."""
    spec, network = algorithm.spec, algorithm.settings.network_settings
    rows = describe(policy_inputs(spec, network.memory_size) | policy_noise(spec), BATCH)
    normalizer = normalizer_inputs(blank_normalizer(spec, network.normalize))
    inputs = {**rows, "exploration": _SCALAR, **normalizer, **state}
    return lower(lambda arrays: algorithm.act(arrays, arrays), inputs, opset=OPSET)
