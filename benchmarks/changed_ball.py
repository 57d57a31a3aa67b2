"""The ball game on one plate, with rules that change where the agent cannot see them.

Its parameter `slope` pushes the ball along one axis, and `turn` rotates the controls (radians).
"""

import math

import numpy as np

from playsmith import Academy, Action
from playsmith.games import ball
from playsmith.runtime.graph import OnnxGraph


def rotation(turn):
    return np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])


class ChangedPlate(ball.Plate):
    def on_episode_begin(self):
        super().on_episode_begin()
        game = self.academy
        self.slope, turn = (game.parameters.get(k, game.rules.get(k, 0)) for k in ("slope", "turn"))
        self.rotation = rotation(turn)

    def act(self, action):
        self.axes[0][2] += self.slope * ball.TICK
        super().act(Action(action.continuous @ self.rotation))


class ChangedBall(Academy):
    def __init__(self, seed=None, **rules):
        super().__init__(seed)
        self.rules = rules
        self.add(ChangedPlate())


def ball_score(model, slope=0, turn=0, episodes=200, seed=0):
    """The mean reward of an exported policy, or of random play, over all episodes at once."""
    graph, rng = model and OnnxGraph(model, seed), np.random.default_rng([seed, 7])
    axes = rng.uniform(-1, 1, (episodes, 2, 3)) * [0.1, 0.5, 0.4]
    tilt, position, velocity = axes.transpose(2, 0, 1)
    total, open_ = 0.0, np.ones(episodes, bool)
    for _ in range(200):
        push = rng.uniform(-1, 1, (episodes, 2))
        if graph:
            push = graph({"obs_0": axes.reshape(-1, 6).astype("f4")})["continuous_actions"]
        tilt += ball.TILT_PER_STEP * push @ rotation(turn)
        tilt.clip(-ball.MOST_TILT, ball.MOST_TILT, out=tilt)
        force = 5 / 7 * 9.81 * np.sin(tilt) + rng.normal(0, 0.5, tilt.shape) + [slope, 0]
        velocity += force * ball.TICK
        position += velocity * ball.TICK
        stays = np.abs(position).max(axis=1) <= 1
        total += np.where(stays, 0.1, -1)[open_].sum()
        open_ &= stays
    return float(total / episodes)
