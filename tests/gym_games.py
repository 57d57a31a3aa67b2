"""Gymnasium games for the Python API, each with spaces that a model has to convert."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Remember(gymnasium.Env):
    """A sign shows in the first step, and pays if it is named in the last. One choice is masked."""

    observation_space = spaces.Box(-9, 9, (2,))
    action_space = spaces.Discrete(3, start=1)

    def __init__(self, length=3, prize=1.0):
        self.length, self.prize, self.closed, self.taken = length, prize, False, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.time = self.np_random.integers(2), 0
        return np.float32([2 * self.sign - 1, 0]), {"action_mask": np.int8([1, 1, 0])}

    def step(self, action):
        assert action in (1, 2) or (action == 3 and self.time), "a masked choice was taken"
        self.taken.append(int(action))
        self.time += 1
        ended = self.time == self.length
        reward = self.prize * (action - 1 == self.sign) if ended else 0.125 * self.time
        cut = bool(ended and self.sign)
        info = {"action_mask": np.int8([1, 1, 1])}
        return np.float32([0, self.time]), float(reward), ended and not cut, cut, info

    def close(self):
        self.closed = True


class Nested(gymnasium.Env):
    """Has every kind of space, and keeps what it showed and was given."""

    def __init__(self):
        self.observation_space = spaces.Dict(
            action_mask=spaces.MultiBinary(11),
            cell=spaces.Discrete(4, start=-1),
            eye=spaces.Box(0, 255, (3, 2, 3), np.uint8),
            parts=spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(-np.inf, np.inf, (2, 2))]),
        )
        self.action_space = spaces.Dict(
            [
                ("turn", spaces.Box(np.float32([[0, -5]]), np.float32([[10, -3]]))),
                ("keys", spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(3, start=5)])),
                ("aim", spaces.MultiDiscrete([2, 2], start=[-1, 1])),
            ]
        )
        self.played = []

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        return self.look(), {}

    def look(self):
        self.seen = self.observation_space.sample()
        self.seen["action_mask"][[0, 2, 4, 7, 9]] = 1
        return self.seen

    def step(self, action):
        self.played.append((self.seen, action))
        return self.look(), 1.0, len(self.played) % 4 == 0, False, {}
