"""How soon recurrent PPO solves the hybrid memory game (`Markers` in tests/tiny_games.py)."""

import math
import statistics

from harness import remembered, table
from tiny_games import markers_config, steps_to_solve

SEEDS, BUDGET = range(20), 10_000
VARIANTS = {
    "Action cut to 0.2, one agent": ({}, {}),
    "Action cut to 0.2, four agents": ({}, {"agents": 4}),
    "0.2 times the action, one agent, `init_sigma: 3`": ({"init_sigma": 3}, {"clipped": False}),
}


def measure(hyperparameters, game, seed):
    return steps_to_solve(markers_config(BUDGET, **hyperparameters), seed, **game)


def median(steps):
    middle = statistics.median(steps)
    return f"{middle:,.0f}" if math.isfinite(middle) else f"over {BUDGET:,}"


if __name__ == "__main__":
    rows = []
    for index, (name, variant) in enumerate(VARIANTS.items()):
        steps = [remembered(f"memory-{index}-{seed}", measure, *variant, seed) for seed in SEEDS]
        rows.append([name, median(steps[:5]), median(steps), sum(map(math.isfinite, steps))])
    table(
        ["Game", "Median steps, seeds 0 to 4", "Seeds 0 to 19", f"Solved in {BUDGET:,}, of 20"],
        rows,
    )
