"""What the games of Unity and Godot share: a process with a log, restarted when it fails."""

import logging
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from playsmith.envs.base import GameClosedError, ProcessEnvironment
from playsmith.envs.builds import QUIT
from playsmith.envs.launch import Launch
from playsmith.envs.remote import LostError
from playsmith.errors import PlaysmithError
from playsmith.steps import Steps
from playsmith.storage import rename

_log = logging.getLogger(__name__)
SECONDS_TO_QUIT = 5.0
_PORTS_TRIED = 1000


class EngineGame(ProcessEnvironment):
    """Starts a `build` and talks to it, or with none waits for the engine's editor."""

    has_window = True

    def __init__(self, build: Path | None, worker: int, launch: Launch, editor: str) -> None:
        super().__init__()
        self._build = build
        self._worker = worker
        self._launch = launch
        self._name = editor if build is None else f"The game {build.name}"
        self._restarts: list[float] = []

    @abstractmethod
    def _start(self) -> None:
        """Listen, and start the build if there is one."""

    @abstractmethod
    def _first_steps(self) -> dict[str, Steps]:
        """Wait for a game that has just been started, and reset it."""

    @abstractmethod
    def _stop(self, seconds: float) -> None:
        """Stop listening, and kill the build unless it quits within `seconds`."""

    @property
    def _process_seed(self) -> int:
        """A restarted game must not play the episodes that it crashed in."""
        return self._seed + 100_003 * len(self._restarts)

    @property
    def _no_graphics(self) -> bool:
        engine = self._launch.engine
        return engine.no_graphics or (engine.no_graphics_monitor and self._worker > 0)

    def _bind_free_port(self, bind: Callable[[int], bool]) -> int:
        first = self._launch.env.base_port + self._worker
        port = next(filter(bind, range(first, min(first + _PORTS_TRIED, 2**16))), None)
        if port is None:
            raise PlaysmithError(f"No port from {first} on is free. Choose another --base-port.")
        return port

    def _log_file(self) -> Path | None:
        logs = self._launch.logs
        return logs and logs.absolute() / f"Player-{self._worker}.log"

    def _new_log_file(self) -> Path | None:
        """Where a process that is about to start may write its log."""
        if log := self._log_file():
            try:
                log.parent.mkdir(parents=True, exist_ok=True)
                if self._restarts and log.exists():  # it tells why the last process failed
                    with suppress(PermissionError):  # a held log is not worth ending a run for
                        rename(log, log.with_name(f"{log.stem}-prev.log"))
            except OSError as error:
                raise PlaysmithError(
                    f"Cannot write {log}: {error.strerror}. Choose another --results-dir."
                ) from None
        return log

    def _see_log(self) -> str:
        log = self._log_file()
        return f" Its log is {log}." if log and log.exists() else ""

    def _restart(self, problem: str) -> dict[str, Steps]:
        self._lose_episodes()
        while True:
            self._stop(0)
            self._require_restart_allowed(problem)
            _log.warning(f"{self._name} {problem}, and is being restarted.")
            self._restarts.append(time.monotonic())
            self._start()
            try:
                return self._first_steps()
            except LostError as lost:
                problem = str(lost)

    def _require_restart_allowed(self, problem: str) -> None:
        settings, now = self._launch.env, time.monotonic()
        if not (self._launch.logs or settings.max_lifetime_restarts):  # only `train` has the flag
            if problem == QUIT:
                raise GameClosedError(f"{self._name} has quit.")  # which is how watching it ends
            raise PlaysmithError(f"{self._name} {problem}. Add --debug to see its own output.")
        recent = [at for at in self._restarts if now - at < settings.restarts_rate_limit_period_s]
        for key, used in (
            ("max_lifetime_restarts", self._restarts),
            ("restarts_rate_limit_n", recent),
        ):
            if 0 <= (most := getattr(settings, key)) <= len(used):
                flag = key.replace("_", "-")
                raise PlaysmithError(
                    f"{self._name} {problem}, and --{flag} ({most}) allows no more restarts. "
                    f"Mend the game, or raise that limit.{self._see_log()}"
                )
