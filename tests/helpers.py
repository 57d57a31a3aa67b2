"""Builders that several test files share."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

import playsmith
from playsmith.config import load_config
from playsmith.envs.opening import open_environment
from playsmith.evaluation.episodes import episode_rewards
from playsmith.evaluation.model_source import ModelSource
from playsmith.evaluation.players import play
from playsmith.results import tensorboard
from playsmith.results.folder import RunFolder
from playsmith.spec import ActionSpec, BehaviorSpec, ObservationSpec
from playsmith.steps import StepsBuilder, random_actions
from playsmith.tools.bundle import make_bundle

TESTS = Path(__file__).resolve().parent
RUN = Path("results/ppo")  # where a run with no id goes
SENSES = (
    ObservationSpec("eye", (3, 21, 26), pixels=True),
    ObservationSpec("things", (3, 4)),
    ObservationSpec("goal", (2,), goal=True),
)


def make_spec(sensors=(3,), continuous=2, branches=(3, 2)):
    """A sensor is the size of a vector, or an ObservationSpec."""
    observations = (
        ObservationSpec(f"sensor{i}", (size,)) if isinstance(size, int) else size
        for i, size in enumerate(sensors)
    )
    return BehaviorSpec(tuple(observations), ActionSpec(continuous, tuple(branches)))


def make_settings(config):
    return load_config(config).default_settings


def make_steps(spec, decisions=(), terminals=()):
    """From rows of (agent, observations, reward, mask) and (agent, observations, reward, cut)."""
    rows = StepsBuilder("Test", spec)
    for row in decisions:
        rows.decision(*row)
    for row in terminals:
        rows.terminal(*row)
    return rows.build()


def random_masks(rng, spec, count):
    mask = rng.random((count, spec.choices)) < 0.5
    for branch in spec.branch_slices:
        mask[np.arange(count), rng.integers(branch.start, branch.stop, count)] = True
    return mask


def train(config, game, **options):
    return playsmith.train(config, env=game, **{"seed": 0, "progress": False} | options)


def bundle(config, game, out="bundle", seed=0, run=None):
    settings = load_config(config, seed=seed)
    settings = replace(settings, env_settings=replace(settings.env_settings, env_path=game))
    return make_bundle(settings, Path(out), run=run and RunFolder(run)).path


def score(model, game, episodes=100, deterministic=False):
    """The mean reward of a model, in a game with one behavior."""
    with open_environment(game) as environment:
        model = ModelSource(str(model))
        steps = play(environment, model.players(environment, 1, deterministic), 1, model.parameters)
        (rewards,) = episode_rewards(steps, episodes).values()
    return rewards.mean()


def saved_trainer(folder):
    (behavior,) = RunFolder(Path(folder)).read_checkpoint(buffers=True)["behaviors"].values()
    return behavior["trainer"]


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def python(*arguments, **options):
    """Starts another Python that can import the tests' games."""
    environment = os.environ | {"PYTHONPATH": str(TESTS), "PYTHONUNBUFFERED": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=environment, **pipes | options
    )


# On Windows, Ctrl-C goes to all of a console, so a process that is to get it needs its own.
OWN_CONSOLE = {"creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
_PRESS = """import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)"""


def press_ctrl_c(process):
    """The process must have been started with `OWN_CONSOLE`."""
    if sys.platform == "win32":
        subprocess.run([sys.executable, "-c", _PRESS, str(process.pid)], check=True)
    else:
        process.send_signal(signal.SIGINT)


def random_minibatch(rng, algorithm):
    """Random columns for `update`, in which every action is one that its mask allows."""
    layout, rows = algorithm.layouts.learned_from, algorithm.layouts.minibatch_rows
    actions = algorithm.spec.actions
    batch = {
        name: rng.normal(size=(rows, *column.shape)).astype(column.dtype)
        for name, column in layout.items()
    }
    for name, column in layout.items():
        if column.dtype is np.uint8:
            batch[name] = rng.integers(256, size=batch[name].shape, dtype=np.uint8)
        if name.endswith("action_masks"):
            batch[name] = random_masks(rng, actions, rows).astype(np.float32)
    mask = batch.get("action_masks", np.ones((rows, actions.choices)))
    batch["discrete"] = random_actions(actions, mask, rng).discrete
    batch["valid"] = np.ones(rows, np.float32)
    if "log_prob" in batch:
        batch["log_prob"] = batch["log_prob"] / 4 - 1
    if "discount" in batch:
        batch["discount"] = rng.choice(np.float32([0, 0.8, 0.9]), batch["discount"].shape)
    if "ahead" in batch:
        steps = batch["ahead"].shape[1]
        batch["ahead"] = np.eye(steps, dtype=np.float32)[rng.integers(steps, size=rows)]
    return batch


def read_curves(folder):
    return {tag: {step: x for step, _, x in each} for tag, each in read_events(folder).items()}


def read_events(folder):
    """By tag, each point's step, time and value."""
    curves = {}
    for event in tensorboard.read_events(Path(folder)):
        for value in event.summary.value:
            point = event.step, event.wall_time, value.simple_value
            curves.setdefault(value.tag, []).append(point)
    return curves


def mutations(data, count):
    """Seeded damage: bytes changed, cut out, put in or repeated, and the end cut off."""
    rng = np.random.default_rng(len(data))
    for _ in range(count):
        damaged = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at, span = int(rng.integers(len(damaged) + 1)), int(rng.integers(1, 9))
            match rng.integers(7):
                case 0:
                    del damaged[at : at + span]
                case 1:
                    damaged[at:at] = rng.bytes(span)
                case 2:
                    del damaged[at:]
                case 3:
                    damaged[at : at + span] = b"\xff" * span
                case _:
                    damaged[at : at + 1] = bytes([rng.choice([0, 1, 127, 128, rng.integers(256)])])
        yield bytes(damaged)


def signature(model):
    def describe(value):
        tensor = value.type.tensor_type
        return tensor.elem_type, [size.dim_param or size.dim_value for size in tensor.shape.dim]

    return {value.name: describe(value) for value in [*model.graph.input, *model.graph.output]}


def two_seeds_solve(config, game):
    """Of six. A hybrid game has a trap that catches some: the two markers run to opposite ends.

    A broken feature lets none through. benchmarks/memory_game.py counts how many the trap catches.
    """
    config["default_settings"]["evaluation"] = {"interval": 1000, "target_reward": 0.95}
    runs = (train(config, game, seed=seed, force=True) for seed in range(6))
    solved = (run for run in runs if score(run.folder, game) > 0.9)
    return len(list(islice(solved, 2))) == 2


def leaves(data, path=()):
    if isinstance(data, dict | list | tuple):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, (*path, key))
    elif data is not None:
        yield path, data
