"""PPO on tiny games that fail when a feature is broken. Scores are those of the exported file."""

import statistics

import pytest
from helpers import RUN, read_curves, score, train, two_seeds_solve
from tiny_games import (
    ACTION_KINDS,
    Game,
    Markers,
    Scripted,
    markers_config,
    steps_to_solve,
    tiny_config,
)


def markers(kind, **options):
    return lambda: Game(*(Markers(kind, clipped=True, **options) for _ in range(4)))


@pytest.mark.parametrize("masked", [False, True], ids=["plain", "masked"])
@pytest.mark.parametrize("kind", ACTION_KINDS)
def test_a_shown_goal_is_reached(kind, masked):
    assert two_seeds_solve(markers_config(5000, memory=False), markers(kind, masked=masked))


@pytest.mark.parametrize(
    ("kind", "masked", "shared_critic"),
    [
        *((kind, False, False) for kind in ACTION_KINDS),
        ("hybrid", True, False),
        ("discrete", False, True),
    ],
)
@pytest.mark.slow
def test_a_goal_shown_for_two_steps_is_remembered(kind, masked, shared_critic):
    game = markers(kind, shown_for=2, masked=masked)
    config = markers_config(10_000, shared_critic=shared_critic)
    assert two_seeds_solve(config, game)


@pytest.mark.parametrize("kind", ACTION_KINDS)
def test_the_same_game_fails_without_memory(kind):
    game = markers(kind, shown_for=2)
    config = markers_config(10_000, memory=False)
    assert score(train(config, game).folder, game, episodes=200) < 0.5


@pytest.mark.slow
def test_one_agent_solves_the_hybrid_memory_game():
    steps = [steps_to_solve(markers_config(8000), seed) for seed in range(5)]
    assert statistics.median(steps) <= 8000


def learned_value(game, gamma, **options):
    trainer = {"reward_signals": {"extrinsic": {"gamma": gamma}}, "summary_freq": 1000}
    train(tiny_config(10_000, trainer=trainer, learning_rate=0.01, **options), game)
    return read_curves(RUN / "Scripted")["Policy/Extrinsic Value Estimate"][10_000]


@pytest.mark.parametrize("options", [{}, {"scale_rewards": True}, {"memory": True}], ids=str)
def test_an_endless_game_under_a_time_limit_is_worth_its_geometric_sum(options):
    value = learned_value(lambda: Game(*(Scripted(max_steps=5) for _ in range(4))), 0.9, **options)
    assert value == pytest.approx(1 / (1 - 0.9), rel=0.05)


def test_an_agent_that_ends_after_its_first_observation_is_worth_one_reward():
    def finish(agent, action):
        agent.add_reward(1)
        agent.end_episode()

    value = learned_value(lambda: Game(*(Scripted(do=finish) for _ in range(4))), 0.9)
    assert value == pytest.approx(1, rel=0.05)


class Guess(Scripted):
    """One-step episodes that pay 1 for the right choice of two, which `see` and `allow` hint at."""

    def on_episode_begin(self):
        self.answer = int(self.academy.rng.integers(2))

    def act(self, action):
        self.add_reward(self.do(self, int(action.discrete[0])))
        self.end_episode()


def test_a_tiny_signal_near_1800_is_found_by_normalising():
    def game():
        def see(agent):
            return [1800 + 0.01 * agent.answer, 1800]

        return Game(
            *(Guess(see, lambda a, choice: choice == a.answer, observations=2) for _ in range(8))
        )

    assert score(train(tiny_config(5000, network={"normalize": True}), game).folder, game) > 0.95


def test_two_allowed_choices_among_a_thousand():
    def reward(agent, choice):
        assert choice in (17, 900)
        return choice == (17, 900)[agent.answer]

    def game():
        allowed = [choice in (17, 900) for choice in range(1000)]
        script = (lambda agent: [2 * agent.answer - 1], reward, lambda _: allowed)
        return Game(*(Guess(*script, discrete_branches=[1000]) for _ in range(8)))

    assert score(train(tiny_config(5000), game).folder, game) > 0.95


def test_odd_sizes_train():
    """A last minibatch of one row, and three-step episodes in sequences of five."""
    assert train(tiny_config(20, batch_size=2, buffer_size=3), lambda: Game(Scripted())).steps
    config = tiny_config(40, memory=True, batch_size=5, buffer_size=7)
    config["default_settings"]["network_settings"]["memory"]["sequence_length"] = 5
    result = train(config, lambda: Game(Scripted(max_steps=3)), run_id="short")
    assert (result.steps, result.rewards) == ({"Scripted": 40}, {"Scripted": 3})
