"""Writes the bundles that the C tests and the fuzzers use. Usage: bundles.py FOLDER [NAME...]

All are for the game of game.h.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

from playsmith import Academy, Agent, Sensor
from playsmith.cli import main


class Signs(Agent):
    """It only says what an agent sees and does."""

    def __init__(self, size=3, continuous=1, branches=(3, 2), image=0, entities=0):
        sensors, self.blank = {"signs": size}, {"signs": np.zeros(size)}
        if entities:
            sensors["things"] = Sensor.entities(entities, 2)
            self.blank["things"] = np.zeros((entities, 2))
        if image:
            sensors["view"] = Sensor.image(image, image, 1)
            self.blank["view"] = np.zeros((image, image, 1), np.uint8)
        super().__init__(
            "Signs",
            observations=sensors,
            continuous_actions=continuous,
            discrete_branches=branches,
        )

    def observe(self):
        return self.blank

    def act(self, action):
        pass


def game(**options):
    academy = Academy()
    academy.add(Signs(**options))
    return academy


def hybrid():
    return game()


def discrete():
    return game(continuous=0)


def wider():
    return game(size=4, continuous=0, branches=(4, 2))


def continuous():
    return game(branches=())


def senses():
    return game(image=20, entities=2)


def pixels():
    return game(continuous=0, image=3)


def config(trainer_type, network=None, **hyperparameters):
    return {
        "trainer_type": trainer_type,
        "hyperparameters": {"batch_size": 16, "learning_rate": 0.01} | hyperparameters,
        "network_settings": {"hidden_units": 8, "num_layers": 1} | (network or {}),
        "reward_signals": {"extrinsic": {"gamma": 0.5}},
    }


MEMORY = {"memory": {"memory_size": 8, "sequence_length": 4}}
PPO = {"buffer_size": 64, "num_epoch": 2, "learning_rate_schedule": "constant"}
REPLAY = {"buffer_size": 200, "buffer_init_steps": 20, "steps_per_update": 4}
EXPLORING = REPLAY | {"exploration_steps": 400}
DQN = config("dqn", {"normalize": True}, n_step=3, **EXPLORING)
BUNDLES = {
    "replay": (discrete, DQN),
    "upgraded": (wider, DQN, "--upgrades", "replay.playsmith"),
    "rollout": (hybrid, config("ppo", {"normalize": True}, **PPO)),
    "sac": (continuous, config("sac", init_entcoef=0.05, **REPLAY)),
    "adapt": (hybrid, config("adapt", residual_units=8, critic_warm_up=2, **REPLAY)),
    "memory": (hybrid, config("ppo", MEMORY, **PPO)),
    "windows": (discrete, config("dqn", MEMORY, **EXPLORING)),
    "teaching": (hybrid, config("cloning", buffer_size=200)),
    "pixels": (pixels, config("dqn", {"vis_encode_type": "fully_connected"}, **EXPLORING)),
    # Attention and convolutions have no tiny size, so this one gets only a few of the tests.
    "large/senses": (senses, config("ppo", **PPO | {"learning_rate": 0.003})),
}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with chdir(sys.argv[1]):
        for name in sys.argv[2:] or BUNDLES:
            factory, settings, *flags = BUNDLES[name]
            Path("config.yaml").write_text(json.dumps({"default_settings": settings}))
            env = f"python:bundles:{factory.__name__}"
            if main(["bundle", "config.yaml", "--env", env, "--out", f"{name}.playsmith", *flags]):
                sys.exit(1)
