"""One trainer's side of speed.py. The game keeps the time, so all are timed alike."""

import json
import resource
import sys
import tempfile
import time
from typing import NamedTuple

import gymnasium
import harness


class Work(NamedTuple):
    game: str
    copies: int
    period: int  # steps from one round of updates to the next
    units: int
    ours: dict
    theirs: dict


WORK = {
    "ppo": Work(
        "CartPole-v1",
        copies=8,
        period=2048,
        units=64,
        ours={"batch_size": 64, "buffer_size": 2048, "num_epoch": 10, "max_grad_norm": 0.5},
        theirs={"batch_size": 64, "n_steps": 256, "n_epochs": 10},
    ),
    "sac": Work(
        "Pendulum-v1",
        copies=1,
        period=256,
        units=256,
        ours={"batch_size": 256, "update_interval": 64},
        theirs={"batch_size": 256, "train_freq": 64, "gradient_steps": 64},
    ),
    "small-sac": Work(  # RLtools' defaults
        "Pendulum-v1",
        copies=1,
        period=1024,
        units=64,
        ours={"batch_size": 100, "buffer_init_steps": 100, "update_interval": 64},
        theirs={},
    ),
    "dqn": Work(
        "CartPole-v1",
        copies=1,
        period=1024,
        units=256,
        ours={"steps_per_update": 2, "update_interval": 256, "n_step": 1, "double_q": False},
        theirs={"batch_size": 64, "train_freq": 256, "gradient_steps": 128},
    ),
}
marks = []  # when each period's first step was taken


class Timed(gymnasium.Wrapper):
    def __init__(self, game, period):
        super().__init__(game)
        self.period, self.steps = period, 0

    def step(self, action):
        if self.steps % self.period == 0:
            marks.append(time.time())
        self.steps += 1
        return self.env.step(action)


def run_playsmith(algorithm, work, games, steps, threaded):
    import playsmith

    settings = {
        "trainer_type": algorithm.removeprefix("small-"),
        "hyperparameters": work.ours,
        "network_settings": {"hidden_units": work.units, "num_layers": 2},
        "time_horizon": work.period // work.copies,
        "max_steps": steps,
        "threaded": threaded,
    }
    with tempfile.TemporaryDirectory() as folder:
        config = {"default_settings": settings}
        playsmith.train(config, env=games.pop, num_envs=work.copies, results_dir=folder, seed=0)


def run_rltools(work, games, steps):
    tempfile.tempdir = str(harness.WORK / "rltools")  # where it keeps what it compiles
    from rltools import SAC

    options = {"interface_name": "python_game", "enable_evaluation": False, "force_blas": True}
    state = SAC(lambda: games[0], STEP_LIMIT=steps, **options, **work.theirs).State(0)
    while not state.step():
        pass


def run_peer(name, algorithm, work, games, steps):
    import torch
    from stable_baselines3.common.vec_env import DummyVecEnv

    library = __import__("sbx" if name == "SBX" else "stable_baselines3")
    swish = __import__("jax").nn.swish if name == "SBX" else torch.nn.SiLU  # as Playsmith's has
    torch.set_num_threads(1)  # its faster setting for networks this small
    getattr(library, algorithm.upper())(
        "MlpPolicy",
        DummyVecEnv([games.pop] * work.copies),
        policy_kwargs={"net_arch": [work.units] * 2, "activation_fn": swish},
        seed=0,
        **work.theirs,
    ).learn(steps)


if __name__ == "__main__":
    trainer, algorithm, periods, *flags = sys.argv[1:]
    work = WORK[algorithm]
    games = [gymnasium.make(work.game, disable_env_checker=True) for _ in range(work.copies)]
    if algorithm == "small-sac":  # RLtools takes no other range
        games = [gymnasium.wrappers.RescaleAction(each, -1, 1) for each in games]
    games[0] = Timed(games[0], work.period // work.copies)
    arguments = algorithm, work, games, int(periods) * work.period
    if trainer == "Playsmith":
        run_playsmith(*arguments, "threaded" in flags)
    elif trainer == "RLtools":
        run_rltools(*arguments[1:])
    else:
        run_peer(trainer, *arguments)
    print(json.dumps([marks, harness.megabytes(resource.getrusage(resource.RUSAGE_SELF))]))
