"""Whole graphs as programs, against ONNX Runtime."""

import re
from pathlib import Path

import jax
import numpy as np
import onnx
import pytest
from helpers import SENSES, TESTS, make_settings, make_spec, random_masks, random_minibatch
from programs import Compiled, Sketch, assert_agrees, kernels_of
from test_lowering import CASES
from tiny_games import dqn_config, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.algorithms.factory import make_algorithm
from playsmith.export import builder, rules
from playsmith.export.algorithm_graphs import OPSET, acting_graph, learning_graph
from playsmith.export.lowering import BATCH, lower
from playsmith.export.program import compile_graph
from playsmith.export.program.operators import OPERATORS
from playsmith.runtime.graph import OnnxGraph

SMALL = {"hidden_units": 20, "num_layers": 2}
VARIANTS = {
    "dqn": (make_spec((5,), 0, (4, 2)), dqn_config(network=SMALL, batch_size=10)),
    "hybrid sac": (make_spec(), sac_config(99, network=SMALL, batch_size=10)),
    "ppo that sees and remembers": (
        make_spec((3, *SENSES)),
        tiny_config(
            99,
            network=SMALL | {"memory": {"memory_size": 8, "sequence_length": 3}},
            batch_size=6,
        ),
    ),
}


def random_feed(rng, model, rows):
    """Numbers from 0 to 1 suit any input: a mask, a variance, an image or uniform noise."""
    feed = {}
    for each in model.graph.input:
        tensor = each.type.tensor_type
        shape = [rows if size.dim_param else size.dim_value for size in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feed[each.name] = np.asarray(rng.uniform(0.1, 0.9, shape), dtype)
    return feed


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_algorithm_acts_and_learns_as_in_onnx_runtime(variant):
    (spec, config), rng = VARIANTS[variant], np.random.default_rng(0)
    algorithm = make_algorithm("Test", spec, make_settings(config))
    state = {name: np.asarray(array) for name, array in algorithm.init(rng).items()}

    learn = learning_graph(algorithm, state)
    feed, reference = random_feed(rng, learn, 0) | state, OnnxGraph(learn.SerializeToString())
    # Adam's first step is a gradient's sign, which rounding decides where it is near zero.
    for _ in range(3):
        state = reference(feed | minibatch(rng, algorithm))
        feed |= {name[4:]: x for name, x in state.items() if name.startswith("new.")}
    program = assert_agrees(learn, feed | minibatch(rng, algorithm))
    assert {"adam", "swish_gradient", "second_moment"} <= set(kernels_of(program))

    state = {name[4:]: x for name, x in state.items() if name.startswith("new.")}
    act = acting_graph(algorithm, state)
    for rows in 1, 9:
        masks = {"action_masks": random_masks(rng, spec.actions, rows).astype(np.float32)}
        assert_agrees(act, random_feed(rng, act, rows) | state | masks, rows)


def minibatch(rng, algorithm):
    columns = random_minibatch(rng, algorithm)
    scaled = {name: x / np.float32(255) for name, x in columns.items() if x.dtype == np.uint8}
    return columns | scaled | {"learning_rate": np.array(1e-3, np.float32)}


@pytest.mark.parametrize(
    "path",
    [
        path.relative_to(TESTS).as_posix()
        for name in ("act", "evaluate", "learn")
        for path in sorted((TESTS / "fixtures/v1").rglob(f"{name}.onnx"))
    ],
)
def test_the_graphs_of_version_1_bundles(path):
    model = onnx.load(TESTS / path)
    assert_agrees(model, random_feed(np.random.default_rng(0), model, 5), 5, rtol=1e-4)


def lowered(case):
    shape = jax.ShapeDtypeStruct((BATCH, 5), np.float32)
    return lower(
        lambda a: {"z": CASES[case](a["x"], a["y"])}, {"x": shape, "y": shape}, opset=OPSET
    )


@pytest.mark.parametrize("case", CASES)
def test_every_rule_of_the_lowering(case):
    model, rng = lowered(case), np.random.default_rng(list(case.encode()))
    for rows in 1, 7:
        x, y = (rng.integers(-4, 5, (2, rows, 5)) / 2).astype(np.float32)
        assert_agrees(model, {"x": x, "y": y}, rows)


def test_the_compiler_has_every_operator_that_the_lowering_names():
    source = "".join(Path(each.__file__).read_text(encoding="utf-8") for each in (builder, rules))
    named = {word for word in re.findall(r'"([A-Z]\w+)"', source) if onnx.defs.has(word)}
    assert named | {"Identity"} == set(OPERATORS)


def test_another_operator_is_refused_by_name():
    s = Sketch()
    with pytest.raises(PlaysmithError, match="operator Sin, which the native runtime lacks"):
        compile_graph(s.model(s.Sin(s.input(np.zeros(2)))))


def test_state_that_comes_back_unchanged_is_not_copied():
    def step(arrays):
        a, b, c = (arrays[name] for name in "abc")
        return {"new.a": a, "new.b": c, "new.c": c.T, "seen": a, "twice": a + b, "again": a + b}

    feed = dict(zip("abc", np.arange(27, dtype=np.float32).reshape(3, 3, 3), strict=True))
    model = lower(step, feed, opset=OPSET)
    assert assert_agrees(model, feed).unchanged == {"new.a"}
    compiled = Compiled(model, feed)
    memory = compiled.filled()
    memory.run(compiled.program.words)
    assert np.isnan(memory.blocks[2][:9]).all()


def test_a_long_chain_needs_the_memory_of_one_link_and_the_same_work_is_done_once():
    s = Sketch()
    x = y = s.input(np.zeros((40, 40)))
    for _ in range(20):
        x, y = s.Tanh(s.Reshape(x, [40, 40])), s.Tanh(s.Mul(y, s.Exp(0.0)))
    program = compile_graph(s.model(s.Sub(x, y)))
    assert (program.scratch, kernels_of(program)) == (1600, ["tanh"] * 20 + ["sub"])


def test_a_graph_too_large_to_address_is_refused():
    s = Sketch()
    with pytest.raises(PlaysmithError, match=r"over 4 GB.*Lower batch_size"):
        compile_graph(s.model(s.Expand(s.input(np.zeros(1)), [2**15, 2**15])))
