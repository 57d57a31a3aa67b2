"""Games in other processes, on this machine and on Ray, and sweeps that use them."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import RUN, TESTS, read_curves, saved_trainer, train
from ray_cluster import two_nodes
from stand_in import free_port, make_build
from tiny_games import Game, Grid, Scripted, dqn_config, tiny_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.config.yaml_file import dump_yaml
from playsmith.runner.dispatcher import Dispatcher


def model_of(result):
    return [path.read_bytes() for path in result.models.values()]


@pytest.mark.parametrize("game", ["game:hallway", "gym:CartPole-v1"])
def test_workers_change_nothing_in_the_result(game):
    config, before = tiny_config(960), set(psutil.Process().children())
    alone = train(config, game, num_envs=3, run_id="alone")
    if restorable := game.startswith("game:"):
        train(config, game, num_envs=3, workers=2, max_steps=400)
    assert model_of(train(config, game, num_envs=3, workers=2, resume=restorable)) == model_of(
        alone
    )
    assert ("Hallway/Correct Door" in read_curves(RUN / "Hallway")) == restorable
    assert set(psutil.Process().children()) <= before


class Fragile(Game):
    def simulate(self):
        super().simulate()
        if self.steps_taken == 30 and self.parameters.get("fragile") != Path("once").exists():
            Path("once").touch()
            os._exit(9)


def fragile():
    return Fragile(Grid(), Grid())


def test_a_lost_worker_is_replaced_and_no_transition_crosses_the_gap(caplog):
    config = dqn_config(200, buffer_size=1000) | {"environment_parameters": {"fragile": 1}}
    train(config, fragile, workers=1)
    assert caplog.text.count("exit status 9, and is being replaced") == 1
    rows = saved_trainer(RUN)["schedule"]["replay"]["store"]["columns"]
    linked = (rows["next"] >= 0) & ~rows["terminated"][rows["next"]]
    moves = np.abs(rows["obs_0"][rows["next"]] - rows["obs_0"]).sum(axis=1)
    assert set(moves[linked]) == {0.5}

    Path("once").unlink()
    config["env_settings"] = {"max_lifetime_restarts": 0}
    with pytest.raises(PlaysmithError, match=r"--max-lifetime-restarts \(0\)"):
        train(config, fragile, workers=1, force=True)


def test_a_worker_s_error_reaches_the_user():
    with pytest.raises(PlaysmithError, match="Did you mean 'ball'"):
        train(tiny_config(9), "game:bal", workers=1)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        train(tiny_config(9), lambda: Game(Scripted(lambda _: 1 / 0)), workers=1)


@pytest.mark.skipif(sys.platform != "linux", reason="Ray runs several nodes only on Linux")
@pytest.mark.slow
def test_unity_builds_train_on_ray_and_outlast_a_node(monkeypatch, caplog):
    def answer(dispatcher, steps):
        if dispatcher._game_steps == 20:
            cluster.remove_node(node)
        return usual(dispatcher, steps)

    usual = Dispatcher.answer
    monkeypatch.setattr(Dispatcher, "answer", answer)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(TESTS), *sys.path]))
    with two_nodes() as (cluster, node):
        env = {"ray": cluster.address, "workers": 2, "base_port": free_port()}
        build = make_build("Grid", "python:tiny_games:grid")
        assert train(tiny_config(400) | {"env_settings": env}, build).steps["Grid"] >= 400
    assert "is being replaced" in caplog.text


@pytest.mark.slow
def test_a_sweep_finds_what_works_and_resumes(cli):
    config = dqn_config(2000, learning_rate=1e-9, exploration_steps=500)
    config["sweep"] = {
        "hyperparameters.learning_rate": {"min": 1e-7, "max": 1e-2, "log": True},
        "hyperparameters.exploration_steps": {"min": 400, "max": 600},
        "hyperparameters.double_q": [True],
    }
    Path("poor.yaml").write_text(dump_yaml(config))
    command = "sweep", "poor.yaml", "--env", "python:tiny_games:grid", "--json", "--trials"
    assert cli(*command, 2, "--workers", 2)[2].count("Trial ") == 2
    assert "--resume" in cli(*command, 6)[2]
    _, out, err = cli(*command, 6, "--resume")
    assert (err.count("Trial "), "Trial 5:" in err) == (4, True)
    found, best = json.loads(out), load_config(RUN / "best.yaml")
    assert (
        best.default_settings.hyperparameters.learning_rate
        == found["values"]["hyperparameters.learning_rate"]
        > 1e-5
    )
    assert (found["score"] > 0.5, best.sweep) == (True, {})


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({}, "no `sweep` block"),
        ({"hyperparameters.bta": [1]}, "Did you mean 'beta'"),
        ({"hyperparameters.lambd": {"min": 0, "max": 2}}, "lambd must be at most 1"),
        ({"hyperparameters.beta": {"min": 0, "max": 2, "log": True}}, r"line \d+: .* above 0"),
        ({"hyperparameters.beta": 3}, "a list of choices"),
    ],
)
def test_a_bad_range_is_refused_before_any_trial(cli, ranges, message):
    Path("bad.yaml").write_text(dump_yaml({"sweep": ranges}))
    status, _, err = cli("sweep", "bad.yaml", "--env", "game:ball")
    assert (status, bool(re.search(message, err)), RUN.exists()) == (2, True, False)
