"""How a run ends, what it says of that, and what may not end it."""

import io
import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from helpers import RUN, python, read_curves, saved_trainer, score, train
from tiny_games import Game, Scripted, tiny_config

from playsmith.config.yaml_file import dump_yaml
from playsmith.envs.base import GameClosedError
from playsmith.errors import NonFiniteUpdateError
from playsmith.results.folder import RunFolder
from playsmith.results.run_logs import read_json
from playsmith.results.tensorboard import CurveWriter
from playsmith.runner import checkpoints, interrupts, reporter
from playsmith.stats import Stats
from playsmith.trainers.trainer import Trainer

FOLDER = RunFolder(RUN)
OFTEN = {"summary_freq": 20, "checkpoint_interval": 20}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks these signals")


def game_that(happen=lambda: None, at=30, **options):
    """A game of one agent, which calls `happen` in its step `at`."""

    def do(agent, _):
        agent.add_reward(1)
        if agent.academy.steps_taken == at:
            happen()

    return lambda: Game(Scripted(do=do, max_steps=5, **options))


def throw(error):
    def happen(*_, **__):
        raise error

    return happen


def test_a_run_says_that_it_is_running_and_then_that_it_has_finished(monkeypatch):
    def look():
        logs = [json.loads((FOLDER.logs / f"{n}.json").read_text()) for n in ("timers", "observed")]
        seen.extend([read_json(FOLDER.state), FOLDER.is_locked, *logs])

    seen = []
    monkeypatch.setattr(reporter, "_LOG_SECONDS", 0)
    assert (read_json(FOLDER.state), FOLDER.is_locked) == ({}, False)
    train(tiny_config(300, trainer={"summary_freq": 20}), game_that(look, at=210))
    state, locked, timers, observed = seen
    assert (state["state"], state["behaviors"]["Scripted"]["steps"]) == ("running", 200)
    assert (locked, timers["children"]["learning"]["total"] > 0) == (True, True)
    assert observed["Scripted"]["reward"]["max"] == 1
    counts = {"steps": 300, "gradient_steps": saved_trainer(RUN)["gradient_steps"]}
    ended = {"state": "finished", "error": None, "non_finite": False}
    assert read_json(FOLDER.state) == ended | {"behaviors": {"Scripted": counts}}
    assert not FOLDER.is_locked


@pytest.mark.parametrize(
    ("error", "state", "message"),
    [
        (GameClosedError("It was closed."), "game_closed", None),
        (KeyboardInterrupt(), "interrupted", None),
        (KeyError("door"), "failed", "KeyError: 'door'"),
    ],
)
def test_a_run_says_what_ended_it(error, state, message):
    try:
        train(tiny_config(100), game_that(throw(error)))
    except KeyError:
        assert state == "failed"
    found = read_json(FOLDER.state)
    assert (found["state"], found["error"], found["non_finite"]) == (state, message, False)


def test_a_run_says_that_it_ran_out_of_time():
    train(tiny_config(10**6) | {"checkpoint_settings": {"max_minutes": 1e-4}}, game_that())
    assert read_json(FOLDER.state)["state"] == "time_limit"


def test_a_run_says_that_an_update_was_not_finite(monkeypatch):
    monkeypatch.setattr(Trainer, "finish_update", lambda *_: False)
    with pytest.raises(NonFiniteUpdateError) as failure:
        train(tiny_config(300), game_that())
    found = read_json(FOLDER.state)
    assert (found["state"], found["non_finite"]) == ("failed", True)
    assert found["error"] == str(failure.value)


@pytest.mark.parametrize(
    "sample",
    [[0.3, 0.1 + 0.2], [0.0, 0.0], [1e20] * 3, [1e16, 1e16 + 2], [5e-324, 0.0], [-1e308, 1e308]],
)
def test_any_finite_sample_has_a_histogram_and_any_metric_a_curve(sample):
    stats = Stats()
    for value in sample:
        stats.add("novel", value, "histogram")
    CurveWriter(Path("curves"), 0, "").write(7, stats.take(), {})
    assert {"Other/novel", "Other/novel_hist"} <= read_curves("curves").keys()


@pytest.mark.parametrize(
    "part",
    [
        "results.tensorboard.CurveWriter.begin",
        "results.tensorboard.CurveWriter.write",
        "results.progress.ProgressDisplay.start",
        "results.progress.ProgressDisplay.progress",
        "results.progress.ProgressDisplay.summary",
        "results.progress.ProgressDisplay.stop",
        "runner.reporter._add_episode_rewards",
        "evaluation.game_sample.GameSample.include",
        "evaluation.game_sample.GameSample.report",
        "results.run_logs.write_state",
        "results.run_logs.write_status",
        "envs.academy.AcademyEnvironment.take_stats",
    ],
)
def test_a_failure_in_reporting_is_one_warning(part, monkeypatch, caplog):
    monkeypatch.setattr(f"playsmith.{part}", throw(RuntimeError("out of order")))
    train(tiny_config(60, trainer=OFTEN), game_that())
    assert (saved_trainer(RUN)["step"], caplog.text.count("out of order")) == (60, 1)


def test_a_checkpoint_comes_before_its_summary_and_holds_none_of_it(monkeypatch):
    def write(self, step, *_):
        saved = saved_trainer(RUN)
        seen.append((step, saved["step"], saved["stats"]))

    seen = []
    monkeypatch.setattr(CurveWriter, "write", write)
    train(tiny_config(50, trainer=OFTEN), game_that())
    assert seen == [(20, 20, {}), (40, 40, {}), (50, 50, {})]


