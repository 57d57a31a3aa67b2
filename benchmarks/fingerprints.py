"""Prints a hash of the weights that one seed gives, for each algorithm. Usage: fingerprints.py

Run it before and after a change that should alter no behaviour, on one installation, and compare.
It uses only the public API and the stored formats, so it runs against any release.
"""

import hashlib
import json
import os
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from safetensors.numpy import load_file

sys.path.insert(0, os.fspath(Path(__file__).resolve().parents[1] / "tests"))

from stored_games import MEMORY, RUNS, SIGNAL, Solo, config
from tiny_games import grid

import playsmith
from playsmith.cli import main

SOLO, GRID = "python:stored_games:Solo", "python:tiny_games:grid"
IMITATING = {
    "reward_signals": {
        "extrinsic": {},
        "rnd": SIGNAL,
        "gail": SIGNAL | {"demo_path": "scripted.demo", "use_vail": True},
    },
    "behavioral_cloning": {"demo_path": "scripted.demo", "steps": 200},
}
CASES = {name: (f"python:stored_games:{game}", own) for name, (game, own) in RUNS.items()} | {
    "recurrent-sac-imitating": (SOLO, config("sac", MEMORY, **IMITATING)),
    "threaded-ppo-imitating": (SOLO, config("ppo", threaded=True, **IMITATING)),
    "recurrent-dqn": (GRID, config("dqn", MEMORY)),
    "images": ("game:gridworld", config("ppo")),
    "entities": ("game:sorter", config("ppo")),
}


def fingerprint(folder):
    """Of the tensors in the newest file, with their names."""
    digest = hashlib.sha256()
    newest = max(path for path in Path(folder).iterdir() if "replay" not in path.name)
    for name, array in sorted(load_file(newest).items()):
        if "saves" not in newest.parts or name.startswith(("state/", "normalizer/")):
            digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:16]


def command(*words):
    with redirect_stdout(sys.stderr):
        assert main(words) == 0


def fingerprints():
    command("record", "--env", SOLO, "--seed", "0", "--out", "scripted.demo")
    for name, (game, settings) in CASES.items():
        playsmith.train(settings, env=game, run_id=name, seed=0, max_steps=300, progress=False)
        yield name, fingerprint(f"results/{name}/checkpoints")
    Path("config.yaml").write_text(json.dumps(config("sac")))
    command("clone", "scripted.demo", "--config", "config.yaml", "--out", "clone")
    yield "clone", fingerprint("clone/checkpoints")
    for kind in "ppo", "sac", "dqn", "cloning":
        Path("config.yaml").write_text(json.dumps(config(kind, MEMORY)))
        command("bundle", "config.yaml", "--env", GRID if kind == "dqn" else SOLO, "--out", kind)
        game = grid() if kind == "dqn" else Solo()
        game.reset(seed=0)
        game.agents[0].teaching = kind == "cloning"
        learning = game.learn(game.agents[0].behavior, kind, budget_ms=None)
        for _ in range(100):
            game.step()
        assert learning.stats.updates and learning.save(f"saves/{kind}")
        yield f"{kind} bundle", fingerprint(f"saves/{kind}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, digest in fingerprints():
            print(f"{digest}  {name}", flush=True)
