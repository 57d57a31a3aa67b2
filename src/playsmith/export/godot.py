"""The policy file for the ONNX runner of the Godot RL Agents plugin."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jaxtyping import Array

from playsmith.algorithms.base import Algorithm
from playsmith.export.lowering import BATCH, lower
from playsmith.networks.actions import one_hots, split_branches
from playsmith.spec import Arrays
from playsmith.trainers.learner import State

OPSET = 17  # the plugin's own, and within reach of the ONNX Runtime 1.15 that it ships
_CERTAIN = 100.0  # a logit so far above 0 that sampling takes nothing else


def runner_lacks(algorithm: Algorithm[Any, Any]) -> list[str]:
    """What a policy needs and the plugin's runner does not have."""
    images = any(sensor.rank == 3 for sensor in algorithm.spec.observations)
    return ["memory"] * bool(algorithm.network.memory_size) + ["images"] * images


def godot_model(algorithm: Algorithm[Any, Any], state: State, weights: Arrays) -> onnx.ModelProto:
    """`output` has each action in its declared order: a branch's logits, or a block's means."""
    spec, actions = algorithm.spec, algorithm.spec.actions
    inputs = {
        key: jax.ShapeDtypeStruct((BATCH, *shape), np.float32)
        for key, shape in spec.observation_shapes.items()
    }
    inputs["state_ins"] = jax.ShapeDtypeStruct((BATCH,), np.float32)

    def policy(arrays: dict[str, Array]) -> dict[str, Any]:
        rows = arrays["state_ins"].shape[0]
        arrays["action_masks"] = jnp.ones((rows, actions.choices))
        arrays["memory"] = jnp.zeros((rows, 0))
        _, greedy, _ = algorithm.play(arrays, arrays, jnp.zeros_like, jnp.zeros_like)
        if hasattr(algorithm.model(arrays), "actor"):
            logits = algorithm.policy(arrays, arrays)[0].logits
        else:  # it has no distribution, and always takes its best choice
            logits = _CERTAIN * one_hots(actions, greedy.discrete)
        branches, blocks = split_branches(actions, logits), []
        for part, at in actions.part_columns:
            if isinstance(at, int):
                blocks.append(branches[at])
                continue
            blocks.append(jax.lax.slice_in_dim(greedy.continuous, at.start, at.stop, axis=1))
            if actions.branches:  # the runner then skips as many values, as standard deviations
                blocks.append(jnp.zeros((rows, part.size)))
        return {"output": jnp.concatenate(blocks, axis=1), "state_outs": arrays["state_ins"]}

    constants = {name: np.asarray(array) for name, array in state.items()} | weights
    model = lower(policy, inputs, opset=OPSET, constants=constants, required=inputs)
    _rename(model.graph, {key: sensor.name for key, sensor in spec.sensors.items()})
    return model


def _rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    """Give inputs the game's names. Every inner value gets a prefix, to stay clear of them."""
    names = names | {name: name for name in ("", "state_ins", "output", "state_outs")}
    for value in *graph.input, *graph.initializer:
        value.name = names.get(value.name, f"playsmith/{value.name}")
    for node in graph.node:
        for values in node.input, node.output:
            values[:] = [names.get(name, f"playsmith/{name}") for name in values]
