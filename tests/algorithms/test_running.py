"""The running numbers of a learner, against plain averages and simulated returns."""

import numpy as np
import pytest

from playsmith.algorithms.running import (
    LEAST_PACE,
    TYPICAL_RETURN,
    RunningMeans,
    next_pace,
    return_unit,
    reward_facts,
)


def test_means_weigh_minibatches_alike_until_the_span_and_then_forget():
    rng, running, each = np.random.default_rng(0), RunningMeans.blank(2, span=5), []
    for _ in range(8):
        rows, valid = rng.normal(size=(6, 2)).astype("f4"), np.arange(6) < rng.integers(1, 7)
        each.append(rows[valid].mean(axis=0))
        rows[~valid] = np.nan
        running = running.including(rows, valid).including(rows, np.zeros(6, bool))
    expected = np.mean(each[:5], axis=0)
    for late in each[5:]:
        expected = 0.8 * expected + 0.2 * late
    np.testing.assert_allclose(running.means, expected, atol=1e-6)


@pytest.mark.parametrize(("mean", "spread"), [(-1, 0), (0, 30), (1e-3, 1e-2)])
def test_the_unit_follows_the_size_of_a_return(mean, spread):
    rewards = np.random.default_rng(0).normal(mean, spread, (2000, 100))
    returns = rewards @ 0.9 ** np.arange(100)
    facts = reward_facts(rewards.reshape(-1, 1), np.full((rewards.size, 1), 0.9))
    size = TYPICAL_RETURN * return_unit(np.asarray(facts).mean(axis=0, dtype=float))
    assert size == pytest.approx(np.sqrt(np.mean(returns**2)), rel=0.05)


@pytest.mark.parametrize("means", [(0, 0, 0.9), (1, 1, 1), (0, 0, 0)])
def test_the_unit_can_always_be_divided_by(means):
    assert 0 < return_unit(np.float32(means)) < np.inf


def test_the_pace_settles_where_the_divergence_meets_its_target_or_at_its_limits():
    def settled(kl_at_full_pace):
        pace = np.float32(1)
        for _ in range(400):
            pace = next_pace(pace, kl_at_full_pace * pace**2, 0.03)
        return pace

    assert [settled(kl) for kl in (0.001, 3.0, np.inf)] == pytest.approx([1, 0.1, LEAST_PACE], 1e-3)
