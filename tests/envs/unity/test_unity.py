"""Training a Unity game, with a stand-in for its process."""

import json
import os
import signal
import socket
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import RUN, TESTS, python, read_curves, saved_trainer, score, train
from pettingzoo.test import parallel_api_test
from stand_in import ECHO, free_port, make_build
from tiny_games import Game, Markers, Scripted, dqn_config, grid, tiny_config

import playsmith
from playsmith import PlaysmithError, Sensor
from playsmith.config.yaml_file import dump_yaml
from playsmith.envs.builds import find_build
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.envs.unity import connection
from playsmith.envs.unity import game as unity
from playsmith.settings.game import EnvSettings
from playsmith.steps import Actions

GRID = "python:tiny_games:grid"


@pytest.fixture(autouse=True)
def games_on_the_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(TESTS), str(Path(__file__).parent)]))
    monkeypatch.setattr(unity, "EDITOR_PORT", free_port())


def config(steps=400, base=tiny_config, **env):
    return base(steps) | {"env_settings": {"base_port": free_port()} | env}


def notes(worker=0, suffix=""):
    lines = (RUN / f"run_logs/Player-{worker}{suffix}.log").read_text().splitlines()
    return [json.loads(line) for line in lines]


def wait_until(happened):
    deadline = time.monotonic() + 60
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def editor(port, game, *options):
    """Presses Play as soon as the trainer listens."""
    dial = f"""
import runpy, socket, sys, time
while socket.socket().connect_ex(("127.0.0.1", {port})): time.sleep(0.05)
sys.argv[:] = ["", {game!r}, "--mlagents-port", "{port}", *{list(map(str, options))}]
runpy.run_module("stand_in", run_name="__main__")"""
    return python("-c", dial)


def test_two_builds_learn_and_leave_the_results_of_mlagents(cli):
    settings = config(4000, dqn_config) | {"environment_parameters": {"mirrored": 1}}
    settings["default_settings"]["summary_freq"] = 2000
    Path("grid.yaml").write_text(dump_yaml(settings))
    make_build("Grid", GRID)
    with socket.create_server(("127.0.0.1", settings["env_settings"]["base_port"])):  # in use
        flags = "--env Grid.exe --num-envs 2 --num-areas 3 --seed 5 --no-graphics-monitor --run ppo"
        status, out, err = cli("train", "grid.yaml", *flags.split(), "--env-args", "--own", "x y")
    assert (status, err) == (0, "")
    assert out.startswith("Grid. Step: 2000. Time Elapsed: ")
    assert score(RUN, grid) > 0.9 > 0 > score(RUN / "Grid.onnx", grid)  # it learned the mirror
    for worker in 0, 1:
        hello = notes(worker)[0]
        assert (hello["seed"], hello["areas"], hello["arguments"][-2:]) == (
            5 + worker,
            3,
            ["--own", "x y"],
        )
        assert ("-nographics" in hello["arguments"]) == bool(worker)
        assert is_gone(hello["pid"])
    final = json.loads((RUN / "run_logs/training_status.json").read_text())["Grid"][
        "final_checkpoint"
    ]
    assert (final["file_path"], final["reward"] > 0.8) == (str(RUN / "Grid.onnx"), True)
    assert (RUN / f"Grid/Grid-{final['steps']}.onnx").exists()
    assert json.loads((RUN / "run_logs/timers.json").read_text())["children"]["game"]["total"] > 0
    tags = {
        "Environment/Cumulative Reward_hist",
        "Policy/Extrinsic Reward",
        "Hyperparameters/text_summary",
    }
    assert read_curves(RUN / "Grid").keys() >= tags

    flags = "--inference", "--resume", "--env", "Grid", "--max-steps", 500, "--json"
    assert json.loads(cli("train", "grid.yaml", *flags)[1])["Grid"]["mean_reward"] > 0.9
    assert json.loads(cli("eval", RUN, "--json")[1])["Grid"]["mean_reward"] > 0.9
    assert cli("watch", RUN, "--steps", 5) == (0, "", "")


def test_builds_that_take_turns_reproduce_a_model_whatever_their_speed():
    models = set()
    for name, options in ("Quick", []), ("Slow", ["--sleep", 0.003]):
        build = make_build(name, GRID, *options)
        models.add(train(config(), build, num_envs=3, run_id=name).models["Grid"].read_bytes())
    assert len(models) == 1


class Late(Game):
    def simulate(self):
        super().simulate()
        self.record_stat("Late/Steps", 1, "sum")
        if self.steps_taken == 30:
            self.add(Markers("continuous"))


def late():
    return Late(Scripted(max_steps=4))


@pytest.mark.parametrize("protocol", ["1.0.0", "1.5.0"])
def test_a_behavior_may_appear_in_the_middle_of_a_run(protocol):
    result = train(
        config(100), make_build("Late", "python:test_unity:late", "--protocol", protocol)
    )
    assert result.steps == {"Scripted": 100, "Markers": 100}
    assert read_curves(RUN / "Scripted")["Late/Steps"][100] > 100


