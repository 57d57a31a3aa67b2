"""The games that `auto` is judged on, and the hand-tuned settings that it is compared with."""

from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from platform_game import Platform

from playsmith.config import PRESETS
from playsmith.config.yaml_file import read_document

TARGET = 0.9  # of the way from random play to a good score
COPIES = 4  # of a game with one agent, unless the hand-tuned settings name a number


class Game(NamedTuple):
    source: Any  # as `train` takes it
    budget: int  # steps
    random: float
    good: float  # the scripted expert's score, or about the best that is published
    tuned: str | dict | None  # the preset that needs the fewest steps, or the RL Zoo's settings
    memory: bool = False

    @property
    def copies(self):
        crowded = str(self.source).startswith("game:") and self.source != "game:duel"
        return 1 if crowded else COPIES

    def share(self, score):
        return (score - self.random) / (self.good - self.random)


def mini_grid(name):
    """Its view as one vector. The mission's text, which never changes, is left out."""
    from minigrid.wrappers import ImgObsWrapper

    view = gymnasium.wrappers.FlattenObservation(
        ImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0", disable_env_checker=True))
    )
    return gymnasium.wrappers.DtypeObservation(view, np.float32)


def zoo_ppo(copies, gamma, **hyperparameters):
    """The RL Zoo's figures for PPO, over what Stable-Baselines3 does when it is told nothing."""
    usual = {"learning_rate_schedule": "constant", "num_epoch": 10, "max_grad_norm": 0.5}
    usual |= {"joint_ratio": True, "scale_rewards": True, "init_sigma": 3}
    behavior = {
        "trainer_type": "ppo",
        "hyperparameters": usual | hyperparameters,
        "network_settings": {"hidden_units": 64, "normalize": True},
        "reward_signals": {"extrinsic": {"gamma": gamma}},
        "time_horizon": hyperparameters["buffer_size"] // copies,
    }
    return {"default_settings": behavior, "env_settings": {"num_envs": copies}}


_MINI_GRID = zoo_ppo(8, 0.99, buffer_size=1024, batch_size=64, learning_rate=2.5e-4, beta=0)
_INVERTED = zoo_ppo(
    1,
    0.999,
    buffer_size=32,
    batch_size=32,
    learning_rate=2.2e-4,
    beta=1e-7,
    epsilon=0.4,
    lambd=0.9,
    num_epoch=5,
    max_grad_norm=0.3,
)
_LANDER = zoo_ppo(
    16,
    0.999,
    buffer_size=16_384,
    batch_size=64,
    learning_rate=3e-4,
    beta=0.01,
    lambd=0.98,
    num_epoch=4,
)
_NO_VELOCITY = zoo_ppo(
    8,
    0.98,
    buffer_size=256,
    batch_size=256,
    learning_rate=1e-3,
    learning_rate_schedule="linear",
    beta=0,
    lambd=0.8,
    num_epoch=20,
)
_NO_VELOCITY["default_settings"]["network_settings"] |= {
    "num_layers": 1,
    "memory": {"sequence_length": 32, "memory_size": 128},
}

# A game whose results have led to a change of `auto` belongs here, and needs a successor below.
TUNING = {
    "ball": Game("game:ball", 40_000, 0.39, 20.0, "ball"),
    "food": Game("game:food", 25_000, -14.35, 32.45, "food-sac"),
    "hallway": Game("game:hallway", 30_000, -0.68, 0.91, "hallway", memory=True),
    "sorter": Game("game:sorter", 30_000, -0.67, 1.0, "sorter"),
    "acrobot": Game("gym:Acrobot-v1", 60_000, -499, -75, "acrobot"),
    "cartpole": Game("gym:CartPole-v1", 80_000, 22, 500, "cartpole"),
    "mountaincar": Game("gym:MountainCar-v0", 60_000, -200, -100, "mountaincar"),
    "pendulum": Game("gym:Pendulum-v1", 20_000, -1230, -140, "pendulum"),
    "lunarlander": Game("gym:LunarLander-v3", 150_000, -180, 250, "lunarlander"),
    "repeat-previous": Game(
        "gym:popgym:popgym-RepeatPreviousEasy-v0", 100_000, -0.5, 1.0, "repeat-previous", True
    ),
    "door-key": Game(partial(mini_grid, "DoorKey-5x5"), 60_000, 0.05, 0.96, _MINI_GRID),
    "platform": Game(Platform, 50_000, 0.17, 1.0, None),
}
HELD_OUT = {
    "duel": Game("game:duel", 60_000, -1.27, 2.29, "duel-sac"),
    "escape": Game("game:escape", 60_000, 0.01, 0.96, "escape"),
    "inverted-pendulum": Game("gym:InvertedPendulum-v5", 60_000, 5, 1000, _INVERTED),
    "continuous-lander": Game("gym:LunarLanderContinuous-v3", 150_000, -199, 250, _LANDER),
    "no-velocity": Game(
        "gym:popgym:popgym-PositionOnlyCartPoleEasy-v0", 100_000, 0.11, 1.0, _NO_VELOCITY, True
    ),
    "unlock": Game(partial(mini_grid, "Unlock"), 100_000, 0.03, 0.96, _MINI_GRID),
    "taxi": Game("gym:Taxi-v4", 100_000, -189, 7.9, None),
}
GAMES = TUNING | HELD_OUT


def tuned_settings(game):
    """One behavior's settings, and the number of copies of the game."""
    config = game.tuned if isinstance(game.tuned, dict) else read_document(PRESETS[game.tuned]).data
    behavior = config.get("default_settings") or next(iter(config["behaviors"].values()))
    copies = config["env_settings"].get("num_envs", 1)
    return {key: value for key, value in behavior.items() if key != "evaluation"}, copies
