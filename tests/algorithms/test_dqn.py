"""DQN's exploration, and its learning on tiny games. Its maths is in test_algorithms."""

import numpy as np
import pytest
from helpers import (
    RUN,
    make_settings,
    make_spec,
    random_masks,
    read_curves,
    saved_trainer,
    score,
    train,
)
from tiny_games import Game, Markers, Scripted, dqn_config, grid

from playsmith import PlaysmithError
from playsmith.algorithms.factory import make_algorithm

SPEC = make_spec((3,), 0, (4, 2))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("exploration", [0, 0.4, 1])
def test_it_picks_the_best_allowed_choice_even_if_all_are_negative(scale, exploration):
    rng, dqn, count = (
        np.random.default_rng(0),
        make_algorithm("Test", SPEC, make_settings(dqn_config())),
        4000,
    )
    q = np.float32([-0.9, -0.2, -0.1, -0.6, -0.3, -0.4]) * scale
    state = dqn.init(rng)
    state |= {"model.head.weight": 0 * state["model.head.weight"], "model.head.bias": q}
    mask = np.tile(np.float32([1, 1, 0, 1, 1, 1]), (count, 1))
    inputs = {
        "obs_0": np.zeros((count, 3)),
        "memory": np.zeros((count, 0)),
        "action_masks": mask,
        "uniform_noise": rng.random((count, 6)),
        "branch_noise": rng.random((count, 2)),
        "exploration": exploration,
    }
    shares = np.bincount(dqn.act(state, inputs)["discrete"][:, 0], minlength=4) / count
    expected = exploration * np.array([1, 1, 0, 1]) / 3 + (1 - exploration) * np.eye(4)[1]
    np.testing.assert_allclose(shares, expected, atol=0.03 * bool(exploration))
    mask = random_masks(rng, SPEC.actions, count)
    chosen = dqn.act(state, inputs | {"action_masks": mask * 1.0})["discrete"] + np.array([[0, 4]])
    assert np.take_along_axis(mask, np.asarray(chosen), 1).all()


def test_it_learns_a_masked_grid_and_anneals_its_exploration():
    config = dqn_config(4000, trainer={"summary_freq": 500})
    assert score(train(config, grid).folder, grid) > 0.9
    rates = list(read_curves(RUN / "Grid")["Policy/Exploration Rate"].values())
    assert 1 > rates[0] > rates[1] > rates[2] == pytest.approx(0.05)
    assert saved_trainer(RUN)["gradient_steps"] == (4000 - 128) // 4


def test_it_learns_with_several_masked_branches():
    def game():
        return Game(*(Markers("discrete", masked=True, max_steps=50) for _ in range(4)))

    assert score(train(dqn_config(4000), game).folder, game) > 0.9


@pytest.mark.parametrize("memory", [True, False])
@pytest.mark.slow
def test_a_goal_shown_for_two_steps_needs_memory(memory):
    def game():
        return Game(*(Markers("discrete", shown_for=2, max_steps=30) for _ in range(4)))

    reward = score(train(dqn_config(6000, memory=memory), game).folder, game)
    assert reward > 0.9 if memory else reward < 0.5


@pytest.mark.parametrize(("ends", "worth"), [(False, 10), (True, 1)])
def test_a_time_limit_bootstraps_and_an_ending_does_not(ends, worth):
    def do(agent, action):
        agent.add_reward(1)
        if ends:
            agent.end_episode()

    config = dqn_config(6000, tau=0.1, trainer={"summary_freq": 1000})
    train(config, lambda: Game(*(Scripted(do=do, max_steps=5) for _ in range(4))))
    value = read_curves(RUN / "Scripted")["Policy/Extrinsic Value Estimate"][6000]
    assert value == pytest.approx(worth, rel=0.05)


def test_a_resumed_run_equals_an_uninterrupted_one():
    config = dqn_config(memory=True, buffer_size=300, network={"normalize": True})
    whole = train(config, "game:hallway", run_id="whole", max_steps=900)
    train(config, "game:hallway", max_steps=410)
    resumed = train(config, "game:hallway", max_steps=900, resume=True)
    assert resumed.models["Hallway"].read_bytes() == whole.models["Hallway"].read_bytes()


def test_continuous_actions_are_pointed_to_another_algorithm():
    with pytest.raises(PlaysmithError, match=r"2 continuous actions.*sac or ppo"):
        train(dqn_config(), "game:ball")
