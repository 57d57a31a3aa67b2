"""What `auto` chooses for each kind of game."""

import pytest
from helpers import make_spec

from playsmith.config.recipe import Facts, choose
from playsmith.spec import ObservationSpec

PLAIN = {"spec": make_spec((4,), 1, (3,)), "max_steps": 100_000, "rewarded_share": 1.0}
CHOICES = make_spec((4,), 0, (3,))
CAMERA = make_spec([ObservationSpec("camera", (3, 32, 32))], 0, (3,))


def settings(**facts):
    return choose(Facts(**PLAIN | facts)).settings


@pytest.mark.parametrize(
    ("facts", "algorithm"),
    [
        ({}, "sac"),
        ({"agents": 31}, "sac"),
        ({"agents": 32}, "ppo"),
        ({"spec": CAMERA}, "ppo"),
        ({"spec": make_spec([ObservationSpec("tiles", (5, 3))], 1, ())}, "ppo"),
        ({"spec": CHOICES}, "sac"),
        ({"spec": CHOICES, "rewarded_share": 0.01}, "ppo"),
        ({"rewarded_share": 0.01}, "sac"),
        ({"given": {"network_settings": {"memory": {}}}}, "ppo"),
        ({"given": {"reward_signals": {"gail": {}}}}, "ppo"),
        ({"teams": 2, "opposed": True}, "ppo"),
        ({"teams": 2, "opposed": True, "given": {"self_play": False}}, "sac"),
        ({"teams": 2, "opposed": True, "group_size": 2}, "poca"),
        ({"spec": CAMERA, "algorithms": ("sac", "dqn")}, "sac"),
        ({"algorithms": ("dqn",)}, "dqn"),
    ],
)
def test_the_algorithm_suits_the_game(facts, algorithm):
    assert settings(**facts)["trainer_type"] == algorithm


@pytest.mark.parametrize(
    ("facts", "gamma"),
    [
        ({"episode_length": 200}, 0.975),
        ({"episode_length": 10}, 0.95),
        ({"episode_length": 5000}, 0.995),
        ({"episode_length": 200, "rewarded_share": 0.01}, 0.99),
        ({"episode_length": 200, "steady_reward": -1.0}, 0.99),
        ({"episode_length": 20, "ends_early": True, "steady_reward": 1.0}, 0.99),
        ({"episode_length": 20, "ends_early": True, "steady_reward": -0.01}, 0.95),
        ({"episode_length": 20, "ends_early": True}, 0.975),
        ({"episode_length": 20, "ends_early": True, "one_length": True}, 0.95),
    ],
)
def test_it_plans_as_far_ahead_as_the_rewards_need(facts, gamma):
    assert settings(**facts)["reward_signals"]["extrinsic"]["gamma"] == gamma


@pytest.mark.parametrize(
    ("facts", "schedule"),
    [
        ({}, "linear"),
        ({"spec": CHOICES}, "steep"),
        ({"spec": CHOICES, "steady_reward": 1.0}, "steep"),
        ({"spec": CHOICES, "steady_reward": -1.0}, "linear"),
    ],
)
def test_sac_is_pushed_to_try_choices_unless_a_steady_cost_does_that(facts, schedule):
    assert settings(**facts)["hyperparameters"]["target_entropy_schedule"] == schedule


@pytest.mark.parametrize(
    ("facts", "lambd"),
    [({}, 0.7), ({"steady_reward": -0.01}, None), ({"episode_length": 1000}, None)],
)
def test_ppo_looks_at_few_rewards_if_they_vary_and_its_horizon_is_short(facts, lambd):
    chosen = settings(**{"agents": 32, "episode_length": 50} | facts)
    assert chosen["hyperparameters"].get("lambd") == lambd


def test_a_longer_run_gets_a_wider_network_a_lower_rate_and_fewer_updates_for_each_step():
    short, long = (settings(max_steps=steps) for steps in (100_000, 5_000_000))
    assert [x["network_settings"]["hidden_units"] for x in (short, long)] == [64, 256]
    assert [x["hyperparameters"]["learning_rate"] for x in (short, long)] == [3e-3, 7.5e-4]
    assert [x["hyperparameters"]["steps_per_update"] for x in (short, long)] == [4, 20]


def test_a_replay_buffer_of_images_fits_in_a_gigabyte():
    chosen = settings(spec=CAMERA, algorithms=("sac",), max_steps=10**7)
    assert 2**29 < chosen["hyperparameters"]["buffer_size"] * 4 * 3 * 32 * 32 <= 2**30


def test_an_image_is_encoded_once_unless_the_critic_is_to_have_layers_of_its_own():
    assert settings(spec=CAMERA)["hyperparameters"]["shared_critic"]
    given = {"hyperparameters": {"critic_layer_norm": True}}
    assert not settings(spec=CAMERA, given=given)["hyperparameters"]["shared_critic"]


def test_the_size_of_the_rewards_changes_nothing():
    small, large = (settings(episode_length=50, steady_reward=x) for x in (1e-3, 1e3))
    assert small == large
