"""Checks against ML-Agents 1.1.0 itself, and against all its stock configs."""

import json
import logging
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import CORPUS, WORK, mlagents, output_of, parts, playsmith
from helpers import leaves, random_masks
from scenes import Scene
from stand_in import free_port, make_build

import playsmith as library
from playsmith.config import load_config
from playsmith.config.yaml_file import read_document
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.runtime.graph import OnnxGraph
from playsmith.spec import BehaviorSpec

RESOLVE = """
import json, sys
from mlagents.trainers.learn import parse_command_line
print(json.dumps(parse_command_line([sys.argv[1]]).as_dict()))
"""
LOAD = """
import sys
from mlagents.trainers.demo_loader import demo_to_buffer
spec, buffer = demo_to_buffer(sys.argv[1], 1)
print(buffer.num_experiences + 1)
"""
DEMOS = {
    "Crawler": "ExpertCrawlerDyn",
    "Hallway": "ExpertHallway",
    "PushBlock": "ExpertPushBlock",
    "Pyramids": "ExpertPyramid",
}


def configs():
    logging.disable(logging.WARNING)
    expected = json.loads((CORPUS / "configs/expected.json").read_text())
    accepted, values = [name for name, each in expected.items() if each["accepted"]], 0
    for path in (CORPUS / "configs" / name for name in accepted):
        theirs = json.loads(output_of(mlagents() / "python", "-c", RESOLVE, path).splitlines()[-1])
        ours = dict(leaves(load_config(path).to_json()))
        for key, value in leaves(theirs):
            values += 1
            if ours.get(key) != value:
                print(f"{path.name}: {key} is {ours.get(key)!r} here, and {value!r} there")
    print(f"Compared {values:,} resolved values of {len(accepted)} configs.")


def recordings():
    with tempfile.TemporaryDirectory() as folder:
        for game in "food", "gridworld", "sorter":
            path = Path(folder, f"{game}.demo")
            playsmith(
                "record", "--env", f"game:{game}", "--episodes", 3, "--seed", 0, "--out", path
            )
            theirs = int(output_of(mlagents() / "python", "-c", LOAD, path).splitlines()[-1])
            assert theirs == playsmith("inspect", path)[0]["records"]
            print(f"ML-Agents reads all {theirs} records of a recording of {game}.")


def protobuf():
    extra, packages = WORK / "mlagents-envs", ["mlagents-envs==1.1.0", "protobuf==3.20.3"]
    if not extra.exists():
        options = "--no-deps", "--ignore-requires-python", "--target", extra
        output_of(sys.executable, "-m", "pip", "install", *options, *packages)
    code = """
from google.protobuf import __version__
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from playsmith.wire.messages import Envelope
theirs = UnityMessageProto(header={"status": 200}).SerializeToString()
assert Envelope.FromString(theirs).header.status == 200
print(f"Our messages load beside mlagents_envs, under protobuf {__version__}.", end="")
"""
    path = os.pathsep.join([str(extra), os.environ["PYTHONPATH"]])
    print(output_of(sys.executable, "-c", code, env=os.environ | {"PYTHONPATH": path}))


def shortened(path):
    """Three updates or more, each on a buffer of two batches, with real recordings."""
    config = read_document(path).data
    for name, settings in config["behaviors"].items():
        hyper = settings["hyperparameters"]
        if settings["trainer_type"] == "sac":
            warm_up = max(hyper["buffer_init_steps"], hyper["batch_size"])
            settings["max_steps"] = warm_up + 400
        else:
            hyper["buffer_size"] = 2 * hyper["batch_size"]
            settings["max_steps"] = 3 * hyper["buffer_size"] + 100
        for user in (
            settings.get("behavioral_cloning"),
            settings.get("reward_signals", {}).get("gail"),
        ):
            if user:
                user["demo_path"] = str(CORPUS / f"demos/{DEMOS[name]}.demo")
    return config | {"env_settings": {"base_port": free_port()}}


def export_gap(folder, name, saved):
    """Between the policy file and the checkpoint's network, on the scene's own observations."""
    spec, settings = BehaviorSpec.from_json(saved["spec"]), load_config(folder.path).behaviors[name]
    behavior = Behavior(name, spec, settings, 0)
    behavior.trainer.load_learned(saved["trainer"])
    scene = Scene({name: (spec.observations, spec.actions.continuous, spec.actions.branches)}, 9)
    seen = scene.reset(0, {})[name].decisions.observations
    inputs = dict(zip(spec.observation_keys, seen, strict=True))
    inputs["action_masks"] = np.float32(random_masks(np.random.default_rng(0), spec.actions, 9))
    memory = np.zeros((9, settings.network_settings.memory_size), np.float32)
    exported = OnnxGraph(folder.model(name).read_bytes())(
        inputs | {"recurrent_in": memory[:, None]}
    )
    inputs |= behavior.trainer.weights | {"memory": memory}
    state = behavior.trainer.learned.state
    _, greedy, _ = behavior.algorithm.play(state, inputs, lambda x: 0 * x, lambda x: 0 * x)
    return max(
        np.abs(exported[f"deterministic_{kind}_actions"] - values).max()
        for kind, values in greedy._asdict().items()
        if values.size
    )


def stock():
    paths, worst = sorted(CORPUS.glob("configs/stock_*.yaml")), 0
    for path in paths:
        config = shortened(path)
        with tempfile.TemporaryDirectory() as temporary:
            build = make_build(
                Path(temporary, "Game"), f"python:scenes:{'+'.join(config['behaviors'])}"
            )
            result = library.train(config, env=build, results_dir=temporary, seed=0, progress=False)
            folder = RunFolder(result.folder)
            for name, saved in folder.read_checkpoint()["behaviors"].items():
                steps, gap = saved["trainer"]["gradient_steps"], export_gap(folder, name, saved)
                print(
                    f"{path.name}, {name}: {steps} gradient steps, export within {gap:.0e}",
                    flush=True,
                )
                assert steps >= 3
                worst = max(worst, gap)
    print(f"All {len(paths)} stock configs train, and export to within {worst:.0e}.")


if __name__ == "__main__":
    parts(configs=configs, recordings=recordings, protobuf=protobuf, stock=stock)
