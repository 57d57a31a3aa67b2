"""Files of the first release keep the way in which it read a game's bytes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from byte_games import ENV

from playsmith.demos.reading import read_recording
from playsmith.runtime.bundle import Bundle

FILES = Path(__file__).parent / "fixtures/v1/bytes"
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
