"""Trains presets and scores their exported files. Usage: scores.py [PRESET...]"""

import sys
import tempfile
from pathlib import Path

from harness import playsmith, remembered, score, share_of_expert, spread, table

from playsmith.config import load_config

SEEDS = {
    **dict.fromkeys(["ball", "hallway", "food", "food-sac", "gridworld", "sorter"], 3),
    **dict.fromkeys(["cartpole", "cartpole-dqn", "acrobot", "pendulum"], 5),
}


def train_and_score(preset, seed):
    with tempfile.TemporaryDirectory() as folder:
        run = ("--results-dir", folder, "--run-id", "run", "--seed", seed)
        (result,) = playsmith("train", preset, *run)[0].values()
        return {"steps": result["steps"], "reward": score(Path(folder, "run"))}


def row(preset):
    seeds = range(SEEDS[preset])
    runs = [remembered(f"{preset}-{seed}", train_and_score, preset, seed) for seed in seeds]
    rewards, game = [run["reward"] for run in runs], load_config(preset).env_settings.env_path
    cells = [f"`{preset}`", f"{round(runs[0]['steps'], -3):,}", len(seeds), spread(rewards, 2)]
    if not game.startswith("game:"):
        return [*cells, "", "", ""]
    chance, expert, shares = share_of_expert(rewards, game)
    return [*cells, f"{chance:.2f}", f"{expert:.2f}", spread(shares)]


if __name__ == "__main__":
    header = ["Preset", "Steps", "Seeds", "Reward", "Random", "Expert", "% of the expert"]
    table(header, [row(preset) for preset in sys.argv[1:] or SEEDS])
