"""Trials against the last good weights, where each set of weights is just its mean reward."""

import jax
import numpy as np
import pytest

from playsmith.algorithms.good_weights import Episode, Tally, Watch, plays_greedily, watch_episode

RUNS, LENGTH = 30, 100
step = jax.jit(watch_episode)


def follow(
    episodes, change, player=lambda episode: 0, crowd=0, learning=True, eased=False, proven=1
):
    """The watch, and what each snapshot is worth in the end. Rewards have a spread of 1.

    The learner gains `change(episode)`, and every snapshot loses `player(episode)`.
    """
    rng, runs, worth = np.random.default_rng(0), np.arange(RUNS), np.zeros((3, RUNS))
    watch = jax.tree.map(lambda first: np.full(RUNS, first, np.float32), Watch(proven=proven))
    begun_with = [worth[0].copy()] * (crowd + 1)
    for episode in range(episodes):
        reward = np.float32(begun_with.pop(0) - player(episode) + rng.standard_normal(RUNS))
        facts = *np.float32([LENGTH, crowd, crowd]), *np.bool_([learning, eased, episode >= 8])
        watch, (source, destination) = step(watch, Episode(reward, *facts))
        worth[np.int32(destination), runs] = worth[np.int32(source), runs]
        worth[0] += change(episode)
        begun_with.append(worth[np.int32(watch.playing), runs])
    return jax.tree.map(np.asarray, watch), worth


def test_a_tally_has_the_mean_and_its_variance():
    rewards, tally = np.random.default_rng(0).normal(1e4, 2, 12), Tally()
    for reward in np.float32(rewards):
        tally = tally.including(reward)
    assert tally.mean == pytest.approx(rewards.mean())
    assert tally.variance_of_mean == pytest.approx(rewards.var(ddof=1) / 12, rel=1e-2)


@pytest.mark.parametrize(("crowd", "within"), [(0, 70), (7, 200)])
def test_a_collapse_is_undone_and_what_was_learned_before_it_is_kept(crowd, within):
    watch, worth = follow(600 + within, lambda n: 0.02 * (n < 300) - 5 * (n == 600), crowd=crowd)
    assert (watch.restores > 0).mean() > 0.9
    assert np.median(worth[0]) > 5
    assert worth[np.int32(watch.frozen), np.arange(RUNS)].min() > 3


def test_weights_that_are_worse_than_the_shipped_from_the_start_are_undone():
    watch, worth = follow(90, lambda n: -5 * (n == 0))
    assert (watch.restores == 1).all()
    assert not worth[0].any()


@pytest.mark.parametrize("player", [lambda n: 0, lambda n: 5 * (n > 500), lambda n: n / 100])
def test_neither_luck_nor_a_better_player_is_taken_for_a_decline(player):
    watch, _ = follow(1000, lambda n: 0, player)
    assert watch.restores.sum() < 0.02 * watch.trials.sum()
    assert watch.trials.min() >= 3


def test_trials_become_rare_once_nothing_changes():
    steady, rising = (np.median(follow(1000, lambda n, x=x: x)[0].trials) for x in (0, 0.05))
    assert steady < 0.6 * rising


def test_fresh_weights_are_not_gone_back_to_but_what_they_learn_is_kept():
    watch, worth = follow(200, lambda n: -2 * (n == 20), proven=0)
    assert (watch.trials == 0).mean() > 0.9 and np.median(worth[0]) == -2
    watch, worth = follow(670, lambda n: 0.02 * (n < 300) - 5 * (n == 600), proven=0)
    assert np.median(worth[0]) > 5


def test_there_is_no_trial_while_paused():
    watch, _ = follow(200, lambda n: -5 * (n == 100), learning=False)
    assert not (watch.trials.any() or watch.playing.any() or watch.frozen.any())


def test_a_character_that_holds_back_keeps_the_weights_that_it_had_as_the_dial_settled():
    watch, worth = follow(200, lambda n: 1, eased=True)
    assert not watch.trials.any()
    for number in watch.playing, watch.frozen:
        assert (worth[np.int32(number), np.arange(RUNS)] == 8).all()


def test_a_reward_too_large_to_square_leaves_the_control_values_finite():
    watch, _ = follow(100, lambda n: 0, lambda n: 3e38 * (n % 7 == 0))
    assert np.isfinite(jax.tree.leaves(watch)).all()


def test_a_snapshot_stops_being_greedy_in_an_episode_that_does_not_end():
    watch, decisions = Watch(playing=1.0, usual_length=20.0), np.array([0, 199, 200])
    assert plays_greedily(watch, decisions).tolist() == [True, True, False]
    assert not plays_greedily(watch._replace(playing=0.0), decisions).any()
