"""The experience store, against references that follow one agent at a time."""

import itertools

import numpy as np
import pytest
from helpers import make_settings, make_spec, make_steps
from tiny_games import tiny_config

from playsmith.experience.episodes import Episodes
from playsmith.experience.normalizer import Moments, normalizer_inputs
from playsmith.experience.rollout import Rollout
from playsmith.steps import StepsBuilder
from playsmith.steps.builder import Membership
from playsmith.trainers.on_policy import discounted_sums, lambda_returns
from playsmith.trainers.trainer import Trainer

SPEC = make_spec(sensors=(1,), continuous=1, branches=())


class CountingActor:
    """Acts with its observation plus a half. Its memory is the sum of what it has seen."""

    inputs = ()

    def __call__(self, arrays):
        seen = arrays["obs_0"]
        return {
            "continuous": seen + 0.5,
            "raw_continuous": seen + 0.5,
            "next_memory": arrays["memory"] + seen,
        }


class SpyLearner:
    """Keeps the minibatches. Its value is the observation, and its memory their negated sum."""

    rows_per_call = 24

    def __init__(self, length):
        self.length = length
        self.minibatches = []

    def evaluate(self, state, rows, shared):
        seen = rows["obs_0"].reshape(-1, self.length, 1)
        start = rows["critic_memory"][:: self.length, None]
        memory = start - seen.cumsum(axis=1)
        return {
            "value": rows["obs_0"],
            "next_critic_memory": memory.reshape(len(rows["obs_0"]), -1),
        }

    def update(self, state, minibatches, shared):
        for index in range(len(minibatches["valid"])):
            self.minibatches.append({name: rows[index] for name, rows in minibatches.items()})
        return state, {}


def spied_trainer(length, buffer_size, **hyperparameters):
    config = tiny_config(
        10**12, memory=True, buffer_size=buffer_size, batch_size=2 * length, **hyperparameters
    )
    config["default_settings"]["network_settings"]["memory"] = {
        "memory_size": 2,
        "sequence_length": length,
    }
    config["default_settings"]["reward_signals"] = {"extrinsic": {"gamma": 0.5}}
    learner = SpyLearner(length)
    trainer = Trainer(
        "Test",
        SPEC,
        make_settings(config),
        actor=CountingActor(),
        learner=learner,
        state={},
        rng=np.random.default_rng(0),
    )
    return trainer, learner


@pytest.mark.parametrize("seed", range(25))
def test_random_schedules_match_a_per_agent_reference(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(1, 6))
    # With lambda 0 a return is reward + gamma * next value, which shows which row followed.
    buffer_size = int(rng.integers(3, 40))
    trainer, learner = spied_trainer(length, buffer_size, num_epoch=1, lambd=0)
    ids = rng.choice([-7, 0, 1, 2, 3, 50, 999, 2**40], int(rng.integers(1, 9)), replace=False)
    unique = itertools.count(1)
    history = {}  # agent -> the observations of its open episode
    expected, unlearned, totals, finished = {}, [], {}, []

    def outcome(agent, reward, next_value):
        *earlier, seen = history[agent]
        before = history[agent][-2] if earlier else None
        expected[seen] = {
            "return": reward + 0.5 * next_value,
            "sum": sum(earlier),
            "before": before,
        }
        unlearned.append(seen)
        totals[agent] += reward

    for _ in range(150):
        decisions, terminals = [], []
        for agent in rng.permutation(ids).tolist():
            if rng.random() < 0.15:  # it ends, or sends a terminal with no episode open
                seen, reward, cut = next(unique), float(rng.integers(9)), rng.random() < 0.5
                terminals.append((agent, [seen], reward, cut))
                if agent in history:
                    outcome(agent, reward, seen * cut)
                    finished.append(totals[agent])
                    del history[agent]
            if rng.random() < 0.6:  # it decides, perhaps in the step in which it ended
                seen, reward = next(unique), float(rng.integers(9))
                decisions.append((agent, [seen], reward, None))
                if agent in history:
                    outcome(agent, reward, seen)
                else:
                    totals[agent] = 0
                history.setdefault(agent, []).append(seen)

        trainer.observe(make_steps(SPEC, decisions, terminals))
        early = rng.random() < 0.5
        if early:
            trainer.learn()
        assert trainer.act().continuous[:, 0].tolist() == [row[1][0] + 0.5 for row in decisions]
        trainer.learn()

        learned = []
        for batch in learner.minibatches:
            for row in np.flatnonzero(batch["valid"]):
                seen = batch["obs_0"][row, 0]
                learned.append(seen)
                assert batch["raw_continuous"][row, 0] == seen + 0.5
                assert batch["return"][row, 0] == expected[seen]["return"]
                assert batch["memory"][row, 0] == expected[seen]["sum"]
                assert batch["critic_memory"][row, 0] == -expected[seen]["sum"]
                if row % length:
                    assert batch["valid"][row - 1]
                    assert batch["obs_0"][row - 1, 0] == expected[seen]["before"]
        if learned:
            assert sorted(learned) == sorted(unlearned)  # each transition, exactly once
            unlearned.clear()
            learner.minibatches.clear()
        assert len(unlearned) < buffer_size

    assert trainer.step == len(expected)
    rewards = trainer.stats.take()["reward"]
    assert (rewards.count, rewards.total) == (len(finished), sum(finished))


def play_episode(trainer, steps, first=1):
    for index in range(steps):
        trainer.observe(make_steps(SPEC, [(0, [first + index], 1.0, None)]))
        trainer.act()
    trainer.observe(make_steps(SPEC, terminals=[(0, [0], 1.0, False)]))
    trainer.learn()