def test_a_name_that_the_console_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    train(tiny_config(40, trainer=OFTEN), game_that(behavior="é猎"), progress=True)
    assert b"\xe9\\u730e. Step: 40." in sys.stdout.buffer.getvalue()


@pytest.mark.parametrize("fault", ["close", "break"])
def test_a_run_outlives_its_output(fault, monkeypatch):
    class Output(io.StringIO):
        def spoil(self):
            self.write = self.flush = throw(BrokenPipeError())

    output = Output()
    monkeypatch.setattr(sys, "stdout", output)
    game = game_that(output.close if fault == "close" else output.spoil)
    assert train(tiny_config(80, trainer=OFTEN), game, progress=True).steps == {"Scripted": 80}


def talkative():
    return Game(Scripted(do=lambda *_: print("step", flush=True), max_steps=5, behavior="猎"))


def test_the_command_succeeds_when_nobody_reads_what_it_and_the_game_print():
    Path("short.yaml").write_text(dump_yaml(tiny_config(60, trainer=OFTEN)))
    reading, writing = os.pipe()
    os.close(reading)
    game = "python:runner.test_loop_endings:talkative"
    command = "-m", "playsmith", "train", "short.yaml", "--env", game
    with python(*command, stdout=writing, stderr=writing) as process:
        os.close(writing)
    assert process.returncode == 0
    assert saved_trainer(RUN)["step"] == 60


@pytest.fixture
def hang_up():
    """Sets what SIGHUP does outside a run."""
    before = signal.getsignal(signal.SIGHUP)
    yield lambda handler: signal.signal(signal.SIGHUP, handler)
    signal.signal(signal.SIGHUP, before)


@posix_only
@pytest.mark.parametrize("names", [["SIGTERM"], ["SIGHUP"], ["SIGHUP", "SIGHUP"]])
def test_a_signal_lets_the_step_end_and_saves(names, hang_up):
    hang_up(throw(AssertionError("the run did not take the signal")))
    game = game_that(lambda: [signal.raise_signal(getattr(signal, name)) for name in names])
    with pytest.raises(KeyboardInterrupt):
        train(tiny_config(100), game)
    assert (saved_trainer(RUN)["step"], read_json(FOLDER.state)["state"]) == (31, "interrupted")


@posix_only
def test_under_nohup_a_hang_up_changes_nothing(hang_up):
    hang_up(signal.SIG_IGN)
    game = game_that(lambda: signal.raise_signal(signal.SIGHUP))
    assert train(tiny_config(50), game).steps == {"Scripted": 50}


@posix_only
@pytest.mark.parametrize("block", [time.sleep, threading.Event().wait])
@pytest.mark.parametrize("evaluating", [False, True])
def test_one_sigterm_ends_a_run_whose_game_is_blocked(block, evaluating, monkeypatch):
    def hang():
        try:
            signal.raise_signal(signal.SIGTERM)
            block(30)
        except KeyboardInterrupt as interrupt:
            woken.append(time.monotonic() < timeout)
            raise interrupt from None

    woken, timeout = [], time.monotonic() + 30
    monkeypatch.setattr(interrupts, "_SECONDS_FOR_A_STEP", 0.02)
    games = iter([game_that()] * evaluating + [game_that(hang)])
    config = tiny_config(100, trainer={"evaluation": {"interval": 30}} if evaluating else {})
    with pytest.raises(KeyboardInterrupt):
        train(config, lambda: next(games)())
    assert (woken, saved_trainer(RUN)["step"]) == ([True], 30)


removes_open_files = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps open files")


@pytest.mark.parametrize(
    "removed", [RUN, pytest.param(RUN.parent, marks=removes_open_files), RUN / "checkpoints"]
)
def test_a_removed_run_folder_comes_back_before_the_next_checkpoint_is_due(removed, monkeypatch):
    def do(agent, _):
        agent.add_reward(1)
        if agent.academy.steps_taken == 110:
            shutil.rmtree(removed)
        if agent.academy.steps_taken == 115:
            seen.extend([FOLDER.is_locked, shutil.copytree(RUN, "results/killed")])

    seen = []
    monkeypatch.setattr(checkpoints, "_LOOK_SECONDS", 0)
    config = tiny_config(125, trainer={"summary_freq": 100})
    train(config, lambda: Game(Scripted(do=do, max_steps=5)))
    locked, killed = seen
    assert locked
    assert score(killed, game_that(), 2) == score(f"{killed}/Scripted-best.onnx", game_that(), 2)
    assert train(None, game_that(), run_id="killed", resume=True).steps == {"Scripted": 125}
    assert "Hyperparameters/text_summary" in read_curves(RUN / "Scripted")


@removes_open_files
def test_a_run_folder_that_is_removed_during_a_save_does_not_end_the_run(monkeypatch):
    def once(*_):
        monkeypatch.setattr(os, "fsync", fsync)
        shutil.rmtree(RUN)

    fsync = os.fsync
    game = game_that(lambda: monkeypatch.setattr(os, "fsync", once), at=39)
    assert train(tiny_config(60, trainer=OFTEN), game).steps == {"Scripted": 60}
    assert (os.fsync, FOLDER.can_resume) == (fsync, True)
