"""Runs every command on every built-in game, with tiny networks. CI calls it.

python tests/every_command.py [GAME...]
"""

import io
import json
import os
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import conftest  # noqa: F401  It sets XLA up to compile quickly.

from playsmith.cli import COMMANDS, main
from playsmith.config import load_config
from playsmith.config.yaml_file import dump_yaml
from playsmith.games import GAMES

STEPS = 256  # enough for an update


def write_configs(game):
    """The game's preset made tiny, and the same as plain PPO with no game, for a bundle."""
    config = load_config(game, max_steps=STEPS).to_json()
    ((name, own),) = config["behaviors"].items()
    own["hyperparameters"] |= {"batch_size": 16, "buffer_size": 64, "num_epoch": 1}
    own["network_settings"] |= {"hidden_units": 8, "num_layers": 1}
    if own["network_settings"]["memory"]:
        own["network_settings"]["memory"] = {"memory_size": 4, "sequence_length": 2}
    own |= {"summary_freq": STEPS // 2, "evaluation": {"interval": STEPS, "episodes": 1}}
    config["sweep"] = {"hyperparameters.beta": [0.01, 0.02]}
    Path("tiny.yaml").write_text(dump_yaml(config))
    plain = {"behaviors": {name: own | {"trainer_type": "ppo", "self_play": None}}}
    Path("plain.yaml").write_text(dump_yaml(plain))
    return name, own


def commands(game, behavior, settings):
    """Each with a file that it must leave, or else with a key of its JSON."""
    run, model = "results/ppo", f"results/ppo/{behavior}.onnx"
    yield f"check {game} --json", "game"
    yield "train tiny.yaml --run-id ppo --seed 0", Path(model)
    yield f"eval {run} --episodes 1 --json", behavior
    auto = f"train auto --env game:{game} --max-steps {STEPS} --seed 0"
    yield auto, Path("results/auto", f"{behavior}.onnx")
    if settings["self_play"]:
        yield f"eval {run} --against heuristic --episodes 2 --json", "wins"
    yield f"watch {run} --steps 2 --gif clip.gif", Path("clip.gif")
    yield f"report {run}", Path(run, "report.html")
    yield f"record --env game:{game} --episodes 3 --seed 0 --out a.demo", Path("a.demo")
    yield "clone a.demo --config plain.yaml --out copy", Path("copy", f"{behavior}.onnx")
    yield f"bundle plain.yaml --from {run} --out bundle", Path("bundle/manifest.json")
    yield f"live bundle --steps {STEPS} --eval-episodes 1 --json", behavior
    yield "bundle --from bundle --out one.playsmith", Path("one.playsmith")
    yield f"live one.playsmith --steps {STEPS} --eval-episodes 1 --runtime native --json", behavior
    for path in run, model, "a.demo", "bundle":
        yield f"inspect {path} --json", "kind"
    yield "sdk c --out sdk", Path("sdk/include/playsmith.h")
    yield "sweep tiny.yaml --trials 1 --run-id search", Path("results/search/best.yaml")


def failure(command, expected):
    """What went wrong, if anything did."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(command.split())
    if status:
        return f"exited with {status}: {err.getvalue()}"
    left = (
        expected.is_file() if isinstance(expected, Path) else expected in json.loads(out.getvalue())
    )
    return None if left else f"gave no {expected}: {err.getvalue()}"


def try_game(game):
    tried = set()
    for command, expected in commands(game, *write_configs(game)):
        print(f"{game}: playsmith {command}", end="", flush=True)
        started = time.process_time()
        if problem := failure(command, expected):
            sys.exit(f"\nIt {problem}")
        print(f" ({time.process_time() - started:.1f} s)")
        tried.add(command.split()[0])
    if missing := COMMANDS.keys() - tried:
        sys.exit(f"Add {', '.join(missing)} to `commands` in {__file__}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # A sweep's worker can then use what `train` has compiled.
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(folder, "compiled")))
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        for game in sys.argv[1:] or GAMES:
            Path(folder, game).mkdir()
            with chdir(Path(folder, game)):
                try_game(game)
