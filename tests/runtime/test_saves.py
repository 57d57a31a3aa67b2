"""Players' saves, under threads, other games, damage and folders that cannot be used."""

import errno
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import TESTS, files_in, python
from tiny_games import grid

from playsmith import PlaysmithError
from playsmith.runtime.save_format import STATE_FORMAT
from playsmith.storage import Series, arrays, trees, write_atomically, write_tree

BUNDLE = (TESTS / "fixtures") / "v1/bundle"


def playing(steps=20):
    game = grid()
    learning = game.learn("Grid", BUNDLE, budget_ms=None)
    for _ in range(steps):
        game.step()
    return game, learning


def test_a_save_from_another_thread_is_of_one_moment(monkeypatch):
    """The game plays on between a save's checksum and the writing of its bytes."""
    (game, learning), checksum = playing(), arrays._checksum
    summed, played = threading.Event(), threading.Event()

    def slow_checksum(*parts):
        result = checksum(*parts)
        summed.set()
        played.wait(30)
        return result

    monkeypatch.setattr(arrays, "_checksum", slow_checksum)
    with ThreadPoolExecutor() as thread:
        steps, saving = learning.stats.steps, thread.submit(learning.save, "player")
        summed.wait(30)
        for _ in range(20):
            game.step()
        played.set()
        assert saving.result()
    assert learning.load("player")
    assert learning.stats.steps == steps


def test_a_save_waits_for_the_step_that_is_being_stored(monkeypatch):
    game, learning = playing()
    trainer, waited = learning._live.trainer, []
    act = trainer.act

    def act_while_saving(*arguments):
        saver.start()
        saver.join(0.2)
        waited.append(saver.is_alive())
        return act(*arguments)

    saver = threading.Thread(target=learning.save, args=["player"])
    monkeypatch.setattr(trainer, "act", act_while_saving)
    game.step()
    saver.join()
    assert waited == [True]
    assert learning.load("player")


def test_writers_that_share_a_folder_each_get_a_file_of_their_own():
    series = Series(Path("player"), "a-")
    with ThreadPoolExecutor(4) as threads:
        paths = list(threads.map(lambda n: series.add(b"%d" % n), range(200)))
    assert files_in("player") == {path: b"%d" % n for n, path in enumerate(paths)}
    assert len(set(paths)) == 200


def test_two_games_can_share_a_folder():
    def save_often(learning):
        return sum(learning.save("player") for _ in range(40))

    games = [playing()[1] for _ in range(2)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(save_often, games)) == [40, 40]
    assert games[0].save("player") and games[1].load("player")
    assert len(files_in("player")) == 3


def test_what_a_crash_left_is_no_obstacle_and_is_cleared_away_once_old():
    _, learning = playing()
    learning.save("player")
    (first,) = Path("player").iterdir()
    claim = first.with_name(f".{first.name.replace('000001', '000002')}.partial")
    half, foreign = Path("player/.0123456789abcdef.partial"), Path("player/.theirs.partial")
    for path in claim, half, foreign:
        path.touch()
    assert learning.save("player") and claim.exists() and half.exists()
    for path in claim, half, foreign:
        os.utime(path, (0, 0))
    assert learning.save("player")
    assert list(Path("player").glob(".*")) == [foreign]


def test_a_claim_that_cannot_be_removed_does_not_fail_the_save(monkeypatch):
    def unlink(path, missing_ok=False):
        if path.exists():
            raise PermissionError(errno.EACCES, "In use by another process")

    _, learning = playing()
    monkeypatch.setattr(Path, "unlink", unlink)
    assert learning.save("player") and learning.load("player")


def test_the_saves_of_a_behavior_with_a_longer_name_are_not_taken_for_its_own(caplog):
    _, learning = playing(0)
    Series(Path("player"), "Grid-Boss-0123abcd-").add(b"")
    assert not learning.load("player")
    assert not caplog.text


