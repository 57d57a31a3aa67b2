"""The native runtime beside its peers, in turn, on one thread. Usage: native_speed.py [PART...]

Run nothing beside it. It needs micromamba, Node.js, and C and C++ compilers. The part `install`
only fetches and builds the peers.
"""

import ctypes
import json
import math
import os
import statistics
import sys
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from harness import HERE, WORK, conda, output_of, parts, playsmith, rltools_python, spread, table
from helpers import make_settings, make_spec, random_minibatch
from onnx.helper import np_dtype_to_tensor_dtype
from programs import Compiled

from playsmith.algorithms.factory import make_algorithm
from playsmith.export.algorithm_graphs import learning_graph
from playsmith.runtime.native import compiler
from playsmith.runtime.native.library import library_path
from playsmith.runtime.native.targets import find_targets, host_target
from playsmith.spec import ObservationSpec

SOURCES, FOLDER = HERE / "native_speed", WORK / "native-speed"
PAIRS, SECONDS, PENDULUM_STEPS = 7, 0.2, 10_000

MEMORY = {"memory": {"memory_size": 64, "sequence_length": 32}}
ENTITIES, CAMERA = (
    ObservationSpec("near", (10, 6)),
    ObservationSpec("eye", (3, 40, 40), pixels=True),
)
GRAPHS = {
    "DQN, 2x128 units, batch 64": ("dqn", make_spec((20,), 0, (5,)), 128, 64, {}),
    "Hybrid PPO, 2x128, batch 256": ("ppo", make_spec((19,), 2, (5,)), 128, 256, {}),
    "Hybrid SAC, 2x128, batch 128": ("sac", make_spec((19,), 2, (5,)), 128, 128, {}),
    "PPO with an LSTM, 2x64, batch 128": ("ppo", make_spec((19,), 0, (5,)), 64, 128, MEMORY),
    "PPO with 10 entities, 2x64, batch 64": ("ppo", make_spec((4, ENTITIES), 0, (5,)), 64, 64, {}),
    "DQN with a 40x40 camera, 2x128, batch 32": ("dqn", make_spec((CAMERA,), 0, (5,)), 128, 32, {}),
}

# The defaults of RLtools' SAC.
PENDULUM = {
    "trainer_type": "sac",
    "hyperparameters": {
        "batch_size": 100,
        "buffer_size": PENDULUM_STEPS,
        "buffer_init_steps": 100,
        "steps_per_update": 1,
        "update_interval": 1,
        "learning_rate": 1e-3,
        "learning_rate_schedule": "constant",
        "init_entcoef": 0.5,
        "tau": 0.005,
    },
    "network_settings": {"hidden_units": 64, "num_layers": 2},
    "reward_signals": {"extrinsic": {"gamma": 0.99}},
}


def onnx_runtime():
    """Our timing loop, over the library in the `onnxruntime` package. The header is conda's."""
    prefix = conda("onnxruntime-header", "--no-deps", "onnxruntime-cpp=1.24.2=*cpu*")
    (header,) = prefix.rglob("onnxruntime_c_api.h")
    (library,) = Path(find_spec("onnxruntime").origin).parent.glob("capi/libonnxruntime.so*")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    built, source = FOLDER / "onnx_steps.so", SOURCES / "onnx_steps.c"
    output_of("cc", "-O2", "-shared", "-fPIC", "-I", header.parent, source, "-o", built)
    peer = ctypes.CDLL(str(built))
    peer.open_session.restype = peer.wrap_tensor.restype = ctypes.c_void_p
    return peer


def onnx_runtime_web():
    prefix = WORK / "onnxruntime-web"
    if not (prefix / "node_modules/onnxruntime-web").exists():
        output_of("npm", "install", "--prefix", prefix, "onnxruntime-web@1.31.1")
    return prefix


def rltools(seed):
    python, variables = rltools_python()
    command = python, SOURCES / "rltools_pendulum.py", WORK / "rltools", seed, PENDULUM_STEPS
    return json.loads(output_of(*command, env=variables).splitlines()[-1])


def install():
    onnx_runtime()
    onnx_runtime_web()
    rltools(0)


@cache
def learning_step(name):
    """A graph that takes one gradient step, and its program with a minibatch."""
    trainer, spec, units, batch, network = GRAPHS[name]
    settings = {
        "trainer_type": trainer,
        "hyperparameters": {"batch_size": batch},
        "network_settings": {"hidden_units": units, "num_layers": 2} | network,
    }
    algorithm = make_algorithm("Test", spec, make_settings({"default_settings": settings}))
    rng = np.random.default_rng(0)
    state = algorithm.init(rng)
    model, given = learning_graph(algorithm, state), state | random_minibatch(rng, algorithm)
    feed = {}
    for each in model.graph.input:
        shape = [size.dim_value for size in each.type.tensor_type.shape.dim]
        array = np.asarray(given.get(each.name, np.full(shape, 0.1, np.float32)))
        feed[each.name] = array / np.float32(255) if array.dtype == np.uint8 else array
    return model, Compiled(model, feed)


