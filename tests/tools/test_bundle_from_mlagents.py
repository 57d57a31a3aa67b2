"""Bundles from a run of `mlagents-learn`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import make_steps, random_masks

from playsmith.config.yaml_file import dump_yaml
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.policy import OnnxPolicy


def mlagents_run(shared, config, **models):
    """`models` has the corpus' model for each path in the run."""
    Path("old").mkdir()
    Path("old/configuration.yaml").write_text(config)
    for path, model in models.items():
        Path("old", path).parent.mkdir(exist_ok=True)
        shutil.copy(shared / f"corpus/models/{model}.onnx", f"old/{path}.onnx")


def assert_acts_as(source, bundle):
    rng = np.random.default_rng(0)
    ours = OnnxPolicy(bundle.path, bundle.freeze(), deterministic=True, rng=rng)
    theirs = OnnxPolicy(source, deterministic=True, rng=rng)
    masks = random_masks(rng, bundle.spec.actions, 50)
    seen = [[rng.normal(0, 0.5, s.shape) for s in bundle.spec.observations] for _ in masks]
    steps = make_steps(bundle.spec, [(n, seen[n], 0.0, mask) for n, mask in enumerate(masks)])
    for actual, expected in zip(ours.decide(steps), theirs.decide(steps), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_run_of_mlagents_is_bundled_through_its_actor(shared, cli):
    mlagents_run(
        shared, (shared / "corpus/configs/results_3dball.yaml").read_text(), **{"3DBall": "3DBall"}
    )
    status, _, err = cli("bundle", "--from", "old", "--out", "ball")
    assert status == 0, err
    bundle = Bundle(Path("ball"))
    assert (bundle.behavior, bundle.settings.trainer_type) == ("3DBall", "adapt")
    assert_acts_as(Path("old/3DBall.onnx"), bundle)


def test_a_killed_run_of_two_behaviors_whose_recordings_are_gone(shared, cli):
    basic = {"network_settings": {"hidden_units": 20, "num_layers": 1}, "trainer_type": "poca"}
    basic["reward_signals"] = {"extrinsic": {}, "gail": {"demo_path": "gone.demo"}}
    config = dump_yaml({"behaviors": {"Basic": basic, "Old": {}}})
    mlagents_run(shared, config, **{"Basic/Basic-500": "Basic", "Old/Old-500": "3DBall"})
    assert "Add --behavior: Basic, Old" in cli("bundle", "--from", "old", "--out", "out")[2]
    status, _, err = cli("bundle", "--from", "old", "--behavior", "Old", "--out", "out")
    assert (status, "trained with normalize: true" in err) == (2, True)
    assert cli("bundle", "--from", "old", "--behavior", "Basic", "--out", "out")[0] == 0
    assert_acts_as(Path("old/Basic/Basic-500.onnx"), Bundle(Path("out")))


@pytest.mark.parametrize(
    ("model", "words"), [("3DBallHard", "Add --env"), ("Sorter", "entity lists")]
)
def test_a_model_that_cannot_be_bundled_is_refused(shared, cli, model, words):
    mlagents_run(shared, "default_settings: {}", Agent=model)
    status, _, err = cli("bundle", "--from", "old", "--out", "out")
    assert (status, words in err, Path("out").exists()) == (2, True, False)
