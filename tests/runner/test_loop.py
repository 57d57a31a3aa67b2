"""Runs: their files, resuming, stopping, and games that misbehave."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    OWN_CONSOLE,
    RUN,
    files_in,
    press_ctrl_c,
    python,
    read_curves,
    saved_trainer,
    score,
    train,
)
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.config.yaml_file import dump_yaml
from playsmith.games.ball import BallGame
from playsmith.results.folder import CHECKPOINT_FORMAT, RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.storage import Format, encode_tree, file_name, read_tree, write_atomically


def short_game():
    return Game(Scripted(max_steps=5))


def test_a_run_leaves_models_checkpoints_and_curves():
    every = {"summary_freq": 500, "checkpoint_interval": 400, "keep_checkpoints": 2}
    config = tiny_config(1500, trainer=every, learning_rate_schedule="linear")
    result = train(config, "game:hallway")
    assert result.models == {"Hallway": RUN / "Hallway.onnx"}
    assert sorted(path.name for path in RUN.glob("Hallway/*.onnx")) == [
        "Hallway-1200.onnx",
        "Hallway-1504.onnx",
    ]
    assert len(list(RUN.glob("checkpoints/*"))) == 2
    assert (RUN / "Hallway.onnx").read_bytes() == (RUN / "Hallway/Hallway-1504.onnx").read_bytes()

    curves = read_curves(RUN / "Hallway")
    for tag in "KL Divergence", "Clip Fraction", "Explained Variance", "Entropy", "Learning Rate":
        assert list(curves[f"Policy/{tag}"]) == [500, 1000, 1500]
    assert curves["Environment/Cumulative Reward"][1500] == pytest.approx(result.rewards["Hallway"])
    assert 0 <= curves["Hallway/Correct Door"][1500] <= 1
    first, middle, last = curves["Policy/Learning Rate"].values()
    assert 1e-3 > first > middle > last > 0


@pytest.mark.parametrize(("game", "copies"), [("ball", 2), ("hallway", 1), ("food", 1)])
def test_a_resumed_run_equals_an_uninterrupted_one(game, copies):
    config = tiny_config(
        1, memory=game == "hallway", network={"normalize": True}, scale_rewards=True
    )
    options = {"game": f"game:{game}", "num_envs": copies}
    whole = train(config, run_id="whole", max_steps=900, **options)
    train(config, max_steps=410, **options)
    resumed = train(config, max_steps=900, resume=True, seed=None, **options)
    assert resumed.steps == whole.steps
    assert [p.read_bytes() for p in resumed.models.values()] == [
        p.read_bytes() for p in whole.models.values()
    ]


def test_resuming_with_other_copies_restarts_only_the_open_episodes():
    train(tiny_config(300), "game:ball")
    updates = saved_trainer(RUN)["state"]["adam.count"]
    assert train(tiny_config(600), "game:ball", num_envs=2, resume=True).steps["Ball"] >= 600
    assert saved_trainer(RUN)["state"]["adam.count"] > updates > 0


def test_step_counts_go_past_two_to_the_31():
    train(tiny_config(10), short_game)
    folder = RunFolder(RUN)
    checkpoint = folder.read_checkpoint()
    checkpoint["behaviors"]["Scripted"]["trainer"]["step"] = 2**31 - 100
    folder.write_checkpoint(checkpoint, keep=1)
    config = tiny_config(
        2**31 + 300, trainer={"summary_freq": 256}, learning_rate_schedule="linear"
    )
    assert train(config, short_game, resume=True).steps == {"Scripted": 2**31 + 300}
    assert 0 < read_curves(RUN / "Scripted")["Policy/Learning Rate"][2**31 + 256] < 1e-9


@pytest.fixture
def finished_run():
    train(tiny_config(30, trainer={"checkpoint_interval": 10}), short_game)
    return files_in(RUN)


@pytest.mark.parametrize(
    ("config", "game", "options", "message"),
    [
        (tiny_config(50), short_game, {}, "already holds a run. Add --resume .* --force"),
        (
            tiny_config(50),
            short_game,
            {"resume": True, "run_id": "ppoo"},
            "Did you mean the run 'ppo'",
        ),
        (
            tiny_config(50, network={"hidden_units": 8}),
            short_game,
            {"resume": True},
            "hidden_units was 32, and is now 8",
        ),
        (
            tiny_config(50, memory=True),
            short_game,
            {"resume": True},
            "memory_size was None, and is now 16",
        ),
        (
            tiny_config(50),
            lambda: Game(Scripted(discrete_branches=[3])),
            {"resume": True},
            r"(?s)\[2\].*\[3\]",
        ),
        (tiny_config(50), "game:bal", {"force": True}, "Did you mean 'ball'"),
    ],
)
def test_a_refused_run_changes_nothing(finished_run, config, game, options, message):
    with pytest.raises(PlaysmithError, match=message):
        train(config, game, **options)
    assert {p: x for p, x in files_in("results").items() if p.suffix != ".lock"} == finished_run


def test_force_moves_the_old_run_aside(finished_run):
    assert train(tiny_config(5), short_game, force=True).steps == {"Scripted": 5}
    (aside,) = Path("results").glob("ppo.replaced-*")
    assert sorted(files_in(aside).values()) == sorted(finished_run.values())


def test_a_damaged_checkpoint_falls_back_to_the_one_before(finished_run, caplog):
    *older, newest = sorted(RUN.glob("checkpoints/*"))
    newest.write_bytes(finished_run[newest][:-1] + b"\x07")
    assert saved_trainer(RUN)["step"] == 20
    assert "checksum does not match" in caplog.text

    for path in older:
        path.write_bytes(b"")
    before = files_in(RUN)
    with pytest.raises(PlaysmithError, match="No earlier checkpoint is whole"):
        train(tiny_config(50), short_game, resume=True)
    assert files_in(RUN) == before


def test_a_checkpoint_from_a_newer_release_is_not_passed_over(finished_run):
    newer = Format(CHECKPOINT_FORMAT.name, CHECKPOINT_FORMAT.version + 1)
    (RUN / "checkpoints/999999.safetensors").write_bytes(encode_tree({}, newer))
    with pytest.raises(PlaysmithError, match="Upgrade Playsmith"):
        saved_trainer(RUN)


def test_any_changed_byte_is_noticed_or_harmless():
    kind, path = Format("test", 1), Path("tree")
    tree = {"a": [np.arange(3.0), {"b": np.array(True), "empty": np.zeros((0, 2))}], "n": 2**70}
    whole = encode_tree(tree, kind)
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            read = read_tree(path, kind)
        except PlaysmithError:
            continue
        np.testing.assert_equal(read, tree)


def test_a_full_disk_leaves_the_old_file(monkeypatch):
    write_atomically(Path("file"), b"old")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PlaysmithError, match="No space left"):
        write_atomically(Path("file"), b"new")
    assert files_in(".") == {Path("file"): b"old"}


def test_export_is_tried_before_the_first_step(monkeypatch):
    def fail(self):
        raise NotImplementedError("no lowering")

    monkeypatch.setattr(Behavior, "export", fail)
    game = short_game()
    with pytest.raises(NotImplementedError):
        train(tiny_config(100), lambda: game)
    assert game.steps_taken == 0
    assert not RUN.exists()


def test_state_that_cannot_be_saved_is_reported_at_once():
    class Unsaveable(BallGame):
        def save_state(self):
            return {"things": [object()]}

    with pytest.raises(PlaysmithError, match=r"Cannot save the object at .*things/0"):
        train(tiny_config(10**6), Unsaveable)
    assert saved_trainer(RUN)["step"] == 0


def late(agent, bad, good):
    return bad if agent.academy.steps_taken >= 150 and agent is agent.academy.agents[1] else good


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            {"see": lambda a: late(a, [0, np.nan], [0, 0])},
            "observed nan in sensor 'observation' at index 1",
        ),
        (
            {"see": lambda a: late(a, [-np.inf, 0], [0, 0])},
            "observed -inf in sensor 'observation' at index 0",
        ),
        (
            {"see": lambda a: late(a, [0], [0, 0])},
            r"reported the shape \[1\] for sensor 'observation'.* \[2\]",
        ),
        ({"do": lambda a, _: a.add_reward(late(a, np.inf, 0))}, "got a reward of inf"),
        (
            {"allow": lambda a: late(a, [None, [0, 0, 0]], None)},
            ".* all 3 choices of branch 1 masked",
        ),
    ],
)
def test_bad_values_name_their_source_and_the_run_is_kept(script, message):
    def game(**script):
        script = {
            "see": lambda agent: [0, 0],
            "observations": 2,
            "discrete_branches": [2, 3],
        } | script
        return Game(Scripted(**script, max_steps=7), Scripted(**script, max_steps=7))

    with pytest.raises(PlaysmithError, match=f"Agent 1 of behavior 'Scripted' {message}"):
        train(tiny_config(1000), lambda: game(**script))
    saved = saved_trainer(RUN)
    assert saved["step"] >= 298
    assert all(np.isfinite(array).all() for array in saved["state"].values())
    assert np.isfinite(score(RUN, game, episodes=2))


def test_a_crash_in_the_game_keeps_the_run_and_it_resumes():
    with pytest.raises(ZeroDivisionError):
        train(
            tiny_config(300), lambda: Game(Scripted(lambda a: [1 / (200 - a.academy.steps_taken)]))
        )
    assert saved_trainer(RUN)["step"] == 199
    assert train(tiny_config(300), short_game, resume=True).steps == {"Scripted": 300}


def test_an_update_that_diverges_keeps_the_last_good_weights():
    config = tiny_config(300, trainer={"clip_outliers": False})
    with pytest.raises(PlaysmithError, match="not finite, and was discarded"):
        train(config, lambda: Game(Scripted(do=lambda agent, _: agent.add_reward(1e30))))
    assert all(np.isfinite(array).all() for array in saved_trainer(RUN)["state"].values())


def test_ctrl_c_saves_and_exports():
    Path("long.yaml").write_text(dump_yaml(tiny_config(10**9, trainer={"summary_freq": 1000})))
    command = "-m", "playsmith", "train", "long.yaml", "--env", "game:ball", "--json"
    with python(*command, **OWN_CONSOLE) as process:
        assert any("Step: 1000." in line for line in process.stderr)
        press_ctrl_c(process)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (0, False)
    assert json.loads(out)["Ball"]["steps"] == saved_trainer(RUN)["step"] >= 1000
    assert np.isfinite(score(RUN / "Ball.onnx", "game:ball", episodes=2))


@pytest.mark.parametrize("name", ["../up", "ALE/Pong-v5", "a\\b", "..", "C:x", "nul", "what?"])
def test_a_behaviors_name_cannot_leave_the_run_folder(name):
    safe = file_name(name)
    assert not set(safe) & set("/\\:?")
    assert safe not in ("..", "nul")
