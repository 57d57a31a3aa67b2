"""PPO's losses and its optimiser, against slow formulas."""

import math
import statistics

import jax
import numpy as np
import pytest
from helpers import make_settings, make_spec, random_minibatch
from tiny_games import tiny_config

from playsmith.algorithms.base import adam_init, adam_step
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.algorithms.factory import make_algorithm
from playsmith.algorithms.ppo import clipped_policy_loss, value_loss
from playsmith.settings.hyperparameters import EPSILON_FLOOR, anneal
from playsmith.trainers.minibatches import plan_minibatches

SHARED = {
    name: np.float32(x) for name, x in {"learning_rate": 1e-3, "epsilon": 0.2, "beta": 0.01}.items()
}


@pytest.mark.parametrize("joint", [False, True])
def test_policy_loss_and_gradient_match_the_paper(joint):
    rng = np.random.default_rng(0)
    new, old = rng.normal(scale=0.2, size=(2, 60, 3))
    advantage, valid = rng.normal(size=60), rng.random(60) < 0.8
    old[~valid] = advantage[~valid] = np.nan  # padding must not count

    def ratios(new, t):
        each = [math.exp(a) / math.exp(b) for a, b in zip(new[t], old[t], strict=True)]
        return [math.prod(each)] if joint else each

    def slow(new):
        return -statistics.fmean(
            min(ratio * advantage[t], min(1.2, max(0.8, ratio)) * advantage[t])
            for t in np.flatnonzero(valid)
            for ratio in ratios(new, t)
        )

    (loss, metrics), gradient = jax.value_and_grad(clipped_policy_loss, has_aux=True)(
        new, old, advantage, valid, epsilon=0.2, joint=joint
    )
    assert float(loss) == pytest.approx(slow(new), rel=1e-4)
    nudges = 1e-6 * np.eye(new.size).reshape(-1, *new.shape)
    slopes = [(slow(new + nudge) - slow(new - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(np.ravel(gradient), slopes, atol=1e-6)

    outside = [abs(ratio - 1) > 0.2 for t in np.flatnonzero(valid) for ratio in ratios(new, t)]
    assert float(metrics["clip_fraction"]) == pytest.approx(statistics.fmean(outside))
    whole = np.exp((new - old)[valid].sum(axis=1))
    assert float(metrics["kl"]) == pytest.approx(np.mean(whole - 1 - np.log(whole)), rel=1e-4)


def test_value_loss_is_the_mean_squared_error_of_valid_rows():
    value, target = np.array([[1.0], [5.0], [-2.0]]), np.array([[3.0], [np.nan], [-1.0]])
    assert float(value_loss(value, target, np.array([True, False, True]))) == (4 + 1) / 2


@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_adam_matches_kingma_and_ba(max_norm):
    rng = np.random.default_rng(0)
    expected, first, second = rng.normal(size=4), 0, 0
    model = {"a": expected[:1].astype(np.float32), "b": expected[1:].astype(np.float32)}
    moments = adam_init(model)
    for t in range(1, 9):
        g = rng.normal(size=4) * 0.3
        model, moments, norm = adam_step(
            model, {"a": g[:1], "b": g[1:]}, moments, learning_rate=0.1, max_norm=max_norm
        )
        assert float(norm) == pytest.approx(np.linalg.norm(g))
        g *= min(1, (max_norm or np.inf) / np.linalg.norm(g))
        first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g * g
        expected -= 0.1 * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(np.r_[model["a"], model["b"]], expected, atol=2e-5)


@pytest.fixture(scope="module", params=[False, True], ids=["separate", "shared"])
def ppo(request):
    config = tiny_config(1, memory=True, batch_size=32, shared_critic=request.param)
    return make_algorithm("Test", make_spec(), make_settings(config))


def test_the_whole_loss_weighs_its_parts_and_ignores_padding(ppo):
    rng = np.random.default_rng(0)
    state, batch, junk = ppo.init(rng), random_minibatch(rng, ppo), random_minibatch(rng, ppo)
    batch["valid"] = (np.arange(32) % 16 < [*[3] * 16, *[16] * 16]).astype(np.float32)
    padding = batch["valid"] == 0
    other = {name: column.copy() for name, column in batch.items()}
    for name in other.keys() - {"valid"}:
        other[name][padding] = junk[name][padding] * (
            1 if name in ("discrete", "action_masks") else 50
        )

    update = jax.jit(ppo.update)
    jax.tree.map(
        np.testing.assert_array_equal, update(state, batch | SHARED), update(state, other | SHARED)
    )
    loss, parts = jax.jit(ppo.loss)(ppo.model(state), None, batch | SHARED)
    expected = parts["policy_loss"] + 0.5 * parts["value_loss"] - 0.01 * parts["entropy"]
    assert float(loss) == pytest.approx(float(expected), abs=1e-6)


def test_replaying_what_was_played_gives_a_ratio_of_one(ppo):
    """Fails if a sequence starts from any memory but the one held before its first step."""
    rng = np.random.default_rng(1)
    state, batch = ppo.init(rng), random_minibatch(rng, ppo)
    state["model.actor.head.mean.weight"] *= 30  # so that the memory matters
    act, memory = jax.jit(ppo.act), batch["memory"][:1].copy()
    for row in range(32):
        batch["memory"][row] = memory
        inputs = {name: column[row : row + 1] for name, column in batch.items()}
        noise = {"normal_noise": rng.normal(size=(1, 2)), "uniform_noise": rng.random((1, 5))}
        outputs = act(state, inputs | noise | {"exploration": 1.0})
        memory = outputs["next_memory"]
        for name in "raw_continuous", "discrete", "log_prob":
            batch[name][row] = outputs[name]

    update = jax.jit(ppo.update)
    assert float(update(state, batch | SHARED)[1]["kl"]) < 1e-6
    batch["memory"] = np.roll(batch["memory"], -1, axis=0)
    assert float(update(state, batch | SHARED)[1]["kl"]) > 1e-3


def test_one_compiled_call_equals_single_steps_and_compiles_once(ppo, monkeypatch):
    rng = np.random.default_rng(2)
    start, batches = ppo.init(rng), [random_minibatch(rng, ppo) for _ in range(5)]
    expected, total, step = start, 0, jax.jit(ppo.update)
    for batch in batches:
        expected, metrics = step(expected, batch | SHARED)
        total += float(metrics["value_loss"])

    traces, loss = [], ppo.loss
    monkeypatch.setattr(ppo, "loss", lambda *args: traces.append(1) or loss(*args))
    jax.clear_caches()
    learner, state, summed = CompiledLearner(ppo), start, 0
    for some in batches[:3], batches[3:]:
        state, sums = learner.update(state, jax.tree.map(lambda *x: np.stack(x), *some), SHARED)
        summed += sums["value_loss"]
    assert len(traces) == 1
    assert summed == pytest.approx(total, rel=1e-5)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), state, expected)


def test_linear_schedules_end_at_their_floor():
    line = [anneal("linear", 0.3, EPSILON_FLOOR, step, 2**33) for step in (0, 2**32, 2**33, 2**34)]
    assert line == pytest.approx([0.3, 0.2, 0.1, 0.1])
    assert anneal("linear", 0.05, EPSILON_FLOOR, 10, 10) == 0.1
    assert anneal("constant", 0.3, EPSILON_FLOOR, 10, 10) == 0.3


@pytest.mark.parametrize(
    ("rows", "minibatches"), [(1, 1), (32, 1), (33, 1), (47, 1), (48, 2), (261, 8)]
)
def test_only_less_than_half_a_minibatch_sits_out_and_not_for_ever(rows, minibatches):
    epochs = plan_minibatches(np.random.default_rng(0), np.arange(rows)[:, None], 32, 20)
    epochs = epochs.reshape(20, minibatches, 32)
    for epoch in epochs:
        dealt = epoch[epoch >= 0]
        assert len(set(dealt)) == len(dealt) == min(rows, 32 * minibatches)
        assert np.ptp((epoch >= 0).sum(axis=1)) <= 1
    assert set(epochs.ravel()) - {-1} == set(range(rows))
