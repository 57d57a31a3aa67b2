"""The stand-in Godot game: its score, and speed beside the plugin's own trainer.

Usage: godot.py [speed] [score]. Run nothing beside `speed`.
"""

import json
import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path

from harness import (
    HERE,
    environment,
    output_of,
    own_folder,
    parts,
    playsmith,
    remembered,
    spread,
    table,
)

from godot_stand_in import Couriers, expert, make_game, mean_reward, model_player  # isort: skip

AGENTS, ROLLOUT, WARM_UP, WINDOWS = 16, 32, 2, 3
UPDATES = {"playsmith": 100, "plugin": 20}  # in a window, which is a few seconds of each
# As in the plugin's Stable-Baselines3 example, which leaves the rest at that library's defaults.
SAME_WORK = {
    "hyperparameters": {
        "batch_size": 64,
        "buffer_size": AGENTS * ROLLOUT,
        "num_epoch": 10,
        "beta": 1e-4,
        "learning_rate_schedule": "constant",
    },
    "network_settings": {"hidden_units": 64, "num_layers": 2},
    "time_horizon": ROLLOUT,
}
GUIDE = {  # the config in docs/godot.md
    "hyperparameters": {"batch_size": 256, "buffer_size": 2048, "learning_rate": 2e-3},
    "network_settings": {"hidden_units": 64},
    "max_steps": 150_000,
}
SEEDS, EPISODES, TEST_SEED = (1, 2, 3), 800, 1000


def plugin():
    """The newest libraries that godot-rl allows. Its other dependencies are not used here."""
    libraries = ["torch==2.13.0", "stable-baselines3==2.4.0", "gymnasium==1.0.0"]
    return environment("godot-rl", libraries, ["--no-deps", "godot-rl==0.8.2"])


def old_runtime():
    return environment("onnxruntime-1.15", ["onnxruntime==1.15.1", "numpy<2"])


def train_with_plugin(game, steps):
    import torch
    from godot_rl.wrappers.stable_baselines_wrapper import StableBaselinesGodotEnv
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env.vec_monitor import VecMonitor

    torch.set_num_threads(1)  # the game needs the other core
    env = VecMonitor(StableBaselinesGodotEnv(env_path=game.removeprefix("godot:"), speedup=20))
    PPO("MultiInputPolicy", env, ent_coef=1e-4, n_steps=ROLLOUT, device="cpu").learn(int(steps))
    env.close()


def rates(trainer):
    """Steps a second, by the game's own clock, in windows of whole rollouts and their updates."""
    steps = AGENTS * ROLLOUT * (WARM_UP + WINDOWS * UPDATES[trainer] + 1)
    with own_folder():
        # The plugin's trainer refuses more than two choices beside continuous actions.
        game = make_game("courier", agents=AGENTS, doors=2, marks=Path("marks").absolute())
        if trainer == "plugin":
            output_of(plugin(), HERE / "godot.py", "--call", "train_with_plugin", game, steps)
        else:
            Path("c.yaml").write_text(json.dumps({"default_settings": SAME_WORK}))
            playsmith("train", "c.yaml", "--env", game, "--max-steps", steps, "--device", "cpu")
        marks = json.loads(Path("marks").read_text())
    first, count = ROLLOUT * WARM_UP + ROLLOUT // 2, ROLLOUT * UPDATES[trainer]
    edges = marks[first::count][: WINDOWS + 1]
    return [AGENTS * count / (end - start) for start, end in pairwise(edges)]


def speed():
    plugin()
    started = time.perf_counter()
    ours, theirs = rates("playsmith"), rates("plugin")
    row = spread(ours), spread(theirs), f"{statistics.median(ours) / statistics.median(theirs):.1f}"
    table(["Playsmith, steps/s", "The plugin's Stable-Baselines3 route", "Ratio"], [row])
    print(f"That took {time.perf_counter() - started:.0f} s.", file=sys.stderr)


def runner_score(model):
    player = model_player(model, Couriers().action_space)
    return float(mean_reward(player, EPISODES, env_seed=TEST_SEED))


def learn(seed):
    with own_folder():
        game, model = make_game("courier"), Path("results/ppo/godot/shared_policy.onnx").absolute()
        Path("c.yaml").write_text(json.dumps({"default_settings": GUIDE}))
        playsmith("train", "c.yaml", "--env", game, "--seed", seed, "--run-id", "ppo")
        scores = [
            playsmith("eval", *who, "--episodes", EPISODES, "--seed", TEST_SEED)[0]
            for who in (["random", "--env", game], ["results/ppo", "--deterministic"])
        ]
        old = output_of(old_runtime(), HERE / "godot.py", "--call", "runner_score", model)
        return [
            *(x["shared_policy"]["mean_reward"] for x in scores),
            runner_score(model),
            float(old),
        ]


def score():
    best, rows = mean_reward(expert, EPISODES, env_seed=TEST_SEED), []
    results = [remembered(f"godot-{seed}", learn, seed) for seed in SEEDS]
    for seed, (_, *rewards) in zip(SEEDS, results, strict=True):
        rows.append([seed, *(f"{each:.4f}" for each in rewards), f"{rewards[0] / best:.1%}"])
    header = "Seed", "`playsmith eval`", "The runner's rules", "On ONNX Runtime 1.15.1", "Of expert"
    table(header, rows)
    print(f"Expert {best:.4f}, random {statistics.mean(each[0] for each in results):.4f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:  # in a peer's Python
        print(globals()[sys.argv[2]](*sys.argv[3:]))
    else:
        parts(speed=speed, score=score)
