"""The policy file: Unity's contract, and agreement with the network that was trained."""

import json

import jax
import numpy as np
import onnx
import pytest
from helpers import SENSES, make_settings, make_spec, make_steps, random_masks, signature
from tiny_games import tiny_config

from playsmith.runner.behavior import Behavior
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.policy import OnnxPolicy

VARIANTS = {
    "continuous": (make_spec((5,), 3, ()), {}),
    "discrete": (make_spec((2, 0, 3), 0, (4,)), {}),
    "hybrid with memory": (make_spec((8,), 2, (3, 2)), {"memory": True}),
    "sac that sees": (
        make_spec((3, *SENSES), 1, (2,)),
        {"trainer": {"trainer_type": "sac"}, "steps_per_update": 50},
    ),
}


def random_observations(rng, spec, count):
    return [
        rng.integers(256, size=(count, *each.shape), dtype=np.uint8)
        if each.pixels
        else 3 + 2 * rng.standard_normal((count, *each.shape), np.float32)
        for each in spec.observations
    ]


@pytest.fixture(scope="module", params=VARIANTS)
def behavior(request):
    """Trained on noise, fast enough that its weights and normaliser are far from their start."""
    spec, options = VARIANTS[request.param]
    config = tiny_config(
        999, network={"normalize": True, "num_layers": 2}, learning_rate=0.02, **options
    )
    behavior, rng = Behavior("Test", spec, make_settings(config), 0), np.random.default_rng(0)
    for _ in range(40):
        seen = zip(*random_observations(rng, spec, 8), strict=True)
        behavior.trainer.observe(
            make_steps(spec, [(i, x, rng.normal(), None) for i, x in enumerate(seen)])
        )
        behavior.trainer.learn()
        behavior.trainer.act()
    assert behavior.trainer.learned.normalizer["obs_0"].seen > 0
    return behavior


def test_names_types_and_shapes_follow_the_contract(behavior):
    model, spec = onnx.load_from_string(behavior.export()), behavior.trainer.spec
    memory = behavior.algorithm.network.memory_size
    real, whole, count = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, len(spec.actions.branches)
    expected = {f"obs_{i}": (real, ["batch", *s.shape]) for i, s in enumerate(spec.observations)}
    constants = {"version_number": [3], "memory_size": [memory]}
    if spec.actions.continuous:
        constants["continuous_action_output_shape"] = [spec.actions.continuous]
        for name in "continuous_actions", "deterministic_continuous_actions":
            expected[name] = real, ["batch", spec.actions.continuous]
    if count:
        constants["discrete_action_output_shape"] = [list(spec.actions.branches)]
        expected["action_masks"] = real, ["batch", spec.actions.choices]
        for name in "discrete_actions", "deterministic_discrete_actions":
            expected[name] = whole, ["batch", count]
    if memory:
        expected["recurrent_in"] = expected["recurrent_out"] = real, ["batch", 1, memory]
    expected |= {name: (real, list(np.shape(value))) for name, value in constants.items()}
    assert signature(model) == expected
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (6, [9])

    # Some loaders read a constant without running the graph: an initializer behind an Identity.
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, value in constants.items():
        (node,) = (node for node in model.graph.node if name in node.output)
        assert node.op_type == "Identity"
        assert onnx.numpy_helper.to_array(initializers[node.input[0]]).tolist() == value
    assert not [name for name in initializers if "critic" in name or "adam" in name]


def test_every_unity_runtime_has_its_operators(behavior, shared):
    runtimes = json.loads((shared / "interop/unity-onnx-operators.json").read_text())
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(behavior.export()))
    used = {node.op_type for node in model.graph.node}
    assert len(runtimes) >= 6
    for name, runtime in runtimes.items():
        assert used <= set(runtime["supported"]), name
    assert not used & {"Shape", "Expand", "Gemm"}  # which Barracuda only partly supports
    assert max(len(value.type.tensor_type.shape.dim) for value in model.graph.value_info) <= 4


@pytest.mark.parametrize("batch", [1, 37])
def test_it_agrees_with_the_network_over_whole_episodes(behavior, batch):
    trainer, rng = behavior.trainer, np.random.default_rng(batch)
    spec, graph, act = trainer.spec, OnnxGraph(behavior.export()), jax.jit(behavior.algorithm.act)
    memory = np.zeros((batch, behavior.algorithm.network.memory_size), np.float32)
    recurrent = memory[:, None]  # each side carries its own, so an error would build up
    for _ in range(100):
        mask = random_masks(rng, spec.actions, batch)
        inputs = dict(
            zip(spec.observation_keys, random_observations(rng, spec, batch), strict=True)
        )
        inputs["action_masks"] = mask.astype(np.float32)
        noise = {
            "normal_noise": np.ones((batch, spec.actions.continuous)),
            "uniform_noise": mask / 2,
        }
        greedy = inputs | noise | trainer.weights | {"memory": memory, "exploration": 0.0}
        expected, actual = (
            act(trainer.learned.state, greedy),
            graph(inputs | {"recurrent_in": recurrent}),
        )

        memory, recurrent = expected["next_memory"], actual.get("recurrent_out", recurrent)
        # Relative above 1: a cell can pass 10, where one float32 rounding is already 1e-6.
        assert (abs(recurrent[:, 0] - memory) <= 1e-5 * np.maximum(1, abs(memory))).all()
        for kind in "continuous", "discrete":
            if expected[kind].size:
                np.testing.assert_allclose(
                    actual[f"deterministic_{kind}_actions"], expected[kind], atol=1e-5, rtol=0
                )
        for index, branch in enumerate(spec.actions.branch_slices):
            for name in "discrete_actions", "deterministic_discrete_actions":
                assert mask[np.arange(batch), branch.start + actual[name][:, index]].all()


def test_its_samples_are_spread_as_in_training(behavior, tmp_path):
    trainer, rng, count = behavior.trainer, np.random.default_rng(0), 6000
    (tmp_path / "policy.onnx").write_bytes(behavior.export())
    seen = [sensor[0] for sensor in random_observations(rng, trainer.spec, 1)]
    steps = make_steps(trainer.spec, [(100 + agent, seen, 0.0, None) for agent in range(count)])
    exported = OnnxPolicy(tmp_path / "policy.onnx", deterministic=False, rng=rng).decide(steps)
    trainer.observe(steps)
    for ours, theirs in zip(trainer.act(), exported, strict=True):
        np.testing.assert_allclose(theirs.mean(axis=0), ours.mean(axis=0), atol=0.06)
        np.testing.assert_allclose(theirs.std(axis=0), ours.std(axis=0), atol=0.05)
    assert np.abs(exported.continuous).max(initial=0) <= 1


def test_blank_inputs_give_finite_outputs(behavior):
    graph = OnnxGraph(behavior.export())
    blank = {x.name: np.zeros([1, *x.shape[1:]], np.float32) for x in graph.session.get_inputs()}
    assert all(np.isfinite(output).all() for output in graph(blank).values())
