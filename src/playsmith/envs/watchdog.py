"""Runs a game, and kills it once standard input closes. Usage: watchdog.py PROGRAM [ARGUMENT...]

The trainer holds the other end of that pipe, and the system closes it however the trainer dies.
This file runs on its own, with the standard library only.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

CANNOT_START = 126


def _kill(game: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        game.kill()  # the job ends whatever it has started
    else:
        with contextlib.suppress(OSError):
            os.killpg(game.pid, signal.SIGKILL)  # with whatever it has started


def _join_job() -> None:
    """On Windows, have every process below this one killed when this one ends, however it does."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))  # a handle has 32 bits
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits
        limits[4] = 0x2000  # LimitFlags: JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))  # this process


def _main(command: list[str]) -> int:
    _join_job()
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
    _kill(game)
    # A crash on Windows has a status such as 0xC0000005, and `os._exit` takes a signed number.
    return 128 - status if status < 0 else ctypes.c_int32(status).value


if __name__ == "__main__":
    os._exit(_main(sys.argv[1:]))
