"""Probe games whose right answers are known: what a run hands its learners, rivals and lessons."""

import json

import numpy as np
import pytest
from dry_runs import Clock, baseline_of, dry_run, payment_for, record_clock, reward_at, value_of
from helpers import RUN
from tiny_games import Game, Scripted, tiny_config

from playsmith.results.folder import RunFolder

STEPS, GAMMA, LAMBDA = 16, 0.9, 0.8
SEEN = np.arange(STEPS + 1)[:, None] / 10
EARNED = np.array([reward_at(tick) for tick in range(STEPS)])
EXTRINSIC = {"extrinsic": {"gamma": GAMMA}}


def probe(kind="ppo", steps=STEPS, network=None, trainer=None, **hyperparameters):
    """The updates of one endless episode of `Clock`."""
    hyper = {"batch_size": STEPS, "buffer_size": 1000}
    if kind in ("ppo", "poca"):
        hyper |= {"buffer_size": STEPS, "lambd": LAMBDA, "num_epoch": 1}
    else:
        hyper |= {"update_interval": STEPS, "steps_per_update": STEPS, "buffer_init_steps": STEPS}
    trainer = {"trainer_type": kind, "reward_signals": EXTRINSIC} | (trainer or {})
    config = tiny_config(steps, network=network, trainer=trainer, **hyper | hyperparameters)
    return dry_run(config, lambda: Game(Clock(int(kind != "dqn"))))


def in_order(call, name):
    return call[name][0][call["obs_0"][0, :, 0].argsort()]


def lambda_returns(rewards, gamma=GAMMA, horizon=STEPS):
    """Each is a weighted mean of the n-step returns that end within its own stretch of steps."""
    values, returns = value_of(SEEN), []
    for t in range(STEPS):
        most = min(STEPS, (t // horizon + 1) * horizon) - t
        n_step = [
            sum(gamma**k * rewards[t + k] for k in range(n)) + gamma**n * values[t + n]
            for n in range(1, most + 1)
        ]
        weights = [(1 - LAMBDA) * LAMBDA**k for k in range(most - 1)] + [LAMBDA ** (most - 1)]
        returns.append(np.dot(weights, n_step))
    return np.array(returns)


def assert_advantages(call, expected):
    standardised = (expected - expected.mean()) / expected.std()
    np.testing.assert_allclose(in_order(call, "advantage"), standardised, atol=1e-4)


@pytest.mark.parametrize("horizon", [1, 5, 64])
def test_a_return_bootstraps_at_the_time_horizon(horizon):
    (call,) = probe(trainer={"time_horizon": horizon})["main"]
    returns = lambda_returns(EARNED, horizon=horizon)
    np.testing.assert_allclose(in_order(call, "return")[:, 0], returns, atol=1e-4)
    assert_advantages(call, returns - value_of(SEEN[:-1]))


@pytest.mark.parametrize("signal", ["curiosity", "rnd"])
def test_a_learned_reward_has_a_return_of_its_own_and_joins_the_advantage(signal):
    signals = EXTRINSIC | {signal: {"strength": 0.3, "gamma": 0.5}}
    (call,) = probe(trainer={"reward_signals": signals})["main"]
    returns = np.c_[lambda_returns(EARNED), lambda_returns(0.3 * payment_for(SEEN[1:]), 0.5)]
    np.testing.assert_allclose(in_order(call, "return"), returns, atol=1e-4)
    assert_advantages(call, returns.sum(axis=1) - 2 * value_of(SEEN[:-1]))


def test_poca_compares_a_return_with_the_baseline_and_not_the_value():
    (call,) = probe("poca")["main"]
    assert_advantages(call, lambda_returns(EARNED) - baseline_of(SEEN[:-1]))


def test_sac_learns_from_learned_rewards_too():
    signals = EXTRINSIC | {"curiosity": {"strength": 0.3, "gamma": 0.5}}
    (call,) = probe("sac", 2 * STEPS, trainer={"reward_signals": signals})["main"]
    seen = call["obs_0"][0]
    earned = [reward_at(round(10 * x)) for x in seen[:, 0]]
    expected = np.c_[earned, 0.3 * payment_for(seen + 0.1)]
    np.testing.assert_allclose(call["reward"][0], expected, atol=1e-4)
    np.testing.assert_allclose(call["discount"][0], [[GAMMA, 0.5]] * STEPS, atol=1e-6)


@pytest.mark.parametrize("kind", ["sac", "dqn"])
def test_a_replay_learner_s_normaliser_keeps_up_with_the_game(kind):
    calls = probe(kind, 5 * STEPS, {"normalize": True})["main"]
    assert len(calls) == 4
    for updates, call in enumerate(calls, 2):
        seen = np.array([[t / 10, 3 + 4 * (t % 2)] for t in range(updates * STEPS + 1)])
        np.testing.assert_allclose(call["obs_0.mean"], seen.mean(axis=0), rtol=0.04)
        np.testing.assert_allclose(call["obs_0.scale"], 1 / seen.std(axis=0), rtol=0.04)


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("epsilon", 0.3, 0.1), ("beta", 0.02, 1e-5), ("learning_rate", 0.01, 0)],
)
def test_only_the_schedule_that_is_linear_falls(name, first, last):
    starts = {"epsilon": 0.3, "beta": 0.02, "learning_rate": 0.01}
    schedules = {f"{each}_schedule": "linear" if each == name else "constant" for each in starts}
    calls = probe(steps=4 * STEPS, **starts, **schedules)["main"]
    for each, start in starts.items():
        line = np.linspace(first, last, 5)[1:] if each == name else [start] * 4
        np.testing.assert_allclose([call[each] for call in calls], line, atol=1e-7)


