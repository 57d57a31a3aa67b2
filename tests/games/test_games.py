"""The built-in games are what they claim to be."""

import numpy as np
import pytest
from helpers import score

from playsmith.envs.opening import open_environment
from playsmith.evaluation.episodes import episode_rewards
from playsmith.evaluation.players import play
from playsmith.games import GAMES
from playsmith.steps import random_actions


@pytest.mark.parametrize(
    ("name", "expert", "chance"),
    [
        ("ball", 19.5, 2),
        ("hallway", 0.9, 0),
        ("food", 25, 0),
        ("gridworld", 0.9, 0),
        ("sorter", 0.99, 0),
    ],
)
def test_the_expert_is_far_better_than_chance(name, expert, chance):
    assert score("heuristic", f"game:{name}", 48) > expert
    assert score("random", f"game:{name}", 48) < chance


@pytest.mark.parametrize("half", ["continuous", "discrete"])
@pytest.mark.slow
def test_food_needs_both_halves_of_the_action(half):
    environment, rng = open_environment("game:food"), np.random.default_rng(0)

    def spoiled(steps):
        chance = random_actions(environment.specs["Food"].actions, steps.decisions.mask, rng)
        return environment.heuristic_actions("Food")._replace(**{half: getattr(chance, half)})

    reward = episode_rewards(play(environment, lambda _: spoiled, 1), 64)["Food"].mean()
    assert reward < 0.7 * score("heuristic", "game:food", 64)


@pytest.mark.parametrize("name", GAMES)
def test_pictures_follow_the_game(name):
    environment = open_environment(f"game:{name}")
    pictures = []
    for seed in 0, 0, 1:
        environment.reset(seed, {})
        pictures.append(environment.render())
    assert (pictures[0].dtype, pictures[0].shape[2]) == (np.uint8, 3)
    assert (pictures[0] == pictures[1]).all()
    assert (pictures[0] != pictures[2]).any()
