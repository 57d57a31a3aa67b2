"""Runs a game, and kills it once standard input closes. Usage: watchdog.py PROGRAM [ARGUMENT...]

The trainer holds the other end of that pipe, and the system closes it however the trainer dies.
This file runs on its own, with the standard library only.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

CANNOT_START = 126


def _kill(game: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(game.pid)], capture_output=True)
    else:
        with contextlib.suppress(OSError):
            os.killpg(game.pid, signal.SIGKILL)  # with whatever it has started


def _main(command: list[str]) -> int:
    try:
        game = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError:
        return CANNOT_START

    def watch() -> None:
        os.read(0, 1)
        _kill(game)

    signal.signal(signal.SIGTERM, lambda *_: _kill(game))
    threading.Thread(target=watch, daemon=True).start()
    status = game.wait()
    if sys.platform != "win32":
        _kill(game)
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    os._exit(_main(sys.argv[1:]))
