"""The Python host and the native one, fed the same steps and the same noise."""

import hashlib
import json
from dataclasses import asdict
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import onnx
from helpers import make_settings, random_masks
from onnx.helper import make_node

from playsmith.export.bundle import bundle_files
from playsmith.export.plan import with_program
from playsmith.runner.behavior import Behavior
from playsmith.runtime import live
from playsmith.runtime.native.host import NativeHost
from playsmith.runtime.save_format import STATE_FORMAT
from playsmith.steps import StepsBuilder, random_actions
from playsmith.steps.batches import HeuristicActions
from playsmith.storage.arrays import decode_arrays

ECHO = "echo."


def bits(stream, size):
    """SplitMix64."""
    x = np.uint64(stream) + np.arange(1, size + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return x ^ (x >> np.uint64(31))


class NativeNoise:
    """The numbers of sdk/c/src/random.c, behind the methods of a NumPy generator."""

    def __init__(self, seed):
        self.bit_generator = SimpleNamespace(state=0)
        self._seed, self._calls = int(seed), count()

    def _halves(self, shape):
        stream = (self._seed + next(self._calls) * 0x9E3779B97F4A7C15) % 2**64
        drawn = bits(bits(stream, 1)[0], int(np.prod(shape))).reshape(shape)
        return (drawn >> np.uint64(32)).astype(np.int64), drawn.astype(np.uint32)

    def random(self, shape, dtype=np.float64):
        return ((self._halves(shape)[0] >> 8) / 2**24).astype(dtype)

    def uniform(self, low, high, shape):
        return low + (high - low) * self.random(shape)

    def standard_normal(self, shape, dtype):
        high, low = self._halves(shape)
        radius = np.sqrt(-2 * np.log((high + 0.5) / 2**32))
        return (radius * np.cos(2 * np.pi * (low / 2**32))).astype(dtype)

    def integers(self, limit, size):
        return self._halves(size)[0] * limit >> 32

    def choice(self, values, size):
        return values[self.integers(len(values), size)]

    def permutation(self, size):
        order = np.arange(size)
        for at, other in enumerate(self.integers(np.arange(1, size + 1), size)):
            order[at], order[other] = order[other], at
        return order


def fresh_files(spec, config):
    behavior = Behavior("Test", spec, make_settings(config), 0)
    return bundle_files(behavior.algorithm, behavior.trainer, asdict(behavior.settings), None)


def with_echo(files):
    """The bundle, whose updates also report a weighted sum of each column of their minibatch."""
    manifest, model = json.loads(files["manifest.json"]), onnx.load_from_string(files["learn.onnx"])
    graph, rng, rows = model.graph, np.random.default_rng(0), manifest["rows"]

    def constant(name, array):
        graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    constant("echo column", np.array([rows, -1]))
    constant("echo axes", np.array([0, 1]))
    taken = any(value.name == "valid" for value in graph.input)
    valid = "valid" if taken else constant("valid", np.ones(rows, np.float32))
    graph.node.append(make_node("Reshape", [valid, "echo column"], ["echo valid"]))
    for value in graph.input:
        name, shape = value.name, [size.dim_value for size in value.type.tensor_type.shape.dim]
        if "." in name or not shape:
            continue
        weights = rng.uniform(0, 2 / np.prod(shape), shape).astype(np.float32).reshape(rows, -1)
        a, b, c, d = (f"{name} {step}" for step in range(4))
        graph.node.extend([
            make_node("Cast", [name], [a], to=onnx.TensorProto.FLOAT),
            make_node("Reshape", [a, "echo column"], [b]),
            make_node("Mul", [b, constant(f"{name} weights", weights)], [c]),
            make_node("Mul", [c, "echo valid"], [d]),
            make_node("ReduceSum", [d, "echo axes"], [ECHO + name], keepdims=0),
        ])  # fmt: skip
        graph.output.append(onnx.helper.make_tensor_value_info(ECHO + name, 1, []))
    data = model.SerializeToString()
    manifest["graphs"]["learn"]["sha256"] = hashlib.sha256(data).hexdigest()
    return with_program(manifest, files | {"learn.onnx": data})


def scripted_steps(spec, seed=0, agents=5, spoil=None):
    """Agents that decide at their own times, and whose episodes end in both ways."""
    rng, rows, playing = np.random.default_rng(seed), StepsBuilder("Test", spec), set()

    def seen():
        return [
            rng.integers(256, size=sensor.shape, dtype=np.uint8)
            if sensor.pixels
            else rng.normal(1, 2, sensor.shape).astype(np.float32)
            for sensor in spec.observations
        ]

    while True:
        for agent in range(agents):
            if agent in playing and rng.random() < 0.1:
                rows.terminal(agent, seen(), rng.normal(), rng.random() < 0.5)
                playing.remove(agent)
            if rng.random() < 0.7:
                rows.decision(agent, seen(), rng.normal(), random_masks(rng, spec.actions, 1)[0])
                playing.add(agent)
        steps = rows.build()
        if spoil:
            spoil(steps, rng)
        yield steps


class TwoHosts:
    def __init__(self, bundle, monkeypatch, seed=7, native_seed=None):
        monkeypatch.setattr(live, "_UNHURRIED_MINIBATCHES", 1)  # the native host draws one by one
        generators = [NativeNoise(each) for each in bits(seed, 2)]
        self.python = live.LiveTrainer(
            bundle.behavior, bundle, SimpleNamespace(spawn=lambda _: generators)
        )
        seeds = SimpleNamespace(integers=lambda _: native_seed or seed)
        self.native = NativeHost(bundle.behavior, bundle, seeds)
        self._teacher = np.random.default_rng(seed)
        self._teaches = bundle.settings.algorithm.experience == "teacher"

    def __iter__(self):
        return iter((self.python, self.native))

    def set(self, **controls):
        for host in self:
            for name, value in controls.items():
                setattr(host, name, value)

    def step(self, steps):
        """Returns how far the actions differ."""
        taught, mask = None, steps.decisions.mask
        if self._teaches:
            rows = self._teacher.random(len(mask)) < 0.8
            actions = random_actions(self.python.bundle.spec.actions, mask[rows], self._teacher)
            taught = HeuristicActions(rows, actions)
        ours, theirs = (np.concatenate(host.decide(steps, taught), axis=1) for host in self)
        for host in self:
            host.work()
        return np.abs(ours - theirs).max(initial=0)

    def play_until(self, script, updates):
        worst = 0
        for steps in islice(script, 2000):
            worst = max(worst, self.step(steps))
            if self.python.trainer.gradient_steps >= updates:
                return worst
        raise AssertionError("The updates never came.")

    def gap(self, *prefixes):
        """The largest difference between the arrays of their saves, relative to any above 1."""
        ours, theirs = (decode_arrays(host.save_bytes(True), STATE_FORMAT, None) for host in self)
        names = [name for name in ours if name.startswith(prefixes)]
        assert names
        return max(
            (np.abs(ours[n] - theirs[n]) / np.maximum(1, np.abs(ours[n]))).max(initial=0)
            for n in names
        )
