"""PPO on CartPole-v1 beside Stable-Baselines3 and SBX, in turn, on equal work."""

import json
import statistics
import sys
import time

from harness import HERE, output_of, peers, spread, table

ROUNDS, UPDATES, WARM_UP = 3, 22, 2


def measure(python, trainer, updates):
    started = time.time()
    result = json.loads(
        output_of(python, HERE / "ppo_trainers.py", trainer, updates).splitlines()[-1]
    )
    marks = result["marks"]
    return {
        "rate": 2048 * (len(marks) - 1 - WARM_UP) / (marks[-1] - marks[WARM_UP]),
        "first_step": marks[0] - started,
        "first_update": marks[1] - started,
        "memory": result["peak_megabytes"],
    }


if __name__ == "__main__":
    pythons = {"Playsmith": sys.executable, "Stable-Baselines3": peers(), "SBX": peers()}
    rounds = [
        {name: measure(python, name, UPDATES) for name, python in pythons.items()}
        for _ in range(ROUNDS)
    ]

    def median(name, figure):
        return statistics.median(each[name][figure] for each in rounds)

    table(
        [
            "Trainer",
            "Steps/s",
            "Playsmith's ratio",
            "First step, s",
            "First update done, s",
            "Peak MB",
        ],
        [
            [
                name,
                spread([each[name]["rate"] for each in rounds]),
                spread([each["Playsmith"]["rate"] / each[name]["rate"] for each in rounds], 1),
                f"{median(name, 'first_step'):.1f}",
                f"{median(name, 'first_update'):.1f}",
                f"{median(name, 'memory'):.0f}",
            ]
            for name in pythons
        ],
    )
    long = measure(sys.executable, "Playsmith", 10 * UPDATES)
    print(f"\nPlaysmith, ten times as long: {long['rate']:,.0f} steps/s, {long['memory']:.0f} MB")
