"""Files, pipes and processes, wherever Windows and macOS differ from Linux."""

import os
import runpy
import signal
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from unittest import mock

import psutil
import pytest
from dry_runs import dry_run
from godot_stand_in import make_game
from helpers import RUN, TESTS, saved_trainer
from tiny_games import dqn_config, grid

from playsmith import PlaysmithError
from playsmith.envs import remote
from playsmith.envs.builds import GameProcess
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.evaluation.model_source import ModelSource
from playsmith.evaluation.players import play
from playsmith.storage import files, move_aside, write_atomically
from playsmith.tools.sweep import _Search


@pytest.fixture
def held(monkeypatch):
    """Holds a file open. On Windows that is all; elsewhere, Windows' refusals are imitated."""
    paths = set()

    def refusing(usual):
        def call(*given, **options):
            named = {Path(each).absolute() for each in given}
            if any(named & {path, *path.parents} for path in paths):
                raise PermissionError(13, "Access is denied")
            return usual(*given, **options)

        return call

    @contextmanager
    def hold(path):
        with path.open("rb"):
            paths.add(path.absolute())
            yield
            paths.clear()

    for name in () if sys.platform == "win32" else ("replace", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    return hold


def test_a_file_that_is_held_for_a_moment_is_replaced(held, monkeypatch):
    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 3:
            holder.__exit__(None, None, None)

    waits, path = [], Path("model.onnx")
    path.write_bytes(b"old")
    (holder := held(path)).__enter__()
    monkeypatch.setattr(time, "sleep", sleep)
    write_atomically(path, b"new")
    assert (len(waits), path.read_bytes(), list(Path().iterdir())) == (3, b"new", [path])


def test_a_file_that_stays_held_gets_one_message_and_is_untouched(held, monkeypatch):
    monkeypatch.setattr(files, "_RETRY_SECONDS", [0, 0])
    write_atomically(path := Path("run/model.onnx"), b"old")
    with held(path), pytest.raises(PlaysmithError, match="close whatever has the file open"):
        write_atomically(path, b"new")
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])
    move_aside(path.parent)
    assert not path.exists()


def test_old_files_that_are_held_do_not_end_a_run_and_are_removed_later(held):
    config = dqn_config(40, trainer={"checkpoint_interval": 20, "keep_checkpoints": 2})
    dry_run(config, grid)
    saved = sorted((RUN / "checkpoints").iterdir())
    old = saved[0], saved[-1], min(RUN.glob("Grid/*.onnx"))
    with held(old[0]), held(old[1]), held(old[2]):
        dry_run(config, grid, resume=True, max_steps=100)
    assert (saved_trainer(RUN)["step"], [each.exists() for each in old]) == (100, [True] * 3)
    dry_run(config, grid, resume=True, max_steps=120)
    assert not any(each.exists() for each in old)


def test_a_game_is_restarted_though_its_log_is_held(held, monkeypatch):
    monkeypatch.setattr(files, "_RETRY_SECONDS", [])
    source = make_game("game", agents=1, fault="die", at=1)
    with open_environment(source, launch=Launch(logs=Path("logs"))) as game:
        steps = play(game, ModelSource("random").players(game, 0, False), 0)
        next(steps)
        with held(Path("logs/Player-0.log")):
            assert next(steps)["shared_policy"].decisions.agent.tolist() == [0]


def test_a_game_in_a_worker_has_an_empty_standard_input_and_may_import_scipy():
    class Game:
        def start(self):
            with suppress(ModuleNotFoundError):
                import scipy.linalg  # noqa: F401
            return os.read(0, 1)

        def close(self):
            pass

    with closing(remote.start(Game, None)) as worker:
        assert worker.call("start")() == b""


@contextmanager
def ctrl_c_soon():
    """A Ctrl-C that, as on Windows, does not wake the main thread from a wait."""
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    yield
    timer.join()


def test_ctrl_c_breaks_off_the_wait_for_a_worker_as_windows_does_it():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as answers:
        with os.fdopen(writing, "wb") as worker:
            receive = remote._receive_in_thread(answers)
            with pytest.raises(KeyboardInterrupt), ctrl_c_soon():
                receive()
            remote._send(worker, "late")
        assert [receive(), receive()] == ["late", remote._CLOSED]


def test_ctrl_c_stops_a_sweep_that_waits_for_its_trials(monkeypatch):
    def work(search, ray):
        deadline = time.monotonic() + 30
        while not search._stopped and time.monotonic() < deadline:
            time.sleep(0.01)
        stopped.append(search._stopped)

    stopped = []
    monkeypatch.setattr(_Search, "_work", work)
    with ctrl_c_soon():
        _Search(None, None, {}, {}).run(1, 1, None)
    assert stopped == [True]


def run_game(code):
    endings = SimpleQueue()
    return GameProcess([sys.executable, "-S", "-c", code], endings.put, False), endings


@pytest.mark.parametrize("seconds", [0, 600], ids=["it ends", "it is stopped"])
def test_nothing_that_a_game_has_started_outlives_it(seconds):
    game, endings = run_game(f"""import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
os.mkdir(f"child-{{child.pid}}")
time.sleep({seconds})""")
    deadline = time.monotonic() + 60
    while not (named := list(Path().glob("child-*"))):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    game.stop(0 if seconds else 60)
    assert endings.get(timeout=60).startswith(("quit", "ended with exit status"))
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(named[0].name.removeprefix("child-")))
        while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has statuses of 32 bits")
def test_a_crash_keeps_its_status():
    game, endings = run_game("import os; os._exit(0xC0000005 - 2**32)")
    assert endings.get(timeout=60) == f"ended with exit status {0xC0000005}"
    game.stop(0)


@pytest.mark.parametrize(
    ("system", "machine", "build", "message"),
    [
        ("darwin", "x86_64", "macosx-10.13-universal2", "no build for Intel Macs"),
        ("win32", "ARM64", "win-arm64", "no build for Windows on ARM"),
        ("darwin", "arm64", "macosx-10.13-universal2", None),
        ("win32", "AMD64", "win-amd64", None),
    ],
)
def test_run_py_names_the_machines_that_jax_lacks(system, machine, build, message):
    main = runpy.run_path(TESTS.parent / "run.py")["main"]
    with (
        mock.patch("platform.machine", lambda: machine),
        mock.patch("sysconfig.get_platform", lambda: build),
        mock.patch.dict(main.__globals__, install=lambda _: sys.exit("It installs.")),
        pytest.raises(SystemExit, match=message or "It installs"),
        mock.patch("sys.platform", system),
    ):
        main(["train"])
