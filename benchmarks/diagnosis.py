"""Whether the report names the cause of a spoilt run, and keeps quiet about a healthy one.

The parts are `tuning`, on which the rules were developed, and `held-out`, which has other seeds,
other doses of each fault and mostly other games. Runs are kept in .work/diagnosis, so a changed
rule costs no training; remove that folder to train them again.

A cause is named truly when the verdict's own key and change, which come first, are the fault's.
A healthy run raises an alarm when its verdict is anything but "learned" or "still rising", when
the verdict blames anything but too few steps, or when there is any other finding on its learning.
"""

import copy
import logging
import sys
from contextlib import suppress
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformObservation, TransformReward
from harness import WORK, parts, table
from tiny_games import Game, Markers, dqn_config, grid, sac_config, tiny_config

import playsmith
from playsmith.results.diagnosis.facts import read_facts
from playsmith.results.diagnosis.verdict import diagnose

POINTS = 20  # on each healthy run's curves


class Catch(gym.Env):
    """Move a paddle under a ball that falls through 8 rows of 7 columns. Pays 1 or -1."""

    observation_space = gym.spaces.Box(-1, 1, (3,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ball, self.paddle = self.np_random.integers(-3, 4, 2).tolist()
        self.height = 8
        return self.seen(), {}

    def seen(self):
        return np.float32([self.ball / 3, self.paddle / 3, self.height / 8])

    def step(self, action):
        self.paddle = min(3, max(-3, self.paddle + int(action) - 1))
        self.height -= 1
        reward = 0.0 if self.height else 2.0 * (self.ball == self.paddle) - 1
        return self.seen(), reward, not self.height, False, {}


class Dock(gym.Env):
    """Thrust a drifting craft to the origin in 40 steps. Each step costs its distance."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))
    action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.speed, self.left = self.np_random.uniform(-1, 1, 2), np.zeros(2), 40
        return np.float32([*self.at, *self.speed]), {}

    def step(self, action):
        self.speed = 0.9 * self.speed + 0.2 * action
        self.at, self.left = self.at + 0.2 * self.speed, self.left - 1
        reward = -0.1 * float(np.hypot(*self.at))
        return np.float32([*self.at, *self.speed]), reward, False, not self.left, {}


def cartpole():
    return gym.make("CartPole-v1")


def pendulum():
    return gym.make("Pendulum-v1")


def markers():
    return Game(*(Markers("continuous", max_steps=50) for _ in range(4)))


def ppo(steps, gamma=0.99, normalize=False, **options):
    options = {"buffer_size": 1024, "num_epoch": 5, "learning_rate": 2e-3} | options
    trainer = {"reward_signals": {"extrinsic": {"gamma": gamma}}}
    network = {"num_layers": 2, "normalize": normalize}
    return tiny_config(steps, network=network, trainer=trainer, scale_rewards=True, **options)


def sac(steps, gamma=0.95, **options):
    options = {"buffer_size": 20_000, "learning_rate": 3e-3, "tau": 0.02} | options
    return sac_config(steps, gamma=gamma, network={"num_layers": 2}, **options)


def dqn(steps, gamma=0.95, **options):
    options = {"buffer_size": 20_000, "learning_rate": 1e-3, "update_interval": 32} | options
    options = {"exploration_steps": steps // 4, "steps_per_update": 2} | options
    return dqn_config(steps, gamma=gamma, network={"num_layers": 2}, **options)


# A healthy config, its game, and how many copies of the game play.
BASES = {
    "ppo-cartpole": (ppo(30_000, learning_rate_schedule="linear"), cartpole, 8),
    "ppo-ball": (ppo(40_000, normalize=True), "game:ball", 1),
    "ppo-grid": (ppo(16_000, 0.9), grid, 2),
    "sac-ball": (sac(20_000, steps_per_update=4), "game:ball", 1),
    "sac-grid": (sac(6000, 0.9), grid, 2),
    "dqn-cartpole": (dqn(20_000, 0.99, learning_rate_schedule="linear"), cartpole, 4),
    "dqn-grid": (dqn(8000, 0.9), grid, 2),
    # The rules were not developed on these.
    "ppo-catch": (ppo(30_000), Catch, 8),
    "ppo-dock": (ppo(40_000, 0.95), Dock, 8),
    "ppo-markers": (ppo(16_000, 0.9), markers, 2),
    "ppo-food": (ppo(60_000, 0.9), "game:food", 1),
    "sac-catch": (sac(12_000), Catch, 4),
    "sac-dock": (sac(10_000), Dock, 4),
    "sac-pendulum": (sac(14_000, 0.98, steps_per_update=1, init_entcoef=0.3), pendulum, 2),
    "dqn-catch": (dqn(12_000), Catch, 4),
}


class Fault(NamedTuple):
    key: str  # a setting, or a part of the game
    change: str  # that undoes it
    tuning: tuple[str, float]  # the base and the dose
    held_out: tuple[str, float]


RATE, GAMMA = "hyperparameters.learning_rate", "reward_signals.extrinsic.gamma"
NORMALIZE = "network_settings.normalize"
FAULTS = {
    "rate far too low": Fault(RATE, "raise", ("ppo-ball", 1e-9), ("ppo-dock", 1e-7)),
    "rate far too high": Fault(RATE, "lower", ("ppo-cartpole", 0.3), ("ppo-catch", 0.2)),
    "buffer never fills": Fault(
        "hyperparameters.buffer_size", "lower", ("ppo-grid", 20_000), ("ppo-markers", 50_000)
    ),
    "entropy outweighs reward": Fault(
        "hyperparameters.beta", "lower", ("ppo-grid", 5), ("ppo-catch", 2)
    ),
    "clip range too narrow": Fault(
        "hyperparameters.epsilon", "raise", ("ppo-ball", 1e-4), ("ppo-dock", 5e-4)
    ),
    "huge observations": Fault(NORMALIZE, "set", ("ppo-cartpole", 1e4), ("ppo-dock", 3e3)),
    "reward never paid": Fault("rewards", "check", ("ppo-cartpole", 0), ("ppo-catch", 0)),
    "warm-up never ends": Fault(
        "hyperparameters.buffer_init_steps", "lower", ("sac-grid", 10_000), ("sac-dock", 15_000)
    ),
    "temperature far too high": Fault(
        "hyperparameters.init_entcoef", "lower", ("sac-ball", 1e6), ("sac-dock", 1e5)
    ),
    "hardly any updates": Fault(
        "hyperparameters.steps_per_update", "lower", ("sac-ball", 2000), ("sac-catch", 500)
    ),
    "no care for the future": Fault(GAMMA, "raise", ("sac-ball", 0), ("sac-catch", 0.05)),
    "always exploring": Fault(
        "hyperparameters.exploration_final_eps", "lower", ("dqn-grid", 1), ("dqn-catch", 0.9)
    ),
    "target network frozen": Fault(
        "hyperparameters.tau", "raise", ("dqn-cartpole", 1e-6), ("dqn-catch", 1e-5)
    ),
    "replay buffer tiny": Fault(
        "hyperparameters.buffer_size", "raise", ("dqn-cartpole", 16), ("dqn-catch", 24)
    ),
    "observations never set": Fault("observations", "check", ("dqn-cartpole", 0), ("dqn-catch", 0)),
}
NAMES = list(BASES)
HEALTHY = {"tuning": NAMES[:7] * 2, "held-out": NAMES}
FIRST_SEED = {"tuning": 100, "held-out": 1000}


def spoil(base, key, dose):
    config, game, copies = copy.deepcopy(BASES[base])
    if key == "rewards":
        return config, lambda: TransformReward(game(), lambda paid: dose * paid), copies
    if key in ("observations", NORMALIZE):

        def scaled():
            made = game()
            space = gym.spaces.Box(-np.inf, np.inf, made.observation_space.shape)
            return TransformObservation(made, lambda seen: np.float32(dose * seen), space)

        return config, scaled, copies
    *path, last = key.split(".")
    block = config["default_settings"]
    for part in path:
        block = block[part]
    block[last] = dose
    return config, game, copies


def trained(part, name, seed, config, game, copies):
    """The run's folder. It is trained unless that has been done."""
    folder = WORK / "diagnosis" / part / f"{name.replace(' ', '-')}-{seed}"
    if not (folder / "done").exists():
        settings = config["default_settings"]
        settings["summary_freq"] = settings["max_steps"] // POINTS
        place = {"results_dir": folder.parent, "run_id": folder.name, "force": True}
        with suppress(playsmith.PlaysmithError):  # a spoilt run may stop
            playsmith.train(config, env=game, num_envs=copies, seed=seed, progress=False, **place)
        (folder / "done").touch()
        print(f"Trained {folder}", file=sys.stderr)
    return folder


def count(part):
    seed = FIRST_SEED[part]
    spoilt = {}
    for number, (name, fault) in enumerate(FAULTS.items()):
        base, dose = fault.tuning if part == "tuning" else fault.held_out
        spoilt[name] = base, dose, trained(part, name, seed + number, *spoil(base, fault.key, dose))
    healthy = [
        (base, trained(part, base, seed + 50 + number, *BASES[base]))
        for number, base in enumerate(HEALTHY[part])
    ]

    rows, named = [], 0
    for name, (base, dose, folder) in spoilt.items():
        (verdict,) = diagnose(read_facts(folder))
        blamed = verdict.cause[:2] if verdict.cause else ()
        named += (right := blamed == FAULTS[name][:2])
        advice = " ".join(reversed(blamed))
        rows.append([name, base, f"{dose:g}", verdict.outcome, advice, "yes" if right else "NO"])
    table(["Fault", "Run", "Dose", "Verdict", "Advice", "True cause"], rows)
    print()
    rows, alarms = [], 0
    for base, folder in healthy:
        (verdict,) = diagnose(read_facts(folder))
        alarms += (
            alarm := verdict.outcome not in ("learned", "still rising")
            or bool(verdict.cause and verdict.cause.key != "max_steps")
            or bool(verdict.warnings)
        )
        rows.append([base, verdict, "YES" if alarm else "no"])
    table(["Healthy run", "Verdict", "Alarm"], rows)
    print(f"\nTrue causes: {named} of {len(spoilt)}. Alarms: {alarms} of {len(healthy)}.")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts(**{part: lambda part=part: count(part) for part in HEALTHY})
