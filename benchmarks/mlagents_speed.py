"""Playsmith beside mlagents-learn: the same stock YAML and the same stand-in process, in turn.

Usage: mlagents_speed.py [ROW...]. The stand-in keeps the time, so that both are timed alike.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import CORPUS, mlagents, output_of, remembered, score, spread, table
from stand_in import free_port, make_build

from playsmith.config.document import dump_yaml, read_document
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.settings.game import EnvSettings
from playsmith.steps import Actions

SEEDS = range(3)


class Row(NamedTuple):
    config: str
    game: str
    max_steps: int
    warm_up: int  # decisions that are not timed. They take in the first update.
    timed: int  # decisions after those: a whole number of update periods


ROWS = {
    "ppo-12": Row("ppo_3DBall", "balls_12", 144_000, 18_000, 120_000),
    "ppo-256": Row("ppo_3DBall", "balls_256", 108_000, 18_000, 84_000),
    "sac": Row("sac_3DBall", "balls_12", 18_000, 3_000, 14_400),
    "camera": Row("ppo_GridWorld", "cameras", 5_000, 800, 4_096),
    "poca": Row("poca_SoccerTwos", "soccer", 44_000, 45_000, 40_960),
    "lstm": Row("ppo_Hallway", "Hallway", 14_000, 3_000, 10_240),
    "wide": Row("ppo_Crawler", "Crawler", 45_000, 23_000, 20_480),
}


def prepare(row, folder):
    config = read_document(CORPUS / f"configs/stock_{row.config}.yaml").data
    ((name, settings),) = config["behaviors"].items()
    settings["max_steps"] = row.max_steps
    (folder / "config.yaml").write_text(dump_yaml(config))
    options = "--name", name, "--marks", folder / "marks.json"
    return name, make_build(folder / "Game", f"python:scenes:{row.game}", *options)


def steps_per_second(row, folder):
    times, counts = np.array(json.loads((folder / "marks.json").read_text())).T
    done = counts.cumsum()
    first, last = done.searchsorted([row.warm_up, row.warm_up + row.timed])
    return (done[last] - done[first]) / (times[last] - times[first]), times[0]


def measure(trainer, row, seed):
    ours = [sys.executable, "-m", "playsmith", "train"]
    command = ours if trainer == "Playsmith" else [mlagents() / "mlagents-learn"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        name, build = prepare(row, folder)
        started = time.time()
        flags = "--env", build, "--seed", seed, "--base-port", free_port()
        output_of(*command, "config.yaml", *flags, cwd=folder)
        rate, first_step = steps_per_second(row, folder)
        model, plays = folder / f"results/ppo/{name}.onnx", row.game.startswith("balls")
        reward = score(model, "--env", "game:ball") if plays else None
    return {"rate": rate, "start": first_step - started, "reward": reward}


def ceiling(row):
    """Against a server that answers at once with zeros."""
    launch = Launch(EnvSettings(base_port=free_port()))
    with tempfile.TemporaryDirectory() as temporary:
        row = row._replace(warm_up=row.warm_up // 4, timed=row.timed // 4)
        with open_environment(prepare(row, Path(temporary))[1], launch=launch) as game:
            ((name, steps),) = game.reset(0, {}).items()
            count = len(steps.decisions.agent)  # which stays the same in all these games
            zeros = {name: Actions.of(None, None, count, game.specs[name].actions)}
            reply = game._conversation.answer(zeros, b"")
            for _ in range((row.warm_up + row.timed) // count + 2):
                game._call.reply.put(reply)
                game._call = game._listener.wait(60)
        return steps_per_second(row, Path(temporary))[0]


def compare(key):
    def pair(seed):
        return [measure(trainer, ROWS[key], seed) for trainer in ("Playsmith", "ML-Agents")]

    ours, theirs = zip(*(remembered(f"{key}-{seed}", pair, seed) for seed in SEEDS), strict=True)
    top = remembered(f"{key}-ceiling", ceiling, ROWS[key])

    def median(runs, figure):
        return statistics.median(run[figure] for run in runs)

    both = ours, theirs
    return [
        f"`{key}`",
        *(f"{median(runs, 'rate'):,.0f}" for runs in both),
        spread([a["rate"] / b["rate"] for a, b in zip(*both, strict=True)], 1),
        f"{median(ours, 'rate') / top:.0%} of {top:,.0f}",
        ", ".join(f"{median(runs, 'start'):.1f}" for runs in both),
        ", ".join(f"{median(runs, 'reward'):.1f}" for runs in both) if ours[0]["reward"] else "",
    ]


if __name__ == "__main__":
    header = ["Row", "Playsmith", "ML-Agents", "Ratio", "Ceiling", "First step, s", "Final reward"]
    table(header, [compare(key) for key in sys.argv[1:] or ROWS])
