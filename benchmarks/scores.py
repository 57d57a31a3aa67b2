"""Trains presets and scores their exported files. Usage: scores.py [PRESET...]"""

import statistics
import sys
import tempfile
from pathlib import Path

from harness import playsmith, remembered, spread, table

from playsmith.config import PRESETS
from playsmith.games import GAMES

SEEDS = range(3)
EVALUATION = ("--episodes", 200, "--seed", 1000)


def score(*model):
    (result,) = playsmith("eval", *model, *EVALUATION)[0].values()
    return result["mean_reward"]


def train_and_score(preset, seed):
    with tempfile.TemporaryDirectory() as folder:
        run = ("--results-dir", folder, "--run-id", "run", "--seed", seed)
        result, seconds = playsmith("train", preset, *run)
        (steps,) = (each["steps"] for each in result.values())
        return {"steps": steps, "seconds": seconds, "reward": score(Path(folder, "run"))}


def row(preset):
    runs = [remembered(f"{preset}-{seed}", train_and_score, preset, seed) for seed in SEEDS]
    rewards = [run["reward"] for run in runs]
    seconds = statistics.median(run["seconds"] for run in runs)
    cells = [
        f"`{preset}`",
        f"{round(runs[0]['steps'], -3):,}",
        f"{seconds:.0f}",
        spread(rewards, 2),
    ]
    if preset not in GAMES:
        return [*cells, "", "", ""]
    chance, expert = (
        remembered(f"{preset}-{who}", score, who, "--env", f"game:{preset}")
        for who in ("random", "heuristic")
    )
    shares = [100 * (reward - chance) / (expert - chance) for reward in rewards]
    return [*cells, f"{chance:.2f}", f"{expert:.2f}", spread(shares)]


if __name__ == "__main__":
    header = ["Preset", "Steps", "Seconds", "Reward", "Random", "Expert", "% of the expert"]
    table(header, [row(preset) for preset in sys.argv[1:] or PRESETS])
