"""A bundle as one file, and converting one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import stored_games
from helpers import TESTS, files_in, mutations

from playsmith import PlaysmithError
from playsmith.export.plan import fit_line
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import read_save
from playsmith.settings.hyperparameters import anneal

V1 = TESTS / "fixtures/v1"
SOLO = "--env", "python:stored_games:Solo"


@pytest.fixture
def one_file(cli):
    assert cli("bundle", "--from", V1 / "bundles/ppo", "--out", "ppo.playsmith")[0] == 0
    return Path("ppo.playsmith")


@pytest.mark.parametrize("name", stored_games.BUNDLES)
def test_a_converted_bundle_takes_the_old_saves_and_learns_the_same(cli, name):
    shutil.copytree(V1 / "saves", "saves")
    shutil.copytree(V1 / "bundles", "bundles")
    stored_games.go_on(name, "before")
    assert cli("bundle", "--from", f"bundles/{name}", "--out", "one.playsmith")[0] == 0
    assert cli("bundle", "--from", "one.playsmith", "--out", f"bundles/{name}", "--force")[0] == 0
    assert Bundle(Path(f"bundles/{name}")).manifest["version"] == 2
    stored_games.go_on(name, "after")
    assert list(files_in("after").values()) == list(files_in("before").values())


def test_the_native_runtime_says_how_to_convert_an_old_bundle():
    with pytest.raises(PlaysmithError, match=r"playsmith bundle --from .* --out NAME\.playsmith"):
        stored_games.Solo().learn("Caller", V1 / "bundles/ppo", runtime="native")


@pytest.mark.parametrize("runtime", ["python", "native"])
def test_live_learns_into_one_file_and_keeps_the_one_before(cli, one_file, runtime):
    before = one_file.read_bytes()
    status, out, errors = cli(
        "live", one_file, *SOLO, "--steps", 99, "--runtime", runtime, "--json"
    )
    assert status == 0, errors
    (evaluation,) = json.loads(out)["Caller"]["evaluations"]
    new, old = Bundle(one_file), Bundle(Path("ppo.previous.playsmith"))
    assert (new.learned["step"], old.learned["step"]) == (evaluation["steps"], 0)
    assert new.freeze() != old.freeze() and old.path.read_bytes() == before
    assert stored_games.Solo().learn("Caller", one_file, runtime="native").load(V1 / "saves/ppo")
    assert cli("eval", one_file, *SOLO, "--episodes", 1)[0] == cli("inspect", one_file)[0] == 0


def test_one_file_is_not_written_over(cli, one_file):
    Path("notes.playsmith").write_text("mine")
    before = files_in(".")
    for out in one_file, "notes.playsmith":
        status, _, errors = cli("bundle", "--from", V1 / "bundles/sac", "--out", out)
        assert (status, "--force" in errors, files_in(".")) == (2, True, before)
    status, _, errors = cli("bundle", "ball", "--from", one_file, "--out", "other")
    assert (status, "--upgrades" in errors) == (2, True)


def test_a_damaged_file_is_refused_or_is_still_the_same_bundle(one_file):
    whole, refused = Bundle(one_file).files, 0
    for data in mutations(one_file.read_bytes(), 60):
        one_file.write_bytes(data)
        try:
            assert Bundle(one_file).files == whole
        except PlaysmithError as error:
            refused += "Copy the whole bundle again" in str(error)
    assert refused > 50


def test_a_damaged_save_is_refused_or_is_still_the_same_save():
    game = stored_games.Solo()
    assert game.learn("Caller", V1 / "bundles/sac").save("player")
    (path,) = Path("player").iterdir()
    whole, refused = read_save(path)["state"], 0
    for data in mutations(path.read_bytes(), 100):
        path.write_bytes(data)
        try:
            np.testing.assert_equal(read_save(path)["state"], whole)
        except PlaysmithError:
            refused += 1
    assert refused > 90


def test_a_schedule_is_read_off_its_values():
    rng = np.random.default_rng(0)
    for steps in 1, 2, 3, *rng.integers(4, 10**9, 50).tolist():
        start, end = rng.random(2).tolist()
        line = fit_line(lambda at: anneal("linear", start, end, at, steps))  # noqa: B023
        assert line == pytest.approx((start, end, steps), rel=1e-9)
    assert fit_line(lambda at: 0.5) == (0.5, 0.5, 0)
