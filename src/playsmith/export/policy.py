"""The policy file, which follows the contract of Unity's ML-Agents package (model version 3)."""

import json
from typing import Any

import jax
import numpy as np
import onnx
from jaxtyping import Array

from playsmith.algorithms.base import Algorithm
from playsmith.experience.columns import policy_inputs
from playsmith.export.algorithm_graphs import describe
from playsmith.export.lowering import BATCH, lower
from playsmith.export.noise import normal_like, uniform_like
from playsmith.runtime.policy import METADATA_KEY, POLICY_FORMAT
from playsmith.spec import Arrays
from playsmith.trainers.learner import State

OPSET = 9  # the one opset that every generation of the package imports
MODEL_VERSION = 3


def policy_model(
    behavior: str, algorithm: Algorithm[Any, Any], state: State, weights: Arrays
) -> onnx.ModelProto:
    """`weights` has the normaliser, and may replace arrays of `state`."""
    spec, memory_size = algorithm.spec, algorithm.network.memory_size
    inputs = describe(policy_inputs(spec, memory_size), BATCH)
    del inputs["memory"]
    inputs["recurrent_in"] = jax.ShapeDtypeStruct((BATCH, 1, memory_size), np.float32)

    def policy(arrays: dict[str, Array]) -> dict[str, Any]:
        arrays["memory"] = arrays["recurrent_in"].squeeze(1)
        usual, greedy, memory = algorithm.play(arrays, arrays, normal_like, uniform_like)
        # Outputs with no elements are left out, as the contract wants for a missing action kind.
        continuous = [spec.actions.continuous] if spec.actions.continuous else []
        return {
            "version_number": np.array([MODEL_VERSION], np.float32),
            "memory_size": np.array([memory_size], np.float32),
            "continuous_actions": usual.continuous,
            "continuous_action_output_shape": np.array(continuous, np.float32),
            "deterministic_continuous_actions": greedy.continuous,
            "discrete_actions": usual.discrete,
            "discrete_action_output_shape": np.array([spec.actions.branches], np.float32),
            "deterministic_discrete_actions": greedy.discrete,
            "recurrent_out": memory[:, None],
        }

    model = lower(
        policy,
        inputs,
        opset=OPSET,
        constants={name: np.asarray(array) for name, array in state.items()} | weights,
        as_int64=("discrete_actions", "deterministic_discrete_actions"),
        required=spec.observation_keys,
    )
    header = {"format": POLICY_FORMAT.name, "version": POLICY_FORMAT.version}
    about = header | {"behavior": behavior, "spec": spec.to_json()}
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(about))
    return model
