"""Learning bundles: their files, their agreement with the desktop, and their commands."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import (
    RUN,
    SENSES,
    bundle,
    files_in,
    make_settings,
    make_spec,
    python,
    random_minibatch,
    saved_trainer,
    train,
)
from tiny_games import dqn_config, grid, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.config.yaml_file import dump_yaml
from playsmith.experience.columns import draw_noise, policy_noise
from playsmith.experience.normalizer import Moments, normalizer_inputs
from playsmith.export.bundle import bundle_files
from playsmith.runner.behavior import Behavior
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.learner import GraphLearner

DISCRETE, HYBRID = make_spec((4, 2), 0, (3, 2)), make_spec((4, 2), 2, (3, 2))
DEEP = {"normalize": True, "num_layers": 2}
SHORT = {"memory": {"memory_size": 8, "sequence_length": 4}}
NARROW = {"hidden_units": 8}
VARIANTS = {
    "dqn": (DISCRETE, dqn_config(network=DEEP)),
    "dqn with memory": (DISCRETE, dqn_config(network=SHORT)),
    "ppo": (HYBRID, tiny_config(1, network=DEEP, max_grad_norm=0.5)),
    "ppo with memory": (HYBRID, tiny_config(1, network=SHORT, joint_ratio=True)),
    "sac with memory": (HYBRID, sac_config(1, network=SHORT, batch_size=16)),
    "sac that sees": (make_spec(SENSES, 1, (2,)), sac_config(1, batch_size=4, network=NARROW)),
    "cloning": (HYBRID, tiny_config(1, trainer={"trainer_type": "cloning"})),
    "ppo, continuous": (make_spec((3,), 2, ()), tiny_config(1, shared_critic=True)),
}
SCHEDULED = {"learning_rate": 1e-3, "epsilon": 0.2, "beta": 0.01}


@pytest.fixture(scope="module", params=VARIANTS)
def pair(request, tmp_path_factory):
    spec, config = VARIANTS[request.param]
    behavior = Behavior("Test", spec, make_settings(config), 0)
    folder = tmp_path_factory.mktemp("bundle")
    for name, data in bundle_files(
        behavior.algorithm, behavior.trainer, asdict(behavior.settings), None
    ).items():
        (folder / name).write_bytes(data)
    return behavior, Bundle(folder)


def moved_normalizer(behavior, rng):
    return {
        key: Moments(9, rng.normal(size=old.mean.shape), rng.uniform(0.5, 2, old.mean.shape))
        for key, old in behavior.trainer.learned.normalizer.items()
    }


def largest_gap(first, second):
    assert first.keys() == second.keys()
    return max(np.abs(np.subtract(first[name], second[name])).max() for name in first)


def test_graph_and_compiled_learners_agree(pair):
    (behavior, shipped), rng = pair, np.random.default_rng(0)
    learners = (
        CompiledLearner(behavior.algorithm),
        GraphLearner(shipped.evaluate, shipped.learn, shipped.rows),
    )
    shared = normalizer_inputs(moved_normalizer(behavior, rng))
    shared |= {name: np.array(value, np.float32) for name, value in SCHEDULED.items()}
    start = shipped.learned["state"]
    batches = [random_minibatch(rng, behavior.algorithm) for _ in range(100)]
    for count, tolerance in (1, 1e-5), (100, 1e-3):
        stacked = {name: np.stack([b[name] for b in batches[:count]]) for name in batches[0]}
        (ours, our_sums), (theirs, sums) = (
            each.update(start, stacked, shared) for each in learners
        )
        assert largest_gap(ours, theirs) < tolerance
        assert sums == pytest.approx(our_sums, rel=1e-3, abs=1e-5)
    # Every weight moved by far more than that, and so did any target network.
    assert (
        min(
            np.abs(theirs[n] - start[n]).max()
            for n in start
            if n.endswith("weight") and "adam" not in n
        )
        > 2e-3
    )
    assert (shipped.path / "evaluate.onnx").exists() == bool(behavior.algorithm.layouts.evaluated)
    if not shipped.evaluate:
        return
    rows = {
        name: np.concatenate([batches[0][name], batches[1][name][:8]])
        for name in behavior.algorithm.layouts.evaluated
    }
    expected, actual = (each.evaluate(theirs, rows, shared) for each in learners)
    assert largest_gap({n: x for n, x in expected.items() if x.size}, actual) < 1e-4


def blank_control(shipped):
    own = "control.", "target", "history", "ease_noise"
    return {name: x for name, x in shipped.act.blank_inputs().items() if name.startswith(own)}


def test_acting_agrees_and_needs_no_training_batch(pair):
    (behavior, shipped), rng = pair, np.random.default_rng(0)
    rows = {name: x[:3] for name, x in random_minibatch(rng, behavior.algorithm).items()}
    inputs = rows | draw_noise(rng, policy_noise(shipped.spec), 3) | behavior.trainer.weights
    inputs["exploration"] = np.array(0.5, np.float32)
    expected = behavior.algorithm.act(shipped.learned["state"], inputs)
    blank = {
        name: np.repeat(x, 3, 0) if x.ndim else x for name, x in blank_control(shipped).items()
    }
    actual = shipped.act(inputs | blank)
    assert not actual.pop("overruled").any()
    del actual["next_history"]
    assert largest_gap({n: x for n, x in expected.items() if x.size}, actual) < 1e-5
    needless = ("next_", "reward", "adam", "target.", "critic_body", "twins", "valid")
    assert not [name for name in shipped.act.inputs if any(word in name for word in needless)]


def test_sentis_has_every_operator(pair, shared):
    runtimes = json.loads((shared / "interop/unity-onnx-operators.json").read_text())
    (sentis,) = (
        runtime for name, runtime in runtimes.items() if "2.1.0" in name and "entis" in name
    )
    for name in "act", "episode", "learn", *["evaluate"] * bool(pair[1].evaluate):
        model = onnx.load(pair[1].path / f"{name}.onnx")
        assert max(opset.version for opset in model.opset_import) <= 15
        assert {node.op_type for node in model.graph.node} <= set(sentis["supported"])


def test_a_frozen_policy_is_the_file_that_the_desktop_would_export(pair):
    (behavior, shipped), rng = pair, np.random.default_rng(0)
    before = behavior.trainer.learned
    assert shipped.freeze() == behavior.export()
    state = {n: rng.normal(size=x.shape).astype(np.float32) for n, x in before.state.items()}
    behavior.trainer.adopt(before._replace(state=state, normalizer=moved_normalizer(behavior, rng)))
    try:
        assert shipped.freeze(behavior.trainer.weights) == behavior.export()
    finally:
        behavior.trainer.adopt(before)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return bundle(dqn_config(), grid, tmp_path_factory.mktemp("made") / "bundle")


@pytest.fixture
def copy(made):
    return shutil.copytree(made, Path("bundle"))


def test_any_damaged_or_missing_file_gets_a_message(copy):
    for path, whole in files_in(copy).items():
        for damaged in b"", whole[: len(whole) // 2], b"version https://git-lfs", b"[]", None:
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(PlaysmithError, match=rf"(?s){path.name}.*playsmith bundle"):
                Bundle(copy)
        path.write_bytes(whole)


def test_a_manifest_saved_on_windows_reads_the_same(copy):
    manifest, before = copy / "manifest.json", Bundle(copy).freeze()
    for encoding in "utf-8-sig", "utf-16":
        text = json.dumps(json.loads(manifest.read_bytes()), indent=2)
        manifest.write_text(text, encoding, newline="\r\n")
        assert Bundle(copy).freeze() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 99', "Upgrade Playsmith"),
        ('"batch_size": 64', '"batch_size": 32', "do not fit its graphs"),
    ],
)
def test_an_edited_manifest_is_refused(copy, old, new, message):
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(PlaysmithError, match=message):
        grid().learn("Grid", copy)


def test_a_bundle_cannot_name_a_module_to_import(copy):
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"game": null', '"game": "python:a:b"'))
    assert Bundle(copy).game is None


def test_a_bundle_from_a_run_starts_where_the_run_ended(cli):
    config = tiny_config(400, network={"normalize": True}, learning_rate_schedule="linear")
    model = train(config, "game:ball").models["Ball"]
    status, _, notices = cli("bundle", "--from", RUN, "--same-algorithm", "--out", "out")
    assert (status, "constant" in notices) == (0, True)
    made = Bundle(Path("out"))
    assert made.freeze() == model.read_bytes()
    np.testing.assert_equal(made.learned["state"], saved_trainer(RUN)["state"])
    assert made.settings.hyperparameters.learning_rate_schedule == "constant"
    scores = [cli("eval", each, "--episodes", 5, "--json")[1] for each in ("out", RUN)]
    assert scores[0] == scores[1]
    assert "hidden_units was 32" in cli("bundle", "ball", "--from", RUN, "--out", "other")[2]


def test_bundle_overwrites_nothing(cli, copy):
    before = files_in(copy)
    assert "--force" in cli("bundle", "ball", "--out", copy)[2]
    assert "other files" in cli("bundle", "ball", "--out", ".", "--force")[2]
    assert "Did you mean 'Ball'" in cli("bundle", "ball", "--out", "new", "--behavior", "ball")[2]
    assert files_in(".") == before
    assert cli("bundle", "ball", "--out", copy, "--force")[0] == 0
    (aside,) = Path().glob("bundle.replaced-*")
    assert sorted(files_in(aside).values()) == sorted(before.values())


def test_live_learns_and_saves_without_jax(cli):
    Path("dqn.yaml").write_text(dump_yaml(dqn_config()))
    game = ("--env", "python:tiny_games:grid")
    assert cli("bundle", "dqn.yaml", *game, "--out", "out")[0] == 0
    fresh = Bundle(Path("out")).freeze()
    arguments = ("live", "out", *game, "--steps", 12_000, "--eval-every", 6000, "--json")
    out, imports = python("-X", "importtime", "-m", "playsmith", *arguments).communicate()
    assert " onnxruntime" in imports
    assert not [name for name in ("jax", "pydantic", "rich") if f" {name}\n" in imports]
    first, last = json.loads(out)["Grid"]["evaluations"]
    assert (first["steps"] // 100, last["steps"] // 100) == (60, 120)
    assert last["mean_reward"] > 0.9
    assert json.loads(cli("eval", "out", *game, "--json")[1])["Grid"]["mean_reward"] > 0.9
    Path("out/state.safetensors").write_bytes(b"torn")
    assert Bundle(Path("out")).freeze() == fresh
