"""Runs Playsmith or mlagents-learn against the stand-in, which keeps the time for both alike."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import CORPUS, megabytes, mlagents, own_folder, score
from stand_in import free_port, make_build

from playsmith.config.yaml_file import dump_yaml, read_document
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.settings.game import EnvSettings
from playsmith.steps import Actions

OURS, MLAGENTS = "Playsmith", "ML-Agents"


class Row(NamedTuple):
    config: str
    game: str
    max_steps: int
    warm_up: int  # decisions that are not timed
    timed: int  # decisions after those: a whole number of update periods


ROWS = {
    "ball-12": Row("ppo_3DBall", "balls_12", 96_000, 18_000, 72_000),
    "ball-256": Row("ppo_3DBall", "balls_256", 108_000, 18_000, 84_000),
    "ball-sac": Row("sac_3DBall", "balls_12", 15_000, 2_400, 12_000),
    "hallway": Row("ppo_Hallway", "Hallway", 14_000, 3_000, 10_240),
    "gridworld": Row("ppo_GridWorld", "cameras", 5_000, 800, 4_096),
    "crawler": Row("ppo_Crawler", "Crawler", 45_000, 23_000, 20_480),
    # Its one update is its first, so Playsmith's time includes tracing and compiling.
    "soccer": Row("poca_SoccerTwos", "soccer", 22_400, 2_000, 40_960),
}


def stock(row, **changes):
    config = read_document(CORPUS / f"configs/stock_{row.config}.yaml").data
    (settings,) = config["behaviors"].values()
    settings.update(max_steps=row.max_steps, **changes)
    return config


def build(config, game, *options):
    (name,) = config["behaviors"]
    return make_build("Game", game, "--name", name, "--marks", Path.cwd() / "marks.json", *options)


def read_marks():
    """For each step: when its actions came, the decisions so far, and how long it waited."""
    times, counts, waits = np.array(json.loads(Path("marks.json").read_text())).T
    return times, counts.cumsum(), waits


def train(trainer, config, game, seed, *options, processes=1):
    """In the current folder. Gives when it began, and the peak MB of its largest process."""
    ours = [sys.executable, "-m", "playsmith", "train"]
    command = ours if trainer == OURS else [mlagents() / "mlagents-learn"]
    Path("config.yaml").write_text(dump_yaml(config))
    flags = "--env", build(config, game, *options), "--seed", seed, "--base-port", free_port()
    flags += "--num-envs", processes
    with Path("output.txt").open("w") as log:
        started = time.time()
        command = [*command, "config.yaml", *map(str, flags)]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{Path('output.txt').read_text()[-4000:]}")
    return started, megabytes(usage)


def timed_part(row):
    """The steps/s, and the share of the time that the game spent waiting."""
    times, done, waits = read_marks()
    first, last = done.searchsorted([row.warm_up, row.warm_up + row.timed])
    seconds = times[last] - times[first]
    return (done[last] - done[first]) / seconds, waits[first + 1 : last + 1].sum() / seconds


def measure(trainer, row, seed, **changes):
    with own_folder():
        started, memory = train(trainer, stock(row, **changes), f"python:scenes:{row.game}", seed)
        found = {"rate": timed_part(row)[0], "start": read_marks()[0][0] - started}
        if row.game.startswith("balls"):
            found["reward"] = score("results/ppo/3DBall.onnx", "--env", "game:ball", episodes=100)
    return found | {"memory": memory}


def waiting_share(row, threaded, *options, processes=1):
    """The row's `warm_up` and `timed` count the decisions of one process."""
    with own_folder():
        config = stock(row, threaded=threaded)
        train(OURS, config, f"python:scenes:{row.game}", 0, *options, processes=processes)
        return timed_part(row)[1]


def ceiling(row, *options, processes=1):
    """`timed_part` against a server that answers each process in turn, at once, with zeros."""
    launch, row = Launch(EnvSettings(base_port=free_port())), row._replace(warm_up=3000)
    row = row._replace(timed=row.timed // 2)
    with own_folder():
        path = build(stock(row), f"python:scenes:{row.game}", *options)
        with open_environment(path, processes, launch=launch) as everyone:
            ((name, steps),) = everyone.reset(0, {}).items()
            count = len(steps.decisions.agent) // processes  # the same in every step of these games
            zeros = {name: Actions.of(None, None, count, everyone.specs[name].actions)}
            games = getattr(everyone, "_copies", [everyone])
            reply = games[0]._protocol.answer(zeros, b"")
            for turn in range((row.warm_up + row.timed) // count + 2):
                for game in games:
                    if turn:
                        game._server.wait(60)
                    game._server.answer(reply)
        return timed_part(row)