@pytest.mark.parametrize("damage", ["empty", "folder", "shipped state", "no weights", "no buffer"])
def test_a_damaged_save_is_passed_over_and_neither_stops_pruning_nor_ousts_a_whole_one(damage):
    game, learning = playing()
    for _ in range(3):
        learning.save("player")
    steps = learning.stats.steps
    game.step()
    for _ in range(2):
        learning.save("player")
    whole, *damaged = sorted(Path("player").iterdir())
    for path in damaged:
        save = arrays.decode_arrays(path.read_bytes(), STATE_FORMAT, path)
        path.unlink()
        match damage:
            case "empty":
                path.touch()
            case "folder":
                path.mkdir()
            case "shipped state":
                shutil.copy(BUNDLE / "state.safetensors", path)
            case "no weights":
                del save[next(name for name in save if name.startswith("state/"))]
                path.write_bytes(arrays.encode_arrays(save, STATE_FORMAT))
            case "no buffer":
                del save["rows/next"]
                path.write_bytes(arrays.encode_arrays(save, STATE_FORMAT))
    assert learning.load("player")
    assert learning.stats.steps == steps
    assert learning.save("player")
    assert whole.exists()
    assert all(learning.save("player") for _ in range(5))
    assert len(set(Path("player").iterdir()) - set(damaged)) == 3
    assert all(path.exists() for path in damaged)


@pytest.mark.parametrize(  # Windows guesses the home of any user
    "folder", ["x" * 300, "a\0b", "file", "file/below", None, *["~nobody_/x"] * (os.name != "nt")]
)
def test_a_folder_that_cannot_be_used_gives_false(folder, caplog):
    _, learning = playing(0)
    Path("file").touch()
    assert (learning.save(folder), learning.load(folder)) == (False, False)
    assert "was not saved" in caplog.text
    assert "Free some space" not in caplog.text


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        (errno.ENOSPC, "Free some space"),
        (errno.EACCES, "that you may write to"),
        (errno.EROFS, "that you may write to"),
        *[(errno.ENAMETOOLONG, "shorter name")] * (os.name != "nt"),
        (errno.ENOENT, "being removed"),
        (errno.EIO, "Check the disk"),
    ],
)
def test_a_failed_write_gives_the_fix_for_its_cause(code, fix, monkeypatch):
    def fail(path):
        raise OSError(code, os.strerror(code))

    def fail_in_safetensors(*arguments):
        windows = {errno.ENOSPC: 112, errno.EACCES: 5, errno.EROFS: 19, errno.ENOENT: 2}
        own = windows.get(code, 1117) if os.name == "nt" else code
        raise trees.SafetensorError(f"I/O error: it failed (os error {own})")

    monkeypatch.setattr(trees.safetensors.numpy, "save_file", fail_in_safetensors)
    with pytest.raises(PlaysmithError, match=f"{os.strerror(code)}.*{fix}"):
        write_atomically(Path("file"), fail)
    with pytest.raises(PlaysmithError, match=fix):
        write_tree(Path("file"), {}, STATE_FORMAT)
    assert not files_in(".")


@pytest.mark.parametrize(("chosen", "expected"), [(None, ["1", "off"]), ("0", ["0"])])
def test_telemetry_is_off_before_onnx_runtime_loads_unless_chosen(chosen, expected, monkeypatch):
    Path("onnxruntime.py").write_text(
        "import os\nprint(os.environ.get('ORT_DISABLE_TELEMETRY'))\n"
        "def disable_telemetry_events(): print('off')"
    )
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    if chosen:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", chosen)
    with python("-c", "import playsmith") as process:
        assert process.communicate()[0].split() == expected


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no pipes among its files")
def test_a_pipe_is_not_replaced_by_a_file():
    os.mkfifo("pipe")
    with pytest.raises(PlaysmithError, match="a device or a pipe"):
        write_atomically(Path("pipe"), b"")
    assert Path("pipe").is_fifo()
