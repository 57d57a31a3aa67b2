"""Runs that nobody watches: faults, the best model, stopping, and files of every version."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from faults import INTERVAL, kill_and_resume
from helpers import RUN, TESTS, files_in, python, read_curves, saved_trainer, score, train
from tiny_games import Game, Grid, Scripted, dqn_config, grid, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.config.yaml_file import dump_yaml
from playsmith.results.folder import RunFolder

FIXTURES = TESTS / "fixtures"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_a_kill_loses_at_most_one_interval():
    most_lost, _ = kill_and_resume("sac", 2, np.random.default_rng(0))
    assert most_lost <= INTERVAL


def test_a_full_disk_and_then_a_flipped_byte_lose_one_checkpoint_each(monkeypatch, caplog):
    def sync(descriptor):
        if len(list(RUN.glob("checkpoints/0*"))) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    config = sac_config(2000, trainer={"checkpoint_interval": 160})
    with monkeypatch.context() as disk, pytest.raises(PlaysmithError, match="No space left"):
        disk.setattr(os, "fsync", sync)
        train(config, "game:food")
    assert (saved_trainer(RUN)["step"], list(RUN.rglob(".*"))) == (320, [])
    newest = RUN / "checkpoints/000003.safetensors"
    newest.write_bytes(newest.read_bytes()[:-9] + b"\x55" + newest.read_bytes()[-8:])
    with caplog.at_level("INFO", "playsmith"):
        assert train(config, "game:food", resume=True, max_steps=400).steps == {"Food": 400}
    assert "Using 000002.safetensors instead" in caplog.text
    assert "resumes from step 160" in caplog.text


def test_a_run_killed_before_its_first_checkpoint_resumes():
    RunFolder(RUN).write_configuration(load_config(None))
    assert train(tiny_config(8), grid, resume=True).steps == {"Grid": 8}


def test_two_trainers_cannot_share_a_folder():
    def intruder():
        before = files_in(RUN)
        for flag in "resume", "force":
            with pytest.raises(PlaysmithError, match="Another trainer is using"):
                train(tiny_config(5), grid, **{flag: True})
        assert files_in(RUN) == before
        return grid()

    train(tiny_config(5), grid)
    assert train(tiny_config(20), intruder, resume=True).steps == {"Grid": 20}


@pytest.mark.parametrize("threaded", [False, True])
def test_checkpoints_by_time_change_nothing(threaded):
    config = tiny_config(600, trainer={"threaded": threaded, "keep_checkpoints": 0})
    whole = train(config, "game:ball", run_id="whole")
    timed = config | {"checkpoint_settings": {"checkpoint_seconds": 1e-6}}
    train(timed, "game:ball", max_steps=144)  # with an update in flight
    assert len(list(RUN.glob("checkpoints/*"))) == 10
    resumed = train(config, "game:ball", resume=True)
    assert resumed.models["Ball"].read_bytes() == whole.models["Ball"].read_bytes()


def test_a_time_limit_stops_and_saves():
    result = train(tiny_config(10**9) | {"checkpoint_settings": {"max_minutes": 0.002}}, grid)
    assert saved_trainer(RUN)["step"] == result.steps["Grid"] < 10**6


@pytest.mark.parametrize("evaluation", [None, {"episodes": 10}])
def test_the_best_model_survives_a_collapse(evaluation):
    class Fickle(Scripted):
        """Pays for choice 1, and in a long run comes to pay a little for choice 0 instead."""

        def act(self, action):
            late, choice = self.academy.steps_taken > 300, int(action.discrete[0])
            self.add_reward(0.5 * (1 - choice) if late else choice)
            self.end_episode()

    def game():
        return Game(*(Fickle() for _ in range(4)))

    train(dqn_config(3000, trainer={"summary_freq": 400, "evaluation": evaluation}), game)
    assert (score(RUN / "Scripted-best.onnx", game, 20), score(RUN, game, 20)) == (1, 0)
    best = json.loads(RunFolder(RUN).status.read_text())["Scripted"]["best"]
    assert best["score"] > 0.9
    assert ("Environment/Evaluation Reward" in read_curves(RUN / "Scripted")) == bool(evaluation)


def test_a_target_or_a_plateau_ends_the_run():
    config = dqn_config(10**6, trainer={"evaluation": {"interval": 1000, "target_reward": 0.9}})
    steps = train(config, grid).steps["Grid"]
    assert (steps < 10_000, score(RUN / "Grid-best.onnx", grid) > 0.85) == (True, True)
    assert train(config, grid, resume=True).steps["Grid"] == steps
    config = dqn_config(10**6, trainer={"evaluation": {"interval": 50, "patience": 3}})
    assert train(config, lambda: Game(Scripted(max_steps=2)), force=True).steps == {"Scripted": 200}


def test_bad_episodes_can_be_dropped(caplog):
    class Flaky(Grid):
        def observe(self):
            return [np.nan, 0] if self.academy.steps_taken % 97 == 0 else super().observe()

    config = dqn_config(8000, trainer={"drop_bad_episodes": True})
    assert score(train(config, lambda: Game(Flaky(), Grid(), Grid())).folder, grid) > 0.85
    assert caplog.text.count("observed nan") == 1
    assert max(read_curves(RUN / "Grid")["Environment/Dropped Episodes"].values()) > 20


@pytest.mark.parametrize("version", sorted(path.name for path in FIXTURES.glob("v*")))
def test_the_files_of_every_format_version_still_work(version):
    """Made with `dqn_config(300, buffer_size=64, batch_size=8)`, 4 units, on `grid`."""
    shutil.copytree(FIXTURES / version, ".", dirs_exist_ok=True)
    assert score(RUN, grid) == score("bundle", grid)
    before = saved_trainer(RUN)
    train(RUN, grid, resume=True, max_steps=400)
    after = saved_trainer(RUN)
    assert after["schedule"]["replay"]["store"]["completed"] == after["step"] >= 400
    assert after["state"]["adam.count"] > before["state"]["adam.count"] > 0

    game = grid()
    learning = game.learn("Grid", "bundle", budget_ms=None)
    assert learning.load("player")
    updates = learning.stats.updates
    for _ in range(3):
        game.step()
    assert learning.stats.updates > updates > before["gradient_steps"]


def test_compilations_are_kept_and_a_damaged_one_costs_only_time(monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(Path("home").absolute()))
    Path("tiny.yaml").write_text(dump_yaml(tiny_config(200, max_grad_norm=1)))
    without_sdk = "import sys; sys.modules['ziglang'] = None; import playsmith.__main__"

    def model(run):
        flags = "--env", "game:ball", "--seed", "0", "--run-id", run
        with python("-c", without_sdk, "train", "tiny.yaml", *flags) as process:
            assert not process.communicate()[1]
        return Path("results", run, "Ball.onnx").read_bytes()

    first = model("first")
    (update,) = Path("home").rglob("*update*-cache")
    update.write_bytes(update.read_bytes()[:1000])
    (stale := update.with_name("stale-cache")).touch()
    os.utime(stale, (0, 0))
    assert model("second") == first
    assert not stale.exists()
