"""Whatever runs a behavior's acting and its updates gives what plain JAX gives."""

import importlib.util

import jax
import numpy as np
import pytest
from helpers import RUN, SENSES, make_settings, make_spec, random_masks, random_minibatch, train
from tiny_games import dqn_config, grid, recall, recall_config, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.experience.columns import draw_noise, policy_inputs, policy_noise
from playsmith.experience.normalizer import normalizer_inputs
from playsmith.runner import executors, native_program
from playsmith.runner.behavior import Behavior

SHORT = {"memory": {"memory_size": 8, "sequence_length": 4}, "normalize": True}
NARROW = {"hidden_units": 8}
HYBRID, CAMERA = make_spec(), make_spec(SENSES[:1], 0, (3,))
TWO_SIGNALS = {"reward_signals": {"extrinsic": {}, "rnd": {}}}
# The spec, the config, and with the native runtime the actor and the learner.
CASES = {
    "ppo": (HYBRID, tiny_config(1, trainer=TWO_SIGNALS, target_kl=0.01), "Native", "SideBySide"),
    "ppo-memory": (HYBRID, tiny_config(1, network=SHORT, batch_size=16), "Native", "SideBySide"),
    "ppo-clipped": (HYBRID, tiny_config(1, max_grad_norm=0.1), "Native", "Native"),
    "ppo-shared": (HYBRID, tiny_config(1, shared_critic=True), "Native", "Native"),
    "ppo-camera": (CAMERA, tiny_config(1, network=NARROW, batch_size=4), "Frozen", "SideBySide"),
    "sac": (HYBRID, sac_config(1, network={"normalize": True}), "Native", "Native"),
    "dqn-camera": (CAMERA, dqn_config(network=NARROW, batch_size=4), "Bound", "Compiled"),
}


@pytest.fixture(scope="module", params=[*CASES, "ppo-memory without the runtime"])
def behavior(request):
    name, *without = request.param.split()
    spec, config, *kinds = CASES[name]
    with pytest.MonkeyPatch.context() as patch:
        if without:
            patch.setattr(executors, "executor", lambda: None)
            kinds[0] = "Bound"
        else:
            pytest.importorskip("ziglang")
        made = Behavior("Test", spec, make_settings(config), 0)
    parts = made.trainer._runner.graph, made.trainer.schedule._learner
    assert all(type(part).__name__.startswith(x) for part, x in zip(parts, kinds, strict=True))
    return made


def assert_close(actual, expected):
    assert actual.keys() >= {name for name, array in expected.items() if np.size(array)}
    for name, array in actual.items():
        np.testing.assert_allclose(array, expected[name], rtol=2e-4, atol=2e-5, err_msg=name)


def test_acting_follows_changing_weights_and_numbers_of_agents(behavior):
    rng, algorithm, spec = np.random.default_rng(0), behavior.algorithm, behavior.trainer.spec
    normalizer = normalizer_inputs(behavior.trainer.learned.normalizer)
    rivals = [algorithm.init(rng) | normalizer for _ in range(3)]
    act, results = jax.jit(algorithm.act), []
    for count, rival in (3, 0), (3, 1), (1, 0), (50, 2), (3, 0), (25, 1), (3, 1):
        rows = {
            name: (rng.random((count, *shape)) * (255 if len(shape) == 3 else 1)).astype(dtype)
            for name, (shape, dtype) in policy_inputs(spec, algorithm.layouts.memory_size).items()
        }
        rows["action_masks"] = random_masks(rng, spec.actions, count).astype(np.float32)
        rows |= draw_noise(rng, policy_noise(spec), count)
        feed = rivals[rival] | rows | {"exploration": np.array(rng.random(), np.float32)}
        results.append((behavior.trainer._runner.graph(feed), act(feed, feed)))
    for actual, expected in results:  # only now, since no call may change an earlier one's
        assert_close(actual, expected)
        assert actual["discrete"].dtype == np.int32


def test_updates_are_single_gradient_steps_and_leave_earlier_states_alone(behavior):
    rng, algorithm = np.random.default_rng(0), behavior.algorithm
    learner, start = behavior.trainer.schedule._learner, dict(behavior.trainer.learned.state)
    shared, _ = behavior.trainer.schedule._shared(behavior.trainer.learned.normalizer, 0)
    step, states, expected = jax.jit(algorithm.update), [start], [dict(start)]
    for count, origin in (1, 0), (3, 1), (2, 2), (2, 1):  # the last goes back, as after a NaN
        batches, state, totals = [], expected[origin], {}
        for _ in range(count):
            batches.append(random_minibatch(rng, algorithm))
            new, metrics = step(state, batches[-1] | shared)
            state = state | new
            totals = {name: totals.get(name, 0) + float(x) for name, x in metrics.items()}
        stacked = {name: np.stack([each[name] for each in batches]) for name in batches[0]}
        actual, sums = learner.update(states[origin], stacked, shared)
        norm = sums.pop("gradient_norm"), totals.pop("gradient_norm")
        assert norm[0] == pytest.approx(norm[1], rel=1e-4 if count == 1 else 0.1)
        assert sums == pytest.approx(totals, rel=1e-3, abs=1e-5)
        states.append(actual)
        expected.append(state)
    for actual, state in zip(states, expected, strict=True):
        assert_close(actual, state)
    if names := algorithm.layouts.evaluated:
        rows = {x: np.concatenate([batches[0][x], batches[1][x][:4]]) for x in names}
        values = jax.jit(algorithm.evaluate)(expected[-1], rows | shared)
        assert_close(learner.evaluate(states[-1], rows, shared), values)


@pytest.fixture
def forgotten_executor():
    native_program.executor.cache_clear()
    yield
    native_program.executor.cache_clear()


@pytest.mark.parametrize("trouble", ["no compiler", "a failed build"])
def test_training_needs_no_native_runtime(trouble, forgotten_executor, monkeypatch, caplog):
    def refuse(*_):
        raise PlaysmithError("The disk is full.")

    find, found = importlib.util.find_spec, trouble == "a failed build"
    monkeypatch.setattr(native_program, "cached_build", refuse)
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: found if x == "ziglang" else find(x))
    assert train(recall_config(300), recall).steps["Recall"] >= 300
    assert caplog.text.count("without the native runtime") == found


@pytest.mark.parametrize("threaded", [False, True])
def test_halves_on_two_threads_reproduce_a_model(threaded):
    config, models = tiny_config(1000, trainer={"threaded": threaded}), set()
    for _ in range(2):
        train(config, grid, force=True)
        models.add((RUN / "Grid.onnx").read_bytes())
    assert len(models) == 1