def test_a_three_step_episode_fills_part_of_a_sequence_of_five():
    trainer, learner = spied_trainer(5, 3, num_epoch=1)
    play_episode(trainer, 3)
    (batch,) = learner.minibatches
    assert batch["valid"].tolist() == [1, 1, 1, 0, 0] + [0] * 5
    advantage = batch["advantage"][:3]  # standardised without the padding
    np.testing.assert_allclose([advantage.mean(), advantage.std()], [0, 1], atol=1e-6)


def test_every_epoch_uses_every_row_even_one_left_over():
    trainer, learner = spied_trainer(1, 5, num_epoch=2)
    play_episode(trainer, 5)
    assert [int(batch["valid"].sum()) for batch in learner.minibatches] == [2, 2, 1] * 2
    for epoch in learner.minibatches[:3], learner.minibatches[3:]:
        seen = [x for batch in epoch for x in batch["obs_0"][batch["valid"] > 0, 0]]
        assert sorted(seen) == [1, 2, 3, 4, 5]


def test_no_transition_crosses_a_restart_of_the_game():
    trainer, learner = spied_trainer(1, 3, num_epoch=1, lambd=0)
    for seen in 10, 20:
        trainer.observe(make_steps(SPEC, [(0, [seen], 1.0, None)]))
        trainer.act()
    trainer.abandon_episodes()
    play_episode(trainer, 2, first=30)
    returns = {
        batch["obs_0"][row, 0]: batch["return"][row, 0]
        for batch in learner.minibatches
        for row in np.flatnonzero(batch["valid"])
    }
    assert returns == {10: 1 + 20 / 2, 30: 1 + 31 / 2, 31: 1}


def test_agents_that_have_left_take_no_room():
    episodes = Episodes(memory_size=4)
    for agent in range(2000):
        decisions, terminals = make_steps(
            SPEC, [(agent, [0], 0.0, None)], [(agent - 3, [0], 0.0, False)]
        )
        episodes.end(terminals)
        assert episodes.advance(decisions).slot[0] < 8


def random_rollout(rng):
    lengths = rng.integers(1, 30, 12)
    columns = {
        "episode": np.repeat(np.arange(12), lengths),
        "step": np.concatenate([np.arange(n) + rng.integers(3) for n in lengths]),
        "reward": rng.normal(size=lengths.sum()),
        "terminated": np.zeros(lengths.sum(), bool),
    }
    columns["terminated"][lengths.cumsum() - 1] = rng.random(12) < 0.5
    return Rollout(columns), lengths


@pytest.mark.parametrize("seed", range(10))
def test_gae_is_the_weighted_mean_of_n_step_returns(seed):
    rng = np.random.default_rng(seed)
    rollout, lengths = random_rollout(rng)
    gamma, lambd = rng.choice([0.0, 0.5, 0.9, 1.0], 2) if seed else (0.99, 0.95)
    horizon = int(rng.integers(1, 35))
    value = rng.normal(size=len(rollout))
    reward, terminated = rollout.columns["reward"], rollout.columns["terminated"]

    def n_step(t, n):
        earned = sum(gamma**k * reward[t + k + 1] for k in range(n))
        return earned + (0 if terminated[t + n] else gamma**n * value[t + n])

    expected = np.zeros(len(rollout))
    for start, length in zip(lengths.cumsum() - lengths, lengths, strict=True):
        for position in range(length - 1):
            t, most = start + position, min(length - 1 - position, horizon - position % horizon)
            shorter = sum((1 - lambd) * lambd ** (n - 1) * n_step(t, n) for n in range(1, most))
            expected[t] = shorter + lambd ** (most - 1) * n_step(t, most) - value[t]

    earned = np.roll(reward, -1)
    actual = lambda_returns(rollout, earned, value, gamma=gamma, lambd=lambd, horizon=horizon)
    np.testing.assert_allclose(actual - value, expected, atol=1e-9)


def test_discounted_sums_of_a_long_stretch():
    total = discounted_sums(np.ones(5000), np.full(5000, 0.999))
    np.testing.assert_allclose(total, (1 - 0.999 ** np.arange(5000, 0, -1)) / 0.001)


def test_moments_of_pieces_are_those_of_the_whole():
    rows = (1800 + np.random.default_rng(0).normal(size=(5000, 2)) * [0.01, 0]).astype(np.float32)
    moments = Moments.blank((2,))
    for piece in np.split(rows, [1, 1, 700, 4000]):
        moments = moments.including(piece)
    np.testing.assert_allclose(
        moments.variance, rows.astype(float).var(axis=0), rtol=1e-6, atol=1e-20
    )
    inputs = normalizer_inputs({"x": moments})
    scaled = (rows - inputs["x.mean"]) * inputs["x.scale"]
    np.testing.assert_allclose(
        [scaled.mean(axis=0), scaled.std(axis=0)], [[0, 0], [1, 0]], atol=0.02
    )


def test_moments_still_move_after_billions_of_rows():
    moments = Moments(2**33, np.array([1.0]), np.array([1.0])).including(np.full((1024, 1), 2.0))
    assert moments.seen == 2**33 + 1024
    assert moments.mean[0] == pytest.approx(1 + 1024 / (2**33 + 1024), abs=1e-14)


def test_rows_follow_changes_in_the_same_agents_memberships_and_masks():
    rng, rows = np.random.default_rng(0), StepsBuilder("Test", make_spec((1,), 0, (2,)))
    built = []
    for _ in range(60):
        member, mask = Membership(*rng.integers(2, size=3)), [None, [1, 0]][rng.integers(2)]
        rows.decision(7, [[0]], 0.0, mask, member)
        built.append((rows.build().decisions, [*member, 1, mask is None]))
    for row, expected in built:
        assert [*row.team, *row.group, *row.group_reward, *row.mask[0]] == expected
