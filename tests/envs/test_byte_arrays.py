"""Files of the first release keep the way in which it read a game's bytes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from byte_games import CONFIG, ENV
from helpers import TESTS, bundle, train

from playsmith.demos.reading import read_recording
from playsmith.runtime.bundle import Bundle
from playsmith.tools.inspect import describe

FILES = TESTS / "fixtures/v1/bytes"
RUN = Path("results/planes")
FIRST = read_recording(FILES / "planes.demo")


@pytest.fixture(autouse=True)
def files(own_folder):
    shutil.copytree(FILES, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("model", [RUN, RUN / "Planes.onnx", "bundle"], ids=str)
def test_a_model_sees_and_does_what_it_did(cli, model):
    flags = "--env", ENV, "--deterministic", "--episodes", 3
    assert cli("record", model, *flags, "--seed", 0, "--out", "again.demo")[0] == 0
    again = read_recording(Path("again.demo"))
    assert again.spec == FIRST.spec
    np.testing.assert_equal(again.columns, FIRST.columns)
    assert cli("eval", model, *flags)[0] == 0
    assert cli("watch", model, "--env", ENV, "--gif", "clip.gif", "--steps", 2)[0] == 0


def test_a_bundle_goes_on_learning(cli):
    before = Bundle(Path("bundle")).learned["step"]
    assert cli("live", "bundle", "--env", ENV, "--steps", 20, "--eval-episodes", 1)[0] == 0
    assert Bundle(Path("bundle")).learned["step"] >= before + 20


def sensors_of(path):
    return tuple(each["shape"] for each in describe(path)["observations"])


@pytest.mark.parametrize(
    ("own", "flags"),
    [
        ({"evaluation": {"interval": 8, "episodes": 1}}, {"resume": True, "run_id": "planes"}),
        ({}, {"initialize_from": "planes", "workers": 1}),
        ({"init_path": str(RUN / "Planes.onnx")}, {}),
        ({"behavioral_cloning": {"demo_path": "planes.demo"}}, {}),
    ],
    ids=["resume", "initialize_from", "init_path", "recording"],
)
def test_a_run_that_builds_on_one_keeps_it_and_hands_it_on(cli, own, flags):
    config = {"default_settings": CONFIG["default_settings"] | own}
    result = train(config, ENV, max_steps=24, **flags)
    assert result.steps == {"Planes": 24}
    assert sensors_of(result.models["Planes"]) == ((3, 3, 3), (800,))
    assert cli("eval", result.folder, "--episodes", 1)[0] == 0


def test_a_run_from_scratch_does_not(cli):
    result = train(CONFIG, ENV, max_steps=1)
    assert sensors_of(result.models["Planes"]) == ((27,), (2, 20, 20))
    status, _, err = cli("eval", result.folder, "--against", RUN)
    assert (status, "Make the older one again" in err) == (2, True)


def test_a_bundle_from_a_run_keeps_it():
    assert sensors_of(bundle(CONFIG, ENV, "again", run=RUN)) == ((3, 3, 3), (800,))