def test_cloning_fades_over_its_steps_and_then_stops():
    cloning = {"demo_path": record_clock(), "strength": 0.5, "steps": 4 * STEPS}
    updates = probe(steps=6 * STEPS, learning_rate=0.08, trainer={"behavioral_cloning": cloning})
    assert len(updates["main"]) == 6
    rates = [float(call["learning_rate"]) for call in updates["cloning"]]
    assert rates == pytest.approx([0.03, 0.02, 0.01])


def test_an_opponent_begins_each_episode_with_a_blank_memory():
    class Echo(Clock):
        def observe(self):
            return [1, -1]

    game = Game(Echo(team=0, max_steps=3), Echo(team=1, max_steps=3))
    options = {"network": {"deterministic": True}, "trainer": {"self_play": {}}}
    dry_run(tiny_config(12, memory=True, **options), lambda: game)
    learner, opponent = (np.reshape(each.actions[:12], (4, 3, 2))[..., 0] for each in game.agents)
    assert len(set(learner[0])) == 3  # only the memory tells these steps apart
    np.testing.assert_allclose([learner, opponent], [[learner[0]] * 4] * 2, atol=1e-6)


@pytest.mark.parametrize("interrupted", [False, True])
def test_only_a_game_that_was_played_out_is_rated(interrupted):
    def finish(reward):
        def do(agent, action):
            agent.add_reward(reward)
            agent.interrupt_episode() if interrupted else agent.end_episode()

        return do

    game = Game(Scripted(do=finish(1), team=0), Scripted(do=finish(-1), team=1))
    play = {"self_play": {"play_against_latest_model_ratio": 0}}
    dry_run(tiny_config(10, trainer=play), lambda: game)
    ours = theirs = 1200
    for _ in range(0 if interrupted else 10):
        gain = 1 - 1 / (1 + 10 ** ((theirs - ours) / 400))
        ours, theirs = ours + gain, theirs - gain
    assert json.loads(RunFolder(RUN).status.read_text())["Scripted"]["elo"] == pytest.approx(ours)


def test_smoothing_keeps_a_quarter_of_the_previous_measure():
    """After a 0 come only 1s, which smooth to 0.75, 0.9375, 0.984 and 0.996."""

    def episodes_in_first_lesson(threshold, smoothing):
        def do(agent, action):
            agent.add_reward(bool(lessons))
            lessons.append(agent.academy.parameters["level"])
            agent.end_episode()

        criteria = {"behavior": "Scripted", "threshold": threshold, "signal_smoothing": smoothing}
        curriculum, lessons = [{"value": 0, "completion_criteria": criteria}, {"value": 1}], []
        config = tiny_config(10) | {"environment_parameters": {"level": {"curriculum": curriculum}}}
        dry_run(config, lambda: Game(Scripted(do=do)), force=True)
        return lessons.count(0)

    assert episodes_in_first_lesson(0.99, False) == 2
    thresholds = 0.74, 0.76, 0.93, 0.94, 0.99
    assert [episodes_in_first_lesson(each, True) for each in thresholds] == [2, 3, 3, 4, 5]
