"""How time and memory grow with the size of things. Usage: scaling.py [PART...]"""

import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from harness import output_of, parts, table
from helpers import make_settings
from scenes import BEHAVIORS, Scene, camera
from tiny_games import sac_config

from playsmith.demos.writing import DemoWriter
from playsmith.runner.behavior import Behavior
from playsmith.steps import random_actions

READ = """
import json, sys, time, tracemalloc
from playsmith.demos.transitions import demonstrations, read_recordings
def read():
    started = time.perf_counter()
    recordings = read_recordings(sys.argv[1])
    demonstrations(recordings, "", recordings[0].spec)
    return time.perf_counter() - started
seconds = min(read(), read())
tracemalloc.start()
read()
print(json.dumps([seconds, tracemalloc.get_traced_memory()[1] / 1e6]))
"""


def reading():
    rows, rng = [], np.random.default_rng(0)
    for megabytes in 10, 100:
        scene = Scene({"Hallway": BEHAVIORS["Hallway"]}, 50)
        spec, steps = scene.specs["Hallway"], scene.reset(0, {})["Hallway"]
        with tempfile.TemporaryDirectory() as folder:
            with closing(DemoWriter(Path(folder, "a.demo"), "Hallway", spec)) as recorder:
                while recorder.path.stat().st_size < megabytes * 1e6:
                    recorder.write(steps, random_actions(spec.actions, steps.decisions.mask, rng))
                    steps = scene.step({})["Hallway"]
            seconds, peak = json.loads(output_of(sys.executable, "-c", READ, recorder.path))
            rows.append(
                [f"{recorder.path.stat().st_size / 1e6:.0f}", f"{seconds:.2f}", f"{peak:.0f}"]
            )
    table(["Recording, MB", "Seconds to read and pair", "Peak MB allocated"], rows)


def replay():
    scene = Scene({"Eye": ([camera(84, 84)], 0, [5])}, 100)
    settings = make_settings(sac_config(10**9, buffer_size=100_000))
    trainer, steps = Behavior("Eye", scene.specs["Eye"], settings, 0).trainer, scene.reset(0, {})
    before = psutil.Process().memory_info().rss
    while trainer.schedule.store.written < 110_000:
        trainer.observe(steps["Eye"])
        steps = scene.step({})
    grown = psutil.Process().memory_info().rss - before
    print(f"A full replay buffer of 100,000 frames of 84x84x3 takes {grown / 1e9:.2f} GB.")


def groups():
    rows = []
    hyper = {"batch_size": 1024, "buffer_size": 4096}
    settings = make_settings(
        {"default_settings": {"trainer_type": "poca", "hyperparameters": hyper}}
    )
    for size in 2, 8, 32:
        scene = Scene({"Crowd": ([64], 0, [5])}, 64, group=size)
        trainer, steps = (
            Behavior("Crowd", scene.specs["Crowd"], settings, 0).trainer,
            scene.reset(0, {}),
        )
        for updates in 3, 13:  # the first of them compile
            started, first = time.perf_counter(), trainer.step
            while trainer.step < updates * 4096:
                trainer.observe(steps["Crowd"])
                trainer.learn()
                steps = scene.step(trainer.act())
        rows.append([size, f"{1e6 * (time.perf_counter() - started) / (trainer.step - first):.0f}"])
    table(["Members of a group", "Microseconds for each agent's step"], rows)


if __name__ == "__main__":
    parts(reading=reading, replay=replay, groups=groups)
