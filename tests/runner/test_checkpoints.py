"""What a resumed run takes from its folder, and the names of the files there."""

import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import RUN, files_in, read_curves, saved_trainer, train
from tiny_games import Game, Scripted, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.results.folder import RunFolder
from playsmith.runtime.policy import OnnxPolicy

GAME = "python:test_checkpoints:short_game"
SMALL = {"network_settings": {"hidden_units": 8, "num_layers": 1}}


def short_game():
    return Game(Scripted(max_steps=5))


def test_resuming_with_no_config_uses_the_runs_own_wherever_it_is_and_flags_win(cli):
    train(tiny_config(20, learning_rate=0.00123), GAME, num_envs=2)
    before = files_in(RUN)
    moved = shutil.copytree(RUN, Path("elsewhere/moved"))
    place = "--results-dir", "elsewhere", "--run-id", "moved"
    assert cli("train", "--resume", *place, "--max-steps", 40)[0] == 0
    assert saved_trainer(moved)["step"] == 40
    options = {"results_dir": "elsewhere", "run_id": "moved", "max_steps": 60, "seed": None}
    assert train(None, None, resume=True, **options).steps == {"Scripted": 60}
    settings = load_config(moved)
    assert settings.default_settings.hyperparameters.learning_rate == 0.00123
    assert (settings.env_settings.env_path, settings.env_settings.num_envs) == (GAME, 2)
    assert files_in(RUN) == before


def test_a_folder_that_a_killed_bundle_command_left_does_not_stop_a_resume():
    train(tiny_config(10), GAME)
    (RUN / ".bundle.partial").mkdir()
    assert train(None, GAME, resume=True, max_steps=20).steps == {"Scripted": 20}


def test_a_short_resume_keeps_what_the_run_had_observed():
    def observed():
        return json.loads((RUN / "run_logs/observed.json").read_text())

    train(tiny_config(120), GAME)
    before = observed()
    train(None, GAME, resume=True)
    assert (observed(), list(before)) == (before, ["Scripted"])


def test_resuming_with_no_config_at_all_is_refused():
    train(tiny_config(10), GAME)
    RunFolder(RUN).configuration.unlink()
    with pytest.raises(PlaysmithError, match=r"configuration\.yaml is missing.* Give the config"):
        train(None, GAME, resume=True)


@pytest.mark.parametrize(
    ("part", "name"),
    [
        ("state", "model.actor.body.layers.0.weight"),
        ("state", "model.value_heads.extrinsic.bias"),
        ("state", "adam.count"),
        ("state", "rnd.model.frozen.layers.0.weight"),
        ("normalizer", "obs_0"),
    ],
)
def test_a_weight_that_the_checkpoint_lacks_is_named(part, name):
    signals = {"reward_signals": {"extrinsic": {}, "rnd": SMALL}}
    config = tiny_config(10, network={"normalize": True}, trainer=signals)
    train(config, GAME)
    folder = RunFolder(RUN)
    checkpoint = folder.read_checkpoint()
    del checkpoint["behaviors"]["Scripted"]["trainer"][part][name]
    folder.write_checkpoint(checkpoint, keep=1)
    before = files_in(RUN)
    with pytest.raises(PlaysmithError, match=f"needs the weights .*{name}, which the checkpoint"):
        train(config, GAME, resume=True, max_steps=20)
    assert files_in(RUN) == before


def test_a_reward_model_may_not_grow_on_resuming():
    def config(layers):
        rnd = {"network_settings": {"hidden_units": 8, "num_layers": layers}}
        return tiny_config(10, trainer={"reward_signals": {"rnd": rnd}})

    train(config(1), GAME)
    with pytest.raises(PlaysmithError, match=r"weights rnd\.\S*layers\.1\.weight and \d+ more"):
        train(config(2), GAME, resume=True)


@pytest.mark.parametrize("make", [tiny_config, sac_config])
def test_signals_and_cloning_may_come_and_go_on_resuming(make, cli):
    cli("record", "random", "--env", GAME, "--episodes", 2, "--seed", 0, "--out", "shown.demo")
    shown = {"demo_path": "shown.demo"}
    signals = {"extrinsic": {}, "curiosity": SMALL, "rnd": SMALL, "gail": SMALL | shown}
    auxiliary = {"reward_signals": signals, "behavioral_cloning": shown}
    train(make(5, trainer={"reward_signals": {"rnd": SMALL}}), GAME)
    assert train(make(10, trainer=auxiliary), GAME, resume=True).steps == {"Scripted": 10}
    assert {"cloning_adam.count", "gail.adam.count"} <= saved_trainer(RUN)["state"].keys()
    assert train(make(15), GAME, resume=True).steps == {"Scripted": 15}
    assert "gail.adam.count" not in saved_trainer(RUN)["state"]


@pytest.mark.parametrize(
    "names",
    [
        ["Team/A", "Team:A", "team_a"],
        ["P", "P-best", "P.onnx"],
        ["P-best", "P"],
        ["\u00e9", "e\u0301", "x" * 300],
        ["checkpoints", "Run_Logs", "configuration.yaml"],
    ],
)
def test_every_behavior_has_files_of_its_own(names):
    def game(names):
        agents = (Scripted(behavior=n, discrete_branches=[sizes[n]], max_steps=1) for n in names)
        return lambda: Game(*agents)

    sizes = {name: size for size, name in enumerate(names, 2)}
    config = tiny_config(25, trainer={"summary_freq": 25})
    first = train(config, game(names))
    assert train(config, game(names[::-1]), resume=True, max_steps=50).models == first.models
    folder = RunFolder(RUN)
    for name, size in sizes.items():
        copy, *_ = folder.model_copies(name).newest_first()
        for path in first.models[name], folder.find_model(name), folder.best_model(name), copy:
            policy = OnnxPolicy(path, deterministic=True, rng=np.random.default_rng(0))
            assert policy.spec.actions.branches == (size,)
        assert len(list(folder.behavior_folder(name).glob("events*"))) == 2
        assert 50 in read_curves(folder.behavior_folder(name))["Environment/Cumulative Reward"]
    entries = {unicodedata.normalize("NFC", path.name).lower() for path in RUN.iterdir()}
    assert len(entries) == 3 + 3 * len(names)