def built_for(target):
    extra = [SOURCES / "program_steps.c"]
    return compiler.build(target, FOLDER, static=False, extra=extra).shared


def scratch_inputs(compiled, memory):
    return memory.blocks[0][: max(map(sum, compiled.program.inputs.values()))].copy()


def pointer(array):
    return array.ctypes.data_as(ctypes.c_void_p)


def our_steps(library, compiled):
    memory, words = compiled.filled(), np.frombuffer(compiled.program.words, np.uint32)
    inputs = scratch_inputs(compiled, memory)
    pointers = [pointer(each) for each in (words, *memory.blocks, inputs)]
    return lambda steps: library.run_steps(*pointers, len(inputs), steps)


def onnx_steps(peer, model, feed):
    size, serialized = ctypes.c_size_t, model.SerializeToString()
    session = ctypes.c_void_p(peer.open_session(serialized, size(len(serialized))))

    def tensor(x):
        shape, kind = np.array(x.shape, np.int64), np_dtype_to_tensor_dtype(x.dtype)
        return peer.wrap_tensor(pointer(x), size(x.nbytes), pointer(shape), size(x.ndim), kind)

    def listed(ends, tensors):
        names = (ctypes.c_char_p * len(ends))(*(each.name.encode() for each in ends))
        return names, (ctypes.c_void_p * len(ends))(*tensors), size(len(ends))

    inputs = listed(model.graph.input, [tensor(feed[each.name]) for each in model.graph.input])
    outputs = listed(model.graph.output, [])
    return lambda steps: peer.run_steps(session, *inputs, *outputs, size(steps))


def timed(run, steps):
    started = time.process_time()
    run(steps)
    return (time.process_time() - started) / steps


def step_table(peer, pairs_by_graph):
    lines = []
    for name, pairs in zip(GRAPHS, pairs_by_graph, strict=True):
        times = (f"{1e6 * statistics.median(side):,.0f}" for side in zip(*pairs, strict=True))
        lines.append([name, *times, spread([theirs / ours for ours, theirs in pairs], 2)])
    table(["Learning step", "Playsmith, µs", f"{peer}, µs", "Times as fast"], lines)


def c_api():
    library, peer, results = ctypes.CDLL(str(built_for(host_target()))), onnx_runtime(), []
    for model, compiled in map(learning_step, GRAPHS):
        runs = our_steps(library, compiled), onnx_steps(peer, model, compiled.feed)
        for run in runs:
            run(3)
        work = [(run, math.ceil(SECONDS / timed(run, 2))) for run in runs]
        results.append([[timed(*each) for each in work] for _ in range(PAIRS)])
    step_table("ONNX Runtime's C API", results)


def web():
    folders = [FOLDER / f"graph-{index}" for index in range(len(GRAPHS))]
    for folder, (model, compiled) in zip(folders, map(learning_step, GRAPHS), strict=True):
        program, memory = compiled.program, compiled.filled()
        layout = {
            "scratch": program.scratch,
            "norm": program.outputs["gradient_norm"][0],
            "feed": {name: (x.dtype.name, x.shape) for name, x in compiled.feed.items()},
        }
        files = {name: x.tobytes() for name, x in compiled.feed.items()} | {
            "layout.json": json.dumps(layout).encode(),
            "graph.onnx": model.SerializeToString(),
            "words": program.words,
            "inputs": scratch_inputs(compiled, memory).tobytes(),
            "state": memory.blocks[1].tobytes(),
        }
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    module = built_for(*find_targets(["wasm"]))
    # Both sides start with optimised code, and no thread is still compiling while they are timed.
    node = "node", "--no-liftoff", SOURCES / "web_steps.mjs"
    out = output_of(*node, onnx_runtime_web(), module, PAIRS, SECONDS, *folders)
    step_table("onnxruntime-web", json.loads(out))


def pendulum():
    config, bundle, game = (FOLDER / name for name in ("sac.yaml", "sac.playsmith", "pendulum"))
    config.write_text(json.dumps({"default_settings": PENDULUM}))
    playsmith("bundle", config, "--env", "gym:Pendulum-v1", "--out", bundle, "--force")
    library, include = library_path(), compiler.SDK / "c/include"
    linking = library, f"-Wl,-rpath,{library.parent}", "-lm"
    output_of("cc", "-O2", "-I", include, SOURCES / "pendulum.c", *linking, "-o", game)
    pairs = [
        (json.loads(output_of(game, bundle, seed, PENDULUM_STEPS)), rltools(seed))
        for seed in range(PAIRS)
    ]
    ours, theirs = ([each["seconds"] for each in side] for side in zip(*pairs, strict=True))
    ratio = spread([a / b for a, b in zip(ours, theirs, strict=True)], 2)
    learned = (spread([each[key] for each, _ in pairs]) for key in ("updates", "reward"))
    table(
        ["Playsmith, CPU s", "RLtools, CPU s", "Share of its time", "Updates", "Final reward"],
        [[spread(ours, 2), spread(theirs, 2), ratio, *learned]],
    )


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if sys.argv[1:] == ["install"]:
        install()
    else:
        parts(c_api=c_api, web=web, pendulum=pendulum)
