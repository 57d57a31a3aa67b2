"""Beside Stable-Baselines3 and SBX, in turn, on equal work. Usage: peer_speed.py [PART...]"""

import json
import statistics
import sys
import time
from functools import partial

from harness import HERE, output_of, parts, peers, spread, table
from peer_trainers import WORK

ROUNDS, WARM_UP = 3, 2


def measure(trainer, algorithm, periods):
    python, started = sys.executable if trainer == "Playsmith" else peers(), time.time()
    out = output_of(python, HERE / "peer_trainers.py", trainer, algorithm, periods)
    marks, megabytes = json.loads(out.splitlines()[-1])
    steps = WORK[algorithm].period * (len(marks) - 1 - WARM_UP)
    rate = steps / (marks[-1] - marks[WARM_UP])
    return {"rate": rate, "first_step": marks[0] - started, "memory": megabytes}


def compare(algorithm, periods, *names):
    names = ["Playsmith", *names]
    rounds = [{name: measure(name, algorithm, periods) for name in names} for _ in range(ROUNDS)]
    rows = [
        [
            f"{algorithm.upper()}, {name}",
            spread([each[name]["rate"] for each in rounds]),
            spread([each["Playsmith"]["rate"] / each[name]["rate"] for each in rounds], 2),
            f"{statistics.median(each[name]['first_step'] for each in rounds):.1f}",
            f"{statistics.median(each[name]['memory'] for each in rounds):.0f}",
        ]
        for name in names
    ]
    table(["Trainer", "Steps/s", "Playsmith's ratio", "First step, s", "Peak MB"], rows)


def longer():
    run = measure("Playsmith", "ppo", 150)
    print(f"PPO, ten times as long: {run['rate']:,.0f} steps/s, {run['memory']:.0f} MB")


if __name__ == "__main__":
    parts(
        ppo=partial(compare, "ppo", 15, "Stable-Baselines3", "SBX"),
        longer=longer,
        sac=partial(compare, "sac", 7, "SBX"),
        dqn=partial(compare, "dqn", 12, "Stable-Baselines3", "SBX"),
    )