def test_a_behavior_without_settings_is_named_and_the_run_so_far_saved():
    settings = config()
    settings["behaviors"] = {"Scripted": settings.pop("default_settings")}
    with pytest.raises(PlaysmithError, match="has a behavior 'Markers', but the config"):
        train(settings, make_build("Late", "python:test_unity:late"))
    assert saved_trainer(RUN)["step"] == 29


@pytest.mark.parametrize("fault", ["crash", "pause", "quit"])
def test_a_failed_build_is_restarted(fault, caplog):
    build = make_build(
        "Grid", GRID, "--fault", fault, "--at", 50, "--once", Path("once").absolute()
    )
    assert train(config(timeout_wait=8), build).steps["Grid"] >= 400
    assert caplog.text.count("is being restarted") == 1
    assert is_gone(notes(suffix="-prev")[0]["pid"])
    assert notes()[0]["seed"] != notes(suffix="-prev")[0]["seed"]


@pytest.mark.parametrize(
    ("fault", "env", "message"),
    [
        ("crash", {}, r"exit status 3, and --restarts-rate-limit-n \(1\).* Its log is"),
        ("crash", {"max_lifetime_restarts": 0}, r"--max-lifetime-restarts \(0\)"),
        ("garbage", {}, "sent a message that cannot be read"),
    ],
)
def test_a_game_that_keeps_failing_stops_the_run_with_all_saved(fault, env, message):
    with pytest.raises(PlaysmithError, match=message):
        train(config(10_000, **env), make_build("Grid", GRID, "--fault", fault, "--at", 50))
    assert saved_trainer(RUN)["step"] >= 48 * 4
    assert is_gone(notes()[0]["pid"])


@pytest.mark.skipif(os.name == "nt", reason="its builds are shell scripts")
def test_a_build_that_cannot_play_gets_one_message():
    Path("Silent.x86_64").write_text("#!/bin/sh\nexec sleep 600\n")
    with pytest.raises(PlaysmithError, match=r"chmod \+x"):
        train(config(), "Silent")
    Path("Other.x86_64").write_bytes(b"MZ\x90\0")
    for path in Path().glob("*.x86_64"):
        path.chmod(0o755)
    for build, message in {
        "Missing": "no Unity build",
        "Other": "build for another system",
        "Silent": "did not answer for 1 seconds before its first step",
    }.items():
        with pytest.raises(PlaysmithError, match=message):
            train(config(timeout_wait=1), build)
    with pytest.raises(PlaysmithError, match=r"speaks version 2\.0\.0"):
        train(config(), make_build("New", GRID, "--protocol", "2.0.0"))
    assert not [
        each for each in psutil.Process().children(recursive=True) if "sleep" in each.name()
    ]


@pytest.mark.parametrize(
    ("platform", "program", "given"),
    [
        ("linux", "Builds/Game.x86_64", ["Builds/Game", "Builds\\Game.exe", "Builds"]),
        ("darwin", "Game.app/Contents/MacOS/My Game", ["Game", "Game.app"]),
        ("win32", "Game/Zoo.exe", ["Game", "Game/Zoo", "Game/Zoo.exe"]),
    ],
)
def test_a_build_is_found_by_any_of_its_names(platform, program, given):
    Path(program).parent.mkdir(parents=True)
    for name in Path(program).name, "UnityCrashHandler64.exe", ".DS_Store":
        Path(program).with_name(name).touch(0o755)
    assert {find_build(name, platform) for name in given} == {Path(program).absolute()}


def test_no_game_outlives_a_trainer_that_is_killed():
    Path("grid.yaml").write_text(dump_yaml(config(10**6)))
    build = make_build("Grid", GRID, "--fault", "pause", "--at", 1)
    with python("-m", "playsmith", "train", "grid.yaml", "--env", build) as trainer:
        wait_until(lambda: (RUN / "run_logs/Player-0.log").exists() and "fault" in notes()[-1])
        children = psutil.Process(trainer.pid).children(recursive=True)
        trainer.kill()
    assert notes()[0]["pid"] in [child.pid for child in children]
    wait_until(lambda: all(is_gone(child.pid) for child in children))


def test_leaving_play_mode_saves_and_exports(cli):
    Path("grid.yaml").write_text(dump_yaml(tiny_config(10**6)))
    with editor(unity.EDITOR_PORT, GRID, "--fault", "quit", "--at", 50) as process:
        status, out, err = cli("train", "grid.yaml")
    assert (status, process.returncode) == (0, 0)
    assert "Press Play" in err
    assert "left Play mode" in err
    assert out.endswith(f"Exported {RUN / 'Grid.onnx'}\n")
    assert saved_trainer(RUN)["step"] == 48 * 4


