"""Two ways in which PPO goes wrong, each with and without its cure."""

import logging
from functools import partial

import numpy as np
from gymnasium import spaces, vector
from harness import own_folder, parts, remembered, table
from suite_games import GAMES, tuned_settings
from suite_run import run
from tiny_games import tiny_config

import playsmith

LOST = 0.5  # a run whose score never passes this share of the range


def familiar_states(seeds=range(10), budget=100_000):
    """Acrobot's preset, without the RND that it needs, beside `auto`, which chooses SAC."""
    preset, copies = tuned_settings(GAMES["acrobot"])
    preset["reward_signals"] = {"extrinsic": preset["reward_signals"]["extrinsic"]}
    rows = []
    for name, behavior in {"PPO": preset, "auto": {"trainer_type": "auto"}}.items():
        measure = partial(run, "acrobot", behavior, copies=copies, budget=budget, after="stop")
        found = [remembered(f"familiar-{name}-{seed}", measure, seed) for seed in seeds]
        lost = sum(max(share for _, share in each["curve"]) < LOST for each in found)
        rows.append((name, lost, sum(bool(each["arrived"]) for each in found)))
    table(["Settings", f"Lost, of {len(seeds)}", "At the target"], rows)


class Aim(vector.VectorEnv):
    """Point at a target, with the one of three weapons that it shows. An episode pays at most 1."""

    num_envs, STEPS = 64, 20
    metadata = {"autoreset_mode": vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012
    single_observation_space = spaces.Box(-1, 1, (5,))
    single_action_space = spaces.Tuple([spaces.Box(-1, 1, (2,)), spaces.Discrete(3)])
    observation_space = vector.utils.batch_space(single_observation_space, num_envs)
    action_space = vector.utils.batch_space(single_action_space, num_envs)

    def reset(self, *, seed=None, options=None):
        self.rng, self.steps = np.random.default_rng(seed), 0
        return self.next_targets(), {}

    def next_targets(self):
        self.at = self.rng.uniform(-0.8, 0.8, (self.num_envs, 2))
        self.weapon = self.rng.integers(3, size=self.num_envs)
        return np.hstack([self.at, np.eye(3)[self.weapon]], dtype=np.float32)

    def step(self, actions):
        aim, weapon = actions
        reward = (weapon == self.weapon) * np.exp(-2 * np.linalg.norm(aim - self.at, axis=1))
        self.steps = (self.steps + 1) % (self.STEPS + 1)
        ended = np.full(self.num_envs, self.steps == self.STEPS)
        paid = reward * bool(self.steps) / self.STEPS
        return self.next_targets(), paid, ended, np.zeros_like(ended), {}


def long_run(target_kl, seed, budget=2_000_000):
    logging.disable(logging.WARNING)
    options = {"batch_size": 256, "buffer_size": 2048, "target_kl": target_kl}
    trainer = {"summary_freq": budget // 40, "reward_signals": {"extrinsic": {"gamma": 0.5}}}
    network = {"hidden_units": 64, "num_layers": 2}
    config = tiny_config(budget, network=network, trainer=trainer, **options)
    with own_folder():
        result = playsmith.train(config, env=Aim(), seed=seed, progress=False)
    (curves,) = result.curves.values()
    rewards, divergences = (
        curves[tag][1].tolist() for tag in ("Environment/Cumulative Reward", "Policy/KL Divergence")
    )
    return {"curve": rewards, "kl": divergences}


def decay(seeds=range(3)):
    """An easy hybrid game, with a constant rate of 0.001."""
    rows = []
    for target in None, 0.03:
        found = [remembered(f"decay-{target}-{seed}", long_run, target, seed) for seed in seeds]
        worst = (min(x["curve"][np.argmax(x["curve"]) :]) for x in found)
        columns = (max(x["curve"]) for x in found), worst, (max(x["kl"]) for x in found)
        rows.append((target or "none", *(", ".join(f"{x:.2f}" for x in each) for each in columns)))
    table(["target_kl", "Best reward, by seed", "Lowest after that", "Highest KL"], rows)


if __name__ == "__main__":
    parts(familiar_states=familiar_states, decay=decay)
