"""One trainer's side of ppo_speed.py. The game keeps the time, so all are timed alike."""

import json
import resource
import sys
import tempfile
import time

import gymnasium

COPIES, STEPS_EACH, BATCH, EPOCHS, UNITS = 8, 256, 64, 10, 64
marks = []  # when each update's first step was taken


class Timed(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        if self.steps % STEPS_EACH == 0:
            marks.append(time.time())
        self.steps += 1
        return self.env.step(action)


games = [gymnasium.make("CartPole-v1", disable_env_checker=True) for _ in range(COPIES)]
games[0] = Timed(games[0])


def run_playsmith(steps):
    import playsmith

    hyperparameters = {
        "batch_size": BATCH,
        "buffer_size": COPIES * STEPS_EACH,
        "num_epoch": EPOCHS,
        "learning_rate_schedule": "constant",
        "beta": 0,
        "max_grad_norm": 0.5,
    }
    settings = {
        "hyperparameters": hyperparameters,
        "network_settings": {"hidden_units": UNITS, "num_layers": 2},
        "time_horizon": STEPS_EACH,
        "max_steps": steps,
    }
    with tempfile.TemporaryDirectory() as folder:
        config = {"default_settings": settings}
        playsmith.train(config, env=games.pop, num_envs=COPIES, results_dir=folder, seed=0)


def run_peer(name, steps):
    import torch
    from stable_baselines3.common.vec_env import DummyVecEnv

    if name == "SBX":
        from sbx import PPO
    else:
        from stable_baselines3 import PPO

    torch.set_num_threads(1)  # its faster setting for networks this small
    PPO(
        "MlpPolicy",
        DummyVecEnv([games.pop] * COPIES),
        n_steps=STEPS_EACH,
        batch_size=BATCH,
        n_epochs=EPOCHS,
        policy_kwargs={"net_arch": {"pi": [UNITS, UNITS], "vf": [UNITS, UNITS]}},
        seed=0,
    ).learn(steps)


if __name__ == "__main__":
    trainer, steps = sys.argv[1], int(sys.argv[2]) * COPIES * STEPS_EACH
    run_playsmith(steps) if trainer == "Playsmith" else run_peer(trainer, steps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        json.dumps(
            {
                "marks": marks,
                "peak_megabytes": peak * (1 if sys.platform == "darwin" else 1024) / 1e6,
            }
        )
    )
