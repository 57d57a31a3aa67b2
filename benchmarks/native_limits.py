"""The native runtime against its limits. It needs Linux, a C compiler and the `sdk` extra.

python benchmarks/native_limits.py [size] [opening] [frames] [memory] [kills]

It times the library that `playsmith sdk c` writes, in the scripted game of sdk/c/tests/game.h.
"""

import json
import random
import signal
import statistics
import struct
import subprocess
import time
from functools import cache
from pathlib import Path

import numpy as np
from harness import HERE, WORK, output_of, own_folder, parts, playsmith, source_digest

from playsmith import Academy, Agent
from playsmith.runtime.native.compiler import SDK, build
from playsmith.runtime.native.library import library_path
from playsmith.runtime.native.targets import TARGETS
from playsmith.runtime.save_format import read_save

SMALL = {"network_settings": {"hidden_units": 16, "num_layers": 1}}
SELDOM = {"buffer_size": 2000, "steps_per_update": 128}
# The first three have the default network, of 2 layers of 128 units.
CONFIGS = {
    "dqn": {"trainer_type": "dqn"},
    "ppo": {"trainer_type": "ppo", "hyperparameters": {"batch_size": 1024, "buffer_size": 10240}},
    "sac": {"trainer_type": "sac"},
    "small-dqn": {"trainer_type": "dqn", "hyperparameters": SELDOM} | SMALL,
    "small-ppo": {"hyperparameters": {"batch_size": 128, "buffer_size": 2048, "num_epoch": 1}}
    | SMALL,
}


class Signs(Agent):
    def __init__(self):
        super().__init__("Signs", observations=16, discrete_branches=[4])

    def observe(self):
        return np.zeros(16)

    def act(self, action):
        pass


def game():
    academy = Academy()
    academy.add(Signs())
    return academy


def bundle(name):
    path = WORK / "native" / source_digest() / f"{name}.playsmith"
    if not path.exists():
        with own_folder():
            Path("config.yaml").write_text(json.dumps({"default_settings": CONFIGS[name]}))
            playsmith("bundle", "config.yaml", "--env", "python:native_limits:game", "--out", path)
    return path


@cache
def program():
    path, c, library = WORK / "native/limits", SDK / "c", library_path()
    sources = HERE / "native_limits.c", c / "tests/game.c", c / "system/playsmith_system.c"
    path.parent.mkdir(parents=True, exist_ok=True)
    linking = library, f"-Wl,-rpath,{library.parent}"
    output_of("cc", "-std=c99", "-O2", "-I", c / "include", *sources, *linking, "-o", path)
    return path


def measure(part, name):
    return np.loadtxt(output_of(program(), part, bundle(name)).splitlines())


def size():
    print("| Target | Library | kB (limit 150) |\n|---|---|---|")
    with own_folder():
        for target in TARGETS.values():
            libraries = build(target, Path(target.name))
            path = libraries.shared or libraries.static
            data = path.read_bytes()
            text = f"{len(data) / 1000:.0f}"
            if target.triples[1:]:
                slices = (struct.unpack_from(">I", data, at)[0] / 1000 for at in (20, 40))
                text = "{:.0f} (x86-64) and {:.0f} (arm64), in one file of ".format(*slices) + text
            print(f"| {target.name} | {path.name} | {text} |")


def opening():
    print("| Bundle | File, MB | Memory, MB | CPU ms to open (limit 10): median | Most of 20 |")
    print("|---|---|---|---|---|")
    for name in "dqn", "ppo", "sac":
        seconds, memory = np.transpose([measure("opening", name) for _ in range(20)])
        sizes = f"{bundle(name).stat().st_size / 1e6:.1f} | {memory[0] / 1e6:.1f}"
        times = f"{1000 * statistics.median(seconds):.1f} | {1000 * max(seconds):.1f}"
        print(f"| {name} | {sizes} | {times} |")


def frames():
    print("| Bundle | Median ms | 99th percentile (limit 1.2) | 99.9th | Most | Updates |")
    print("|---|---|---|---|---|---|")
    for name in "dqn", "ppo":
        seconds, updates = measure("frames", name).T
        times = " | ".join(f"{x:.3f}" for x in np.percentile(1000 * seconds, [50, 99, 99.9, 100]))
        print(f"| {name} | {times} | {updates[-1]:,.0f} |")


def memory():
    print("| Bundle | Steps | Updates | Last reward | Peak kB after 1 million | After 10 |")
    print("|---|---|---|---|---|---|")
    for name in "small-dqn", "small-ppo":
        _, first, *_, (steps, updates, reward, peak) = measure("memory", name)
        figures = f"{steps:,.0f} | {updates:,.0f} | {reward:.2f} | {first[3]:,.0f} | {peak:,.0f}"
        print(f"| {name} | {figures} |")


def kills():
    """Each run must load the last save that the one before had finished, or the one after it."""
    rng, command = random.Random(0), [program(), "saving", bundle("small-dqn"), "saves"]
    during, kept, saved, begun = 0, 0, 0, 0
    with own_folder():
        while during <= 1000:  # the last run only checks the thousandth
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                loaded = int(process.stdout.readline().split()[1])
                time.sleep(rng.uniform(0, 0.02))
                process.kill()
                lines = [line.split() for line in process.stdout]
            assert process.returncode == -signal.SIGKILL
            assert loaded in (saved, begun), f"loaded {loaded} after saving {saved}"
            kept += loaded != saved
            saved = max([loaded, *(int(steps) for word, steps in lines if word == "saved")])
            begun = max([loaded, *(int(steps) for _, steps in lines)])
            during += begun > saved
            for path in Path("saves").glob("*.safetensors"):
                read_save(path)
        torn = len(list(Path("saves").glob(".*.partial")))
    print(
        f"1,000 kills during saves lost no finished save, and left no damaged one. {torn} struck "
        f"while the file was being written, and {kept} after it had taken its name."
    )


if __name__ == "__main__":
    parts(size=size, opening=opening, frames=frames, memory=memory, kills=kills)
