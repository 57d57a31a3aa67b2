"""Kills, workers, very long and very crowded runs, and a sweep. Usage: overnight.py [PART...]"""

import time
from pathlib import Path

import numpy as np
import psutil
from harness import own_folder, parts, playsmith, remembered, score, table
from helpers import RUN, read_curves, train
from ray_cluster import two_nodes
from scenes import Balls
from tiny_games import Game, Scripted, tiny_config

from playsmith.config.yaml_file import dump_yaml

POOR = {
    "default_settings": {
        "hyperparameters": {"batch_size": 256, "buffer_size": 8192, "learning_rate": 1e-5},
        "network_settings": {"hidden_units": 32},
        "max_steps": 30_000,
    },
    "env_settings": {"env_path": "gym:CartPole-v1", "num_envs": 16},
}
RANGES = {
    "hyperparameters.learning_rate": {"min": 1e-5, "max": 3e-2, "log": True},
    "hyperparameters.buffer_size": [512, 2048, 8192],
    "hyperparameters.scale_rewards": [False, True],
}


def kills():
    from faults import INTERVAL, KINDS, kill_and_resume

    def measure(kind, count):
        with own_folder():
            return kill_and_resume(kind, count, np.random.default_rng(0))

    counts = dict(zip(KINDS, [34, 33, 33], strict=True))
    rows = [[kind, n, *remembered(f"kills-{kind}", measure, kind, n)] for kind, n in counts.items()]
    table(["Trainer", "Kills", f"Most steps lost (interval {INTERVAL})", "Inside a write"], rows)


def rates(config, game, **options):
    """Steps/s between summaries, without the first two, which compile."""
    with own_folder():
        (name,) = train(config, game, **options).steps
        return list(read_curves(RUN / name)["Speed/Steps per Second"].values())[2:]


def sleepy():
    return Game(Scripted(do=lambda *_: time.sleep(0.01), max_steps=50))


def workers():
    def row(place, **env):
        found = []
        for count in 1, 8:
            config = tiny_config(768 * count, trainer={"summary_freq": 128 * count})
            config["env_settings"] = env | {"workers": count}
            found.append(np.median(rates(config, sleepy)))
        return [place, *(f"{each:.0f}" for each in found), f"{found[1] / found[0]:.1f}"]

    rows = [row("Local processes")]
    with two_nodes() as (cluster, _):
        rows.append(row("Ray, two nodes on loopback", ray=cluster.address))
    table(["Workers in", "Steps/s with 1", "With 8", "Ratio"], rows)


def crowd_config(steps, summaries):
    trainer = {"summary_freq": steps // summaries}
    return tiny_config(steps, trainer=trainer, batch_size=1000, buffer_size=50_000)


def soak():
    class Measured(Balls):
        def take_stats(self):
            memory.append(psutil.Process().memory_info().rss / 1e6)
            return {}

    memory = []
    found = rates(crowd_config(10_000_000, 20), lambda: Measured(250))
    halves = [
        [f"{np.median(x[:6]):,.0f}", f"{np.median(x[-6:]):,.0f}"] for x in (found, memory[2:])
    ]
    table(["10 million steps", "Early", "Late"], [["Steps/s", *halves[0]], ["MB", *halves[1]]])


def crowds():
    found = {
        n: np.median(rates(crowd_config(700_000, 7), lambda n=n: Balls(n)))
        for n in (100, 1000, 10_000)
    }
    table(
        ["Agents", "Microseconds for each one's step"],
        [[n, f"{1e6 / x:.1f}"] for n, x in found.items()],
    )


def sweep():
    with own_folder():
        Path("poor.yaml").write_text(dump_yaml(POOR | {"sweep": RANGES}))
        found = playsmith("sweep", "poor.yaml", "--trials", 12)[0]
        rows = []
        for name, config in ("Poor", "poor.yaml"), ("The sweep's", found["config"]):
            playsmith("train", config, "--seed", 1, "--run-id", name)
            rows.append([name, f"{score(Path('results', name), episodes=100):.0f}"])
    table(["Config, trained with a new seed", "CartPole-v1 reward"], rows)
    print(found["values"])


if __name__ == "__main__":
    parts(kills=kills, workers=workers, soak=soak, crowds=crowds, sweep=sweep)