def test_a_paused_editor_never_times_out_and_ctrl_c_still_saves(monkeypatch):
    def pause_then_interrupt(listener, seconds):
        if waits.append(seconds) or len(waits) == 30:
            os.kill(os.getpid(), signal.SIGINT)
        return wait(listener, seconds)

    wait, waits = unity.GrpcServer.wait, []
    monkeypatch.setattr(unity.GrpcServer, "wait", pause_then_interrupt)
    with editor(unity.EDITOR_PORT, GRID, "--fault", "pause", "--at", 28) as process:
        with pytest.raises(KeyboardInterrupt):
            train(tiny_config(10**6), None)
        process.kill()
    assert (waits[0], set(waits[1:])) == (60, {float("inf")})
    assert saved_trainer(RUN)["step"] == 26 * 4


def test_the_editor_s_port_is_on_loopback_and_may_be_taken():
    with open_environment(None) as game:
        game.start_reset(0, {})
        ours = [
            each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"
        ]
        hosts = {each.ip for each in ours if each.port == unity.EDITOR_PORT}
        assert hosts
        assert hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        with pytest.raises(PlaysmithError, match=f"Port {unity.EDITOR_PORT} is in use"):
            train(tiny_config(1), None)
    with pytest.raises(PlaysmithError, match=r"did not answer.*Press Play"):
        train(tiny_config(1) | {"env_settings": {"timeout_wait": 0.1}}, None)
    with pytest.raises(PlaysmithError, match="The Unity Editor is one game"):
        train(tiny_config(1), None, num_envs=2)


@pytest.mark.parametrize(
    ("saved", "flags", "extra"),
    [
        ({"base_port": 5005}, [], []),
        ({"base_port": 5005}, ["--base-port", 5005], [5005]),
        ({"base_port": 5005, "editor_port": 5005}, [], [5005]),
        ({"base_port": 6000}, [], [6000]),
        ({"editor_port": 5005}, ["--base-port", 6000], [6000]),
    ],
)
def test_the_editor_is_also_awaited_on_a_port_that_was_chosen(
    cli, monkeypatch, saved, flags, extra
):
    asked = []
    monkeypatch.setattr(unity.GrpcServer, "bind", lambda _, port: asked.append(port))
    Path("a.yaml").write_text(dump_yaml({"env_settings": saved}))
    _, _, err = cli("train", "a.yaml", *flags)
    assert set(asked) == {unity.EDITOR_PORT, *extra}
    assert f"Port {[unity.EDITOR_PORT, *extra][-1]} is in use" in err


def huge():
    image = np.arange(1200 * 1000, dtype=np.float32).reshape(1200, 1000)
    return Game(Scripted(lambda agent: image, observations=Sensor.grid(1200, 1000)))


def test_a_message_may_pass_four_mebibytes_up_to_our_limit(monkeypatch):
    launch = Launch(EnvSettings(base_port=free_port()))
    with open_environment(make_build("Huge", "python:test_unity:huge"), launch=launch) as game:
        decisions = game.reset(0, {})["Scripted"].decisions
        assert decisions.observations[0][0, 0, -1, -1] == 1200 * 1000 - 1
        for module in unity, connection:
            monkeypatch.setattr(module, "MOST_MESSAGE_BYTES", 4 * 2**20)
        with pytest.raises(PlaysmithError, match="the limit is 4"):
            game.step({"Scripted": Actions.of(None, None, 1, game.specs["Scripted"].actions)})


def test_a_side_channel_of_your_own_reaches_every_copy():
    class Echo(playsmith.SideChannel):
        def receive(self, payload):
            heard.append(payload)
            if len(heard) == 2:
                self.send(b"later")

    heard, channel = [], Echo(ECHO)
    channel.send(b"early")
    train(config(100), make_build("Grid", GRID), num_envs=2, side_channels=[channel])
    assert heard == [b"early", b"early", b"later", b"later"]


def test_other_trainers_can_use_a_unity_game():
    game = playsmith.unity_pettingzoo(make_build("Food", "game:escape"), base_port=free_port())
    parallel_api_test(game, num_cycles=60)
    game.close()

    build = make_build("One", "python:test_unity:one")
    with playsmith.unity_gymnasium(build, base_port=free_port()) as single:
        goal, total, ended = single.reset()[0][0], 0, False
        while not ended:
            _, reward, ended, _, _ = single.step((np.float32([goal]), int(goal > 0)))
            total += reward
        assert total == pytest.approx(1.01)
        single.reset()
        assert single.observation_space.contains(single.step(single.action_space.sample())[0])
    with pytest.raises(PlaysmithError, match="has 4 agents"):
        playsmith.unity_gymnasium(make_build("Grid", GRID), base_port=free_port())


def one():
    return Game(Markers("hybrid"))
