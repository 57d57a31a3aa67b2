"""The action head and the memory, against slow formulas."""

import math
import statistics

import jax
import numpy as np
import pytest
from helpers import random_masks

from playsmith.networks.actions import ActionDistribution, RawAction, apply_mask, flatten
from playsmith.networks.layers import LSTM
from playsmith.spec import ActionSpec

SPECS = [ActionSpec(2, ()), ActionSpec(0, (3, 1, 4)), ActionSpec(3, (2, 5))]


def random_policy(rng, spec, rows):
    mask = random_masks(rng, spec, rows)
    logits = rng.normal(size=mask.shape).astype(np.float32) * 2
    mean = rng.normal(size=(rows, spec.continuous)).astype(np.float32)
    log_sigma = rng.normal(size=(1, spec.continuous)).astype(np.float32) / 2
    masked = apply_mask(logits, mask.astype(np.float32))
    return ActionDistribution(mean, log_sigma, masked, spec), logits, mask


def probabilities(logits, mask):
    weights = [math.exp(x) * allowed for x, allowed in zip(logits, mask, strict=True)]
    return [weight / sum(weights) for weight in weights]


def sample(rng, policy, spread=1.0):
    normal = rng.standard_normal(policy.mean.shape, np.float32)
    return policy.sample(normal, rng.random(policy.logits.shape, np.float32), spread)


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_log_probability_and_entropy_match_their_definitions(spec):
    rng = np.random.default_rng(0)
    policy, logits, mask = random_policy(rng, spec, 30)
    action = jax.tree.map(np.asarray, sample(rng, policy))
    log_prob, entropy = np.asarray(policy.log_prob(action)), np.asarray(policy.entropy())

    for row in range(30):
        expected, gaussian_entropies, branch_entropy = [], [], 0
        for mean, log_sigma, x in zip(
            policy.mean[row], policy.log_sigma[0], action.continuous[row], strict=True
        ):
            normal = statistics.NormalDist(mean, math.exp(log_sigma))
            expected.append(math.log(normal.pdf(x)))
            gaussian_entropies.append(math.log(math.tau * math.e * normal.variance) / 2)
        for branch, choice in zip(spec.branch_slices, action.discrete[row], strict=True):
            p = probabilities(logits[row, branch], mask[row, branch])
            expected.append(math.log(p[choice]))
            branch_entropy -= sum(q * math.log(q) for q in p if q)
        np.testing.assert_allclose(log_prob[row], expected, atol=1e-5)
        assert entropy[row] == pytest.approx(
            statistics.fmean(gaussian_entropies or [0]) + branch_entropy, abs=1e-5
        )


def test_samples_follow_the_distribution():
    rng, spec, count = np.random.default_rng(1), SPECS[2], 40_000
    one, logits, mask = random_policy(rng, spec, 1)
    policy = ActionDistribution(
        one.mean.repeat(count, 0), one.log_sigma, one.logits.repeat(count, 0), spec
    )
    continuous, discrete = map(np.asarray, sample(rng, policy))
    np.testing.assert_allclose(continuous.mean(axis=0), one.mean[0], atol=0.04)
    np.testing.assert_allclose(continuous.std(axis=0), np.exp(one.log_sigma[0]), rtol=0.02)
    for index, branch in enumerate(spec.branch_slices):
        shares = np.bincount(discrete[:, index], minlength=spec.branches[index]) / count
        np.testing.assert_allclose(
            shares, probabilities(logits[0, branch], mask[0, branch]), atol=0.01
        )


def test_greedy_takes_the_mean_and_the_best_allowed_choice():
    rng = np.random.default_rng(2)
    policy, logits, mask = random_policy(rng, SPECS[2], 50)
    best = [np.where(mask, logits, -np.inf)[:, part].argmax(1) for part in SPECS[2].branch_slices]
    for action in policy.greedy(), sample(rng, policy, spread=0.0):
        np.testing.assert_array_equal(action.continuous, policy.mean)
        np.testing.assert_array_equal(action.discrete, np.stack(best, axis=1))


def test_no_noise_lifts_one_of_998_masked_choices():
    spec, mask = ActionSpec(0, (1000,)), np.zeros((1, 1000), np.float32)
    mask[0, [17, 900]] = 1
    empty = np.zeros((1, 0), np.float32)

    def policy(logits):
        return ActionDistribution(empty, empty, apply_mask(logits, mask), spec)

    logits = 100 * (1 - 2 * mask)
    action = policy(logits).sample(empty, 1 - mask)  # the worst noise: 0 where allowed, else 1
    assert int(action.discrete[0, 0]) in (17, 900)
    assert float(policy(logits).entropy()[0]) == pytest.approx(math.log(2))
    gradient = jax.grad(lambda x: policy(x).log_prob(action).sum() + policy(x).entropy().sum())(
        logits
    )
    assert np.flatnonzero(gradient).tolist() == [17, 900]


def test_flattening_puts_game_scale_values_before_one_hots():
    action = RawAction(np.array([[1.5, -7.0]], np.float32), np.array([[2, 0]], np.int32))
    policy, _, _ = random_policy(np.random.default_rng(0), ActionSpec(2, (3, 2)), 1)
    flat = flatten(policy.spec, *policy.in_game_scale(action))
    np.testing.assert_allclose(flat, [[0.5, -1, 0, 0, 1, 1, 0]])


def test_lstm_sequences_match_a_cell_stepped_by_hand():
    rng = np.random.default_rng(3)
    lstm = LSTM.create(rng, 3, 8)
    x, memory = (rng.normal(size=(10, n)).astype(np.float32) for n in (3, 8))
    outputs, memories = lstm(x, memory, 5)
    weight, bias, recurrent = map(np.asarray, jax.tree.leaves(lstm))

    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    for row in range(10):
        if row % 5 == 0:
            h, c = memory[row, :4], memory[row, 4:]
        i, f, g, o = (x[row] @ weight + h @ recurrent + bias).reshape(4, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        np.testing.assert_allclose(outputs[row], h, atol=1e-6)
        np.testing.assert_allclose(memories[row], np.r_[h, c], atol=1e-6)


def test_an_lstm_sequence_has_the_gradient_of_its_single_steps():
    rng = np.random.default_rng(0)
    lstm = LSTM.create(rng, 3, 8)
    x, start, weights = (rng.normal(size=(5, n)).astype(np.float32) for n in (3, 8, 4))

    def whole(lstm, x):
        return (lstm(x, start, 5)[0] * weights).sum()

    def stepped(lstm, x):
        total, memory = 0, start[:1]
        for row in range(5):
            output, memory = lstm(x[row : row + 1], memory, 1)
            total += (output[0] * weights[row]).sum()
        return total

    gradients = (jax.tree.leaves(jax.jit(jax.grad(f, (0, 1)))(lstm, x)) for f in (whole, stepped))
    for ours, expected in zip(*gradients, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
