"""Finds a Unity or Godot build's program, and runs it so that it cannot outlive the trainer."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from playsmith.envs import watchdog
from playsmith.errors import PlaysmithError
from playsmith.storage import user_path

QUIT = "quit"
"""How a game has ended if nothing went wrong, as when a person closes its window."""


def find_build(name: str, platform: str = sys.platform) -> Path | None:
    """The program of a build, named by its folder, or with any platform's suffix or none."""
    given = user_path(name).absolute()
    stem = Path(re.sub(r"\.(app|exe|x86_64|x86)$", "", str(given)))
    if platform == "darwin":
        inside = Path(f"{stem}.app", "Contents", "MacOS")
        candidates = [inside / stem.name, *sorted(inside.glob("[!.]*")), given]
    elif platform == "win32":
        candidates = [Path(f"{stem}.exe"), *sorted(stem.glob("*.exe")), given]
    else:
        candidates = [Path(f"{stem}.x86_64"), Path(f"{stem}.x86"), stem, given]
        candidates += sorted(stem.glob("*.x86_64"))
    programs = (each for each in candidates if not each.name.startswith("UnityCrashHandler"))
    program = next((each for each in programs if each.is_file()), None)
    if program and not os.access(program, os.X_OK):
        raise PlaysmithError(f"{program} may not be run. Allow that with: chmod +x '{program}'")
    return program


class GameProcess:
    """A running build. `on_exit` is told how it ended, in another thread.

    `shown` lets its output through. Otherwise it goes to `log`, or nowhere.
    """

    def __init__(
        self,
        command: Sequence[str],
        on_exit: Callable[[str], None],
        shown: bool,
        log: IO[bytes] | None = None,
    ) -> None:
        output = sys.__stderr__ if shown else log or subprocess.DEVNULL
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            # Ctrl-C must reach only the trainer, which closes the game once it has saved.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._watcher = threading.Thread(target=self._watch, args=[on_exit], daemon=True)
        self._watcher.start()

    def stop(self, seconds: float) -> None:
        """Kill it, unless it ends by itself within `seconds`."""
        with self._watchdog:  # which closes its standard input, and waits for it
            self._watcher.join(seconds)

    def _watch(self, on_exit: Callable[[str], None]) -> None:
        status = self._watchdog.wait()
        if status == watchdog.CANNOT_START:
            on_exit("could not be started, so it may be a build for another system")
        else:
            on_exit(f"ended with exit status {status}" if status else QUIT)
