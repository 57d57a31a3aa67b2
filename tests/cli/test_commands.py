"""The commands, as a user meets them."""

import json
import re
from pathlib import Path

import pytest
from helpers import python, train
from PIL import Image
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.config.yaml_file import dump_yaml


def test_train_then_eval_then_watch(cli):
    status, out, err = cli("train", "ball", "--max-steps", "3e4", "--seed", "0")
    assert (status, err) == (0, "")
    line = r"Ball\. Step: 10000\. .* Mean Reward: .* Training\. [\d,]+ steps/s, .* left\."
    assert re.match(line, out)
    assert "\x1b" not in out

    def evaluate(*arguments):
        return json.loads(cli("eval", *arguments, "--episodes", 20, "--json")[1])["Ball"]

    scores = evaluate("results/ball")
    assert list(scores) == ["episodes", "mean_reward", "std_reward"]
    assert scores["episodes"] == 20
    assert scores["mean_reward"] > 5 > evaluate("random", "--env", "game:ball")["mean_reward"]
    assert scores == evaluate("results/ball/Ball.onnx", "--env", "game:ball")

    assert cli("watch", "results/ball", "--gif", "clip.gif", "--steps", 6)[0] == 0
    with Image.open("clip.gif") as clip:
        assert clip.n_frames == 6
    assert cli("watch", "results/ball", "--steps", 3) == (0, "", "")

    status, _, err = cli("eval", "results/ball/Ball.onnx", "--env", "game:food")
    assert (status, "does not fit behavior 'Food'" in err) == (2, True)


def test_a_terminal_gets_a_live_bar(cli, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    _, out, _ = cli("train", "ball", "--max-steps", 640)
    assert re.search(r"[━-].* 640/640 .*steps/s, 0:00:00 left.*reward", out)


def test_gymnasium_games_can_be_watched(cli):
    assert (
        cli("watch", "random", "--env", "gym:CartPole-v1", "--gif", "a.gif", "--steps", 3)[0] == 0
    )
    with Image.open("a.gif") as clip:
        assert clip.size == (600, 400)


def uneven_game():
    return Game(Scripted(max_steps=1), Scripted(max_steps=9))


def flawed_game():
    print("a game that talks")
    return Game(
        Scripted(lambda agent: [5, 1800 + agent.episode_steps], lambda *_: None, observations=2)
    )


def test_eval_does_not_favour_episodes_that_end_first(cli):
    _, out, _ = cli(
        "eval", "random", "--env", "python:test_commands:uneven_game", "--episodes", 2, "--json"
    )
    assert json.loads(out) == {"Scripted": {"episodes": 2, "mean_reward": 5, "std_reward": 4}}


def test_check_gives_the_resolved_settings(cli):
    Path("a.yaml").write_text("behaviors: {A: {max_steps: 1e3}}")
    status, out, _ = cli("check", "a.yaml", "--json")
    assert status == 0
    assert json.loads(out)["behaviors"]["A"]["hyperparameters"]["batch_size"] == 1024
    assert load_config(json.loads(out)) == load_config("a.yaml")


def test_check_finds_what_would_hinder_learning(cli):
    _, out, _ = cli("check", "--env", "python:test_commands:flawed_game", "--json")
    found = json.loads(out)["game"]["Scripted"]
    assert found["observations"] == [{"name": "observation", "shape": [2], "min": 5, "max": 2799}]
    expected = ["never changed at index 0.", "normalize: true", "always 0", "No episode ended"]
    assert all(part in warning for part, warning in zip(expected, found["warnings"], strict=True))
    assert "Warning" not in cli("check", "ball")[1]


def test_a_game_is_found_in_the_current_folder(cli):
    Path("my_own_game.py").write_text("from playsmith.games.ball import BallGame as make")
    assert "Ball: 16 agents" in cli("check", "--env", "python:my_own_game:make")[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train ball --env game:bal", "no built-in game 'bal'. Did you mean 'ball'"),
        ("train ball --env ball", "Did you mean game:ball"),
        ("train ball --env gym:CartPol-v1", "CartPole"),
        ("train ball --env gym:absent:Thing-v0", "no module 'absent'"),
        ("train ball --env gym:CartPole-v1", "behavior 'CartPole-v1', but .* only for 'Ball'"),
        ("train ball --env python:tiny_games:Gamme", "Did you mean 'Game'"),
        ("train ball --env python:tiny_games:Markers", "cannot be called without arguments"),
        ("train ball --env python:builtins:object", "returned a object"),
        ("train ball --env pettingzoo:json", r"no parallel_env\(\)"),
        ("train ball --max-steps 0", "--max-steps: max_steps must be at least 1"),
        ("train ball --resume", "no Playsmith checkpoint"),
        ("train ball --wrong", "unrecognized arguments: --wrong"),
        ("eval absent", "not a run folder"),
        ("eval heuristic --env gym:CartPole-v1", "Only a game written on the Academy"),
        ("watch random --env python:test_commands:uneven_game --gif a.gif", "gave no picture"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(cli, command, message):
    status, out, err = cli(*command.split())
    assert (status, out) == (2, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", err)
    assert not Path("results").exists()


def test_debug_shows_the_traceback(cli):
    with pytest.raises(PlaysmithError):
        cli("check", "absent.yaml", "--debug")


def test_only_training_imports_the_trainers_libraries():
    train(tiny_config(1), "game:ball")
    Path("a.yaml").write_text(dump_yaml(tiny_config(1)))
    script = """
import sys, playsmith
assert not {"jax", "onnx", "pydantic", "gymnasium", "PIL", "rich"} & set(sys.modules)
from playsmith.cli import main
assert main("check a.yaml --env gym:CartPole-v1".split()) == 0
assert main("eval results/ppo --episodes 1".split()) == 0
assert "jax" not in sys.modules
"""
    with python("-c", script) as process:
        _, err = process.communicate()
    assert process.returncode == 0, err
