"""A loaded policy beside Stable-Baselines3. Usage: predicting.py [agreement] [speed]

This trains the policies, and starts itself again in the peer's environment, which has no JAX.
Run nothing beside `speed`.
"""

import json
import os
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from harness import HERE, environment, output_of, own_folder, parts, playsmith, spread, table

NETWORK = {"hidden_units": 64, "num_layers": 2}
MEMORY = {"memory": {"memory_size": 128, "sequence_length": 16}}  # an LSTM of 64 units
# The game, our network, and the peer's algorithm.
ROWS = {
    "CartPole": ("CartPole-v1", NETWORK, "PPO"),
    "Pendulum": ("Pendulum-v1", NETWORK, "PPO"),
    "Taxi, masked": ("Taxi-v4", NETWORK, "MaskablePPO"),
    "CartPole, LSTM": ("CartPole-v1", NETWORK | MEMORY, "RecurrentPPO"),
}
EPISODES, SEED, ROUNDS, CALLS = 20, 1000, 7, 100


def train(rows, steps):
    import conftest  # noqa: F401  It sets XLA up to compile quickly.

    import playsmith

    for name in rows:
        game, network, _ = ROWS[name]
        learning = {"batch_size": 128, "buffer_size": 512, "learning_rate": 1e-3}
        own = {"network_settings": network, "hyperparameters": learning, "max_steps": steps}
        config = {"default_settings": own}
        playsmith.train(config, env=f"gym:{game}", run_id=name, seed=0, progress=False)


def in_peer(function, rows):
    ours = "onnxruntime", "safetensors", "chardet", "pydantic", "ruamel.yaml"
    python = environment(
        "predicting", ["torch==2.13.0", "stable-baselines3==2.9.2", "sb3-contrib==2.9.2", *ours]
    )
    path = os.pathsep.join([str(HERE.parent / "src"), os.environ["PYTHONPATH"]])
    code = f"import json, predicting; print(json.dumps([*map(predicting.{function}, {rows})]))"
    return json.loads(output_of(python, "-c", code, env=os.environ | {"PYTHONPATH": path}))


class Masked(gymnasium.Wrapper):
    def action_masks(self):
        return self.unwrapped.action_mask(self.unwrapped.s)


def peer_score(name):
    import sb3_contrib.common.maskable.evaluation as maskable
    from stable_baselines3.common import evaluation, monitor, vec_env

    import playsmith

    game, _, algorithm = ROWS[name]
    masked = algorithm == "MaskablePPO"
    env = monitor.Monitor(gymnasium.make(game))
    vector = vec_env.DummyVecEnv([lambda: Masked(env) if masked else env])
    vector.seed(SEED)
    evaluate_policy = (maskable if masked else evaluation).evaluate_policy
    return evaluate_policy(playsmith.load(Path("results", name)), vector, EPISODES)


def peer_times(name):
    """For 1 and for 64 observations, each round's CPU microseconds a call: ours and the peer's."""
    import sb3_contrib
    import stable_baselines3
    import torch

    import playsmith

    torch.set_num_threads(1)  # as ours has
    game, _, algorithm = ROWS[name]
    env, recurrent = gymnasium.make(game), algorithm == "RecurrentPPO"
    make = getattr(stable_baselines3 if algorithm == "PPO" else sb3_contrib, algorithm)
    options = {"policy_kwargs": {"lstm_hidden_size": 64}} if recurrent else {}
    peer = make("MlpLstmPolicy" if recurrent else "MlpPolicy", env, device="cpu", **options)
    policies = playsmith.load(Path("results", name)), peer
    one, info = env.reset(seed=0)

    def microseconds(policy, rows):
        def batch(value):
            return np.array([value] * rows) if rows > 1 else value

        seen, starts, state = batch(one), np.zeros(rows, bool), None
        masks = {"action_masks": batch(info["action_mask"])} if "action_mask" in info else {}
        started = time.process_time()
        for _ in range(CALLS):
            _, state = policy.predict(seen, state, starts, **masks)
        return 1e6 * (time.process_time() - started) / CALLS

    rounds = range(ROUNDS + 1)  # the first warms up
    return [[[microseconds(x, rows) for x in policies] for _ in rounds][1:] for rows in (1, 64)]


def agreement():
    """Both play the same seeded episodes with the best actions, so the scores must be equal."""
    lines, flags = [], ("--episodes", EPISODES, "--seed", SEED, "--deterministic")
    with own_folder():
        train(ROWS, 2100)
        for name, theirs in zip(ROWS, in_peer("peer_score", list(ROWS)), strict=True):
            (score,) = playsmith("eval", Path("results", name), *flags)[0].values()
            ours = score["mean_reward"], score["std_reward"]
            lines.append([name, *("{:.3f} ± {:.3f}".format(*each) for each in (ours, theirs))])
            lines[-1].append("yes" if np.allclose(ours, theirs, rtol=1e-5) else "NO")
    table(["Policy", "`playsmith eval`", "`evaluate_policy`", "Equal"], lines)
    if any(line[-1] == "NO" for line in lines):
        sys.exit("The scores differ.")


def speed():
    lines, rows = [], list(ROWS)
    with own_folder():
        train(rows, 1)  # the weights do not bear on the time
        for name, times in zip(rows, in_peer("peer_times", rows), strict=True):
            lines.append([name])
            for rounds in np.array(times):
                medians = "{:.0f} / {:.0f}".format(*np.median(rounds, axis=0))
                lines[-1] += [medians, spread(rounds[:, 1] / rounds[:, 0], 1)]
    table(["Policy", "One, µs (ours / peer)", "Times as fast", "64, µs", "Times as fast"], lines)


if __name__ == "__main__":
    parts(agreement=agreement, speed=speed)
