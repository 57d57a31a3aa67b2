"""At a time limit, DQN's and SAC's targets count only on choices that are allowed there."""

import gymnasium
import numpy as np
import pytest
from helpers import saved_trainer, train
from tiny_games import Game, Scripted, dqn_config


def allowed(step):
    return [choice == step for choice in range(3)]


class Cooldown(gymnasium.Env):
    """Allows only choice n at step n, and is cut short at step 2, where its mask may be `last`."""

    observation_space = gymnasium.spaces.Box(0, 2, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, last):
        self.last = last

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, "f4"), {"action_mask": allowed(0)}

    def step(self, action):
        self.time += 1
        info = {"action_mask": allowed(1)} if self.time == 1 else self.last
        return np.full(1, self.time, "f4"), 0.0, False, self.time == 2, info


def academy(last):
    def allow(agent):
        return allowed(agent.episode_steps) if agent.episode_steps < 2 else last()

    options = {"allow": allow, "discrete_branches": [3], "max_steps": 2}
    return lambda: Game(Scripted(lambda agent: [agent.episode_steps], **options))


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        (academy(lambda: allowed(2)), allowed(2)),
        (academy(lambda: None), [True] * 3),
        (academy(lambda: 1 / 0), allowed(1)),
        (lambda: Cooldown({"action_mask": allowed(2)}), allowed(2)),
        (lambda: Cooldown({"action_mask": [False] * 3}), allowed(1)),
        (lambda: Cooldown({}), allowed(1)),
    ],
)
def test_a_last_row_has_the_games_mask_or_else_the_one_before(game, expected):
    store = saved_trainer(train(dqn_config(8), game).folder)["schedule"]["replay"]["store"]
    masks = store["columns"]["action_masks"][store["columns"]["step"] == 2]
    assert masks.tolist() == [expected] * 4
