"""A game whose bytes the first release read in another way, and the files that it wrote of it.

Run with that release on the path, from tests/fixtures/v1/bytes, this file writes them again.
"""

import gymnasium
import numpy as np
from gymnasium import spaces

ENV = "python:byte_games:Planes"
CONFIG = {
    "default_settings": {
        "max_steps": 16,
        "keep_checkpoints": 1,
        "hyperparameters": {"batch_size": 4, "buffer_size": 8},
        "network_settings": {
            "hidden_units": 2,
            "num_layers": 1,
            "vis_encode_type": "fully_connected",
        },
    }
}


class Planes(gymnasium.Env):
    """Name the marked plane of a board of 0 and 1. Two grey frames show noise."""

    observation_space = spaces.Dict(
        board=spaces.Box(0, 1, (3, 3, 3), np.uint8),
        frames=spaces.Box(0, 255, (2, 20, 20, 1), np.uint8),
    )
    action_space = spaces.Discrete(3)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.plane = self.np_random.integers(3)
        self.seen = {key: np.zeros(x.shape, np.uint8) for key, x in self.observation_space.items()}
        self.seen["board"][0, 1, self.plane] = 1
        self.seen["frames"][:, 2, 3, 0] = self.np_random.integers(256, size=2)
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.plane), True, False, {}

    def render(self):
        return 255 * self.seen["board"]


if __name__ == "__main__":
    import playsmith
    from playsmith.cli import main

    playsmith.train(CONFIG, env=ENV, run_id="planes", seed=0)
    main(["bundle", "--from", "results/planes", "--out", "bundle"])
    main(["record", "results/planes", "--out", "planes.demo", "--episodes", "3", "--deterministic"])
