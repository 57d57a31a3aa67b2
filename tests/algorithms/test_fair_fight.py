"""The dial against simulated players, and what eased play may and may not do."""

import jax
import numpy as np
import pytest

from playsmith.algorithms.fair_fight import MOST_LATE, Dial, ease_action, turn_dial
from playsmith.networks.actions import GameAction, apply_mask, best_choices
from playsmith.spec import ActionSpec

RUNS, SLOPE = 40, 13  # the log-odds of winning that the whole dial is worth
HYBRID = ActionSpec(1, (5, 2))
turn = jax.jit(turn_dial)


def fights(even_at, target, crowd=0, dial=None):
    """Results and chances `[fight, run]` against players who draw level at the ease `even_at`."""
    rng, dial = np.random.default_rng(0), dial or Dial(*np.zeros((6, RUNS), np.float32))
    begun_at, results, chances = [dial.ease] * (crowd + 1), [], []
    for even in even_at:
        chances.append(1 / (1 + np.exp(SLOPE * (np.asarray(begun_at.pop(0)) - even))))
        results.append(np.float32(rng.random(RUNS) < chances[-1]))
        dial = turn(dial, results[-1], np.float32(target), np.float32(crowd))
        begun_at.append(dial.ease)
    return np.array(results), np.array(chances), dial


@pytest.mark.parametrize("target", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("ends", [(0.85, 0.85), (0.2, 0.2), (0.8, 0.4), (0.3, 0.7)])
def test_the_win_rate_settles_on_the_target_by_close_fights(ends, target):
    results, chances, _ = fights(np.linspace(*ends, 230), target)
    assert np.median(np.abs(results[30:].mean(axis=0) - target)) < 0.05
    assert np.median(chances[30:].std(axis=0)) < 0.12


def test_the_climb_of_a_character_that_learns_is_not_taken_for_a_trend_in_the_player():
    learning, improving = np.linspace(-0.3, 8, 230), np.linspace(0.8, 0, 230)
    results, *_ = fights(np.minimum(learning, improving), 0.5)
    assert results[30:].mean() == pytest.approx(0.5, abs=0.04)


def test_a_crowd_whose_results_come_late_does_not_make_the_dial_swing():
    results, chances, _ = fights([0.5] * 1500, 0.5, crowd=31)
    assert results[700:].mean() == pytest.approx(0.5, abs=0.03)
    assert np.median(chances[700:].std(axis=0)) < 0.08


@pytest.mark.parametrize("thrown", [100, 2000])
def test_wins_at_full_ease_are_made_up_for_within_ten_real_fights_however_many(thrown):
    *_, dial = fights([0.3] * 100 + [5] * thrown, 0.5)
    assert (dial.ease == 1).all()
    _, chances, _ = fights([0.3] * 10, 0.5, dial=dial)
    assert np.median(chances[-1]) > 0.35


@pytest.mark.parametrize(("before", "after"), [(0.9, 0.35), (0.35, 0.9)])
def test_a_settled_dial_follows_a_sudden_change_of_player_within_fifteen_fights(before, after):
    results, *_ = fights([before] * 200 + [after] * 15, 0.5)
    turned = results[200:].min(axis=0) < results[200:].max(axis=0)
    assert turned.mean() > 0.9


@pytest.mark.parametrize("target", [0, 1])
def test_a_target_that_is_never_met_takes_the_dial_to_its_end(target):
    *_, dial = fights([5 - 10 * target] * 20, target)
    assert (dial.ease == 1 - target).all()
    assert np.isfinite(dial).all()


def test_with_no_target_there_is_no_ease_and_the_win_rate_is_still_kept():
    *_, dial = fights([0.5] * 10, 0.5)
    assert (fights([0.5], -1, dial=dial)[2].ease == 0).all()
    results, _, dial = fights([0.0] * 50, -1)
    np.testing.assert_allclose(dial.win_rate, results.mean(axis=0), atol=1e-5)


def eased(ease, has_earlier, rows=4000):
    rng = np.random.default_rng(0)
    mask = np.float32(rng.random((rows, 7)) < 0.7)
    mask[np.arange(rows), rng.integers(5, size=rows)] = mask[:, 6] = 1
    scores = apply_mask(rng.standard_normal((rows, 7), np.float32), mask)
    own = GameAction(rng.random((rows, 1), np.float32), best_choices(HYBRID, scores))
    earlier, noise = rng.standard_normal((rows, 8), np.float32), rng.random((rows, 2), np.float32)
    flags = np.full((rows, 1), has_earlier, np.float32)
    arguments = own, scores, mask, earlier, flags, np.float32(ease), noise
    action, _, overruled = jax.jit(ease_action, static_argnums=0)(HYBRID, *arguments)
    return jax.tree.map(np.asarray, (action, overruled > 0, own, scores, mask, earlier))


def test_without_ease_the_action_is_the_policy_s_own():
    action, overruled, own, *_ = eased(0, has_earlier=1)
    jax.tree.map(np.testing.assert_array_equal, action, own)
    assert not overruled.any()


def test_a_choice_is_n_places_down_with_the_chance_ease_to_the_n_and_never_the_worst():
    action, overruled, own, scores, mask, _ = eased(0.6, has_earlier=0)
    np.testing.assert_array_equal(action.continuous, own.continuous)
    taken = np.take_along_axis(scores, action.discrete[:, :1], 1)
    places, allowed = (scores[:, :5] > taken).sum(axis=1), mask[:, :5].sum(axis=1)
    for count, lowest in (1, 0), (2, 1), (3, 1), (4, 2), (5, 3):
        assert places[allowed == count].max() == lowest
    for place in 1, 2, 3:
        assert (places[allowed == 5] >= place).mean() == pytest.approx(0.6**place, abs=0.05)
    np.testing.assert_array_equal(overruled[allowed > 1], places[allowed > 1] > 0)


def test_a_late_reaction_keeps_the_earlier_intention_within_today_s_mask():
    action, overruled, _, _, mask, earlier = eased(0.5, has_earlier=1)
    late = action.continuous[:, 0] == earlier[:, 0]
    assert late.mean() == pytest.approx(0.5 * MOST_LATE, abs=0.03)
    wanted = np.where(mask[:, :5] > 0, earlier[:, 1:6], -np.inf).argmax(axis=1)
    np.testing.assert_array_equal(action.discrete[late, 0], wanted[late])
    assert overruled[late].all()
    assert np.take_along_axis(mask, action.discrete + np.array([0, 5]), 1).all()
