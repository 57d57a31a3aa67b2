"""Trains presets and scores their exported files. Usage: scores.py [PRESET...]"""

import sys
import time
from pathlib import Path

import numpy as np
from harness import own_folder, playsmith, remembered, score, share_of_expert, spread, table
from helpers import read_events

from playsmith.config import load_config

GAMES = "ball", "hallway", "food", "food-sac", "gridworld", "sorter"
TARGETS = {
    "cartpole": 495,
    "cartpole-dqn": 495,
    "acrobot": -80,
    "mountaincar": -110,
    "pendulum": -160,
    "lunarlander": 250,
    "repeat-previous": 0.95,
}


def train_game(preset, seed):
    with own_folder():
        (result,) = playsmith("train", preset, "--run-id", "run", "--seed", seed)[0].values()
        return {"steps": result["steps"], "reward": score("results/run")}


def game_row(preset):
    runs = [remembered(f"{preset}-{seed}", train_game, preset, seed) for seed in range(3)]
    rewards, game = [run["reward"] for run in runs], load_config(preset).env_settings.env_path
    chance, expert, shares = share_of_expert(rewards, game)
    steps = f"{round(runs[0]['steps'], -3):,}"
    return [
        f"`{preset}`",
        steps,
        spread(rewards, 2),
        f"{chance:.2f}",
        f"{expert:.2f}",
        spread(shares),
    ]


def train_task(preset, seed):
    """The best model is chosen on episodes with other seeds than those that it is scored on."""
    with own_folder():
        started, game = time.time(), load_config(preset).env_settings.env_path
        (result,) = playsmith("train", preset, "--run-id", "run", "--seed", seed)[0].values()
        (best,), (events,) = Path().glob("*/*/*-best.onnx"), Path().glob("*/*/*/events.*")
        scores = read_events(events.parent)["Environment/Evaluation Reward"]
        reached = [(step, when - started) for step, when, x in scores if x >= TARGETS[preset]]
        return {
            "steps": result["steps"],
            "best": score(best, "--env", game, episodes=100),
            "last": score("results/run", episodes=100),
            "reached": reached[:1],
        }


def task_row(preset):
    runs = [remembered(f"{preset}-{seed}", train_task, preset, seed) for seed in range(5)]
    digits = 2 if abs(TARGETS[preset]) < 1 else 1
    steps, seconds = np.array([(run["reached"] or [(np.inf, np.inf)])[0] for run in runs]).T
    return [
        f"`{preset}`",
        f"{round(runs[0]['steps'], -3):,}",
        TARGETS[preset],
        *(spread([run[model] for run in runs], digits) for model in ("best", "last")),
        *(spread(each).replace("inf", "never") for each in (steps / 1000, seconds)),
    ]


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*GAMES, *TARGETS]
    if rows := [game_row(preset) for preset in chosen if preset in GAMES]:
        table(["Preset", "Steps", "Reward", "Random", "Expert", "% of the expert"], rows)
    if rows := [task_row(preset) for preset in chosen if preset in TARGETS]:
        header = ["Preset", "Steps", "Target", "Best model", "Last model"]
        table([*header, "Thousands of steps to the target", "Seconds to it"], rows)
