"""`eval`, `inspect` and `report` on a player's save."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, files_in, make_spec
from tiny_games import grid

from playsmith.evaluation.play_differences import Comparison
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.save_format import read_save
from playsmith.steps import Actions

V1 = TESTS / "fixtures/v1"
BUNDLE, GAME = V1 / "bundle", ("--env", "python:tiny_games:grid")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A player's folder with a name that is markup, and the character before and after."""
    home, game = tmp_path_factory.mktemp("home"), grid()
    learning = game.learn("Grid", BUNDLE, budget_ms=None)
    learning.freeze(home / "shipped.onnx")
    for _ in range(400):
        game.step()
    assert learning.save(home / "ann&amp;") and learning.save(home / "bare", buffer=False)
    learning.freeze(home / "ann.onnx")
    return home


def result(cli, *arguments):
    status, out, error = cli(*arguments, "--json")
    assert status == 0, error
    return json.loads(out)


def test_a_save_scores_as_its_frozen_policy_does(cli, home):
    shutil.copy(*(home / "bare").iterdir(), "renamed")
    models = (
        [home / "ann.onnx"],
        [BUNDLE, "--save", home / "ann&amp;"],
        [BUNDLE, "--save", "renamed"],
    )
    *own, shipped = (result(cli, "eval", *x, *GAME, "--episodes", 20) for x in (*models, [BUNDLE]))
    assert own[0] == own[1] == own[2] != shipped


def test_inspect_reads_saves_with_and_without_their_bundle(cli, home):
    facts = result(cli, "inspect", BUNDLE, "--save", home / "bare")["save"]
    assert (facts["player_steps"], facts["experience_rows"]) == (4 * 399, 0)
    shutil.copytree(V1 / "player", "player")
    (save,) = Path("player").iterdir()
    assert result(cli, "inspect", BUNDLE, "--save", save)["save"]["upgraded"] is False
    Path("player/Grid-00000000-000002.safetensors").write_bytes(b"cut")
    cut, whole = result(cli, "inspect", "player")["saves"].values()
    assert "damaged" in cut["problem"]
    assert {"kind": "save", **whole} == result(cli, "inspect", save)


def test_the_report_compares_play_on_the_players_own_situations(cli, home):
    before = files_in(home)
    found = result(cli, "report", BUNDLE, "--save", home / "ann&amp;", "--no-clip")["save"]
    rows = read_save(*(home / "ann&amp;").iterdir())["schedule"]["replay"]["store"]["columns"]
    inputs = {name: column[rows["terminated"] == 0] for name, column in rows.items()}
    shipped, own = (
        OnnxGraph((home / name).read_bytes())(inputs)["deterministic_discrete_actions"].ravel()
        for name in ("shipped.onnx", "ann.onnx")
    )
    (branch,) = found["differences"]["branches"]
    assert 0 < branch["differs"] == (shipped != own).mean()
    assert branch["save"] == [(own == choice).mean() for choice in range(4)]
    for change in branch["changes"]:
        assert change["share"] == ((shipped == change["shipped"]) & (own == change["save"])).mean()
    page = Path("report.html").read_text("utf-8")
    assert "ann&amp;amp;" in page
    assert "What it chooses instead" in page
    assert files_in(home) == before


def test_a_save_without_experience_is_compared_in_the_game(cli, home):
    command = "report", BUNDLE, "--save", home / "bare"
    assert "was not compared" in cli(*command)[1]
    found = result(cli, *command, *GAME)["save"]
    assert found["differences"]["situations"] > 50
    scored = result(cli, "eval", home / "ann.onnx", *GAME, "--episodes", 50)["Grid"]
    assert found["scores"]["save"]["mean_reward"] == scored["mean_reward"]


def test_the_observation_that_tells_when_play_differs_comes_first():
    seen = np.random.default_rng(0).normal(size=(400, 3))
    seen[:, 1] = seen[:, 1] > -0.8  # a flag that is mostly set
    moves, nothing = np.c_[0.5 * (seen[:, 1] == 0), 0.2 * (seen[:, 2] > 0)], np.zeros((400, 0), int)
    pair = Actions(0 * moves, nothing), Actions(moves, nothing)
    found = Comparison(make_spec([3], 2, []), {"body": seen}, *pair).to_json()
    assert found["when"] == [{"sensor": "body", "index": 1, "split": 0, "below": 1, "above": 0}]
    assert [each["differs"] for each in found["continuous"]] == [(seen[:, 1] == 0).mean(), 0]


@pytest.mark.parametrize("command", ["eval", "inspect", "report"])
def test_a_save_that_cannot_be_used_gets_one_clear_message(cli, home, command):
    other = V1 / "bundles/ppo"
    for bundle, save, reason in [
        (BUNDLE, "missing", "There is no save of behavior 'Grid' in missing"),
        (BUNDLE, home / "ann.onnx", "damaged"),
        (BUNDLE, BUNDLE / "state.safetensors", "not a save of this bundle"),
        (other, next((home / "bare").iterdir()), "another network"),
        (home / "ann.onnx", home / "bare", "not a learning bundle"),
    ]:
        status, _, error = cli(command, bundle, "--save", save)
        assert (status, reason in error, error.count("\n")) == (2, True, 1), error
    if command != "inspect":
        assert "BUNDLE --save" in cli(command, home / "bare")[2]
    assert files_in(".") == {}
