"""One Godot process as an Environment: an exported game, or one that the editor plays."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from playsmith.envs.base import GameClosedError, Pending
from playsmith.envs.builds import GameProcess
from playsmith.envs.engine import SECONDS_TO_QUIT, EngineGame
from playsmith.envs.godot.connection import BadMessageError, Connection, SilentError
from playsmith.envs.godot.protocol import HANDSHAKE, GodotProtocol
from playsmith.envs.launch import Launch
from playsmith.envs.opening_warnings import warn_once
from playsmith.envs.remote import LostError
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Values
from playsmith.steps import Actions, Steps

_log = logging.getLogger(__name__)
EDITOR_PORT = 11008


class GodotGame(EngineGame):
    """Starts an exported game and talks to its Sync node, or with none waits for the editor."""

    def __init__(self, build: Path | None, worker: int, launch: Launch) -> None:
        super().__init__(build, worker, launch, "The game in the Godot editor")
        self._timeout = launch.env.timeout_wait
        self._asked_at = time.perf_counter()
        self._connection: Connection | None = None
        self._process: GameProcess | None = None
        self._protocol: GodotProtocol | None = None

    def start_reset(self, seed: int, parameters: Values) -> Pending:
        """Begin a reset. Only the first `seed` reaches the game, which takes it as a flag."""
        self.set_parameters(parameters)
        if self._connection is None:
            self._seed = seed
            self._start()
            return self._connect
        self._playing.clear()
        return self._ask({"type": "reset"}, "reset")

    def start_step(self, actions: Mapping[str, Actions]) -> Pending:
        assert self._protocol
        return self._ask(self._protocol.action_message(actions), "step")

    def set_parameters(self, parameters: Values) -> None:
        if parameters:
            warn_once(
                "Godot RL Agents has no way to send environment_parameters, so they have no effect "
                "on this game. Pass your own flags with --env-args."
            )

    def close(self) -> None:
        self._stop(SECONDS_TO_QUIT if self._protocol else 0)

    def _start(self) -> None:
        self._connection = connection = Connection(has_process=self._build is not None)
        if self._build is None:
            port = self._launch.env.editor_port or EDITOR_PORT
            if not connection.bind(port):
                raise PlaysmithError(
                    f"Port {port} is in use, probably by another trainer. Stop that one, or add "
                    "--port=N to the project's Main Run Args and give N as --base-port."
                )
            _log.info(f"Listening on port {port}. Press Play in the Godot editor.")
            return
        command, path = self._command(self._bind_free_port(connection.bind)), self._new_log_file()
        with path.open("wb") if path else nullcontext() as log:
            self._process = GameProcess(command, connection.notify, self._launch.debug, log)

    @property
    def _no_graphics(self) -> bool:
        screens = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        return super()._no_graphics or (sys.platform == "linux" and not screens)

    def _command(self, port: int) -> list[str]:
        env, engine = self._launch.env, self._launch.engine
        command = [str(self._build), f"--port={port}", f"--env_seed={self._process_seed}"]
        command.append(f"--speedup={engine.time_scale:g}")
        if env.action_repeat:
            command.append(f"--action_repeat={env.action_repeat}")
        if self._no_graphics:
            command += ["--headless", "--disable-render-loop"]
        return [*command, *(env.env_args or ())]

    def _stop(self, seconds: float) -> None:
        connection, process = self._connection, self._process
        self._connection = self._process = None
        if connection:
            with closing(connection):
                with suppress(LostError):
                    connection.send({"type": "close"}, 1)
                if process:
                    process.stop(seconds)

    def _connect(self) -> dict[str, Steps]:
        try:
            return self._first_steps()
        except LostError as lost:
            fix = (
                "Press Play after the trainer has started, in a scene whose Sync node is in "
                "Training mode. --timeout-wait gives you longer."
                if self._build is None
                else "Check that its scene has a Sync node in Training mode and an AIController, "
                "or raise --timeout-wait if it loads slowly."
            )
            raise PlaysmithError(
                f"{self._name} {lost} before its first step. {fix}{self._see_log()}"
            ) from None

    def _first_steps(self) -> dict[str, Steps]:
        assert self._connection
        self._connection.accept(self._timeout)
        for message in HANDSHAKE, {"type": "env_info"}:
            self._connection.send(message, self._timeout)
        with self._explaining():
            self._protocol = GodotProtocol(self._next_message(), self._launch.env)
        for name, spec in self._protocol.specs.items():
            spec.require_fit(name, self._specs.setdefault(name, spec), "The policy")
            if self._build and self._no_graphics and any(x.rank == 3 for x in spec.observations):
                warn_once(
                    f"Behavior {name!r} has images, and a headless Godot draws none for its "
                    "cameras. Leave out --no-graphics, and with no screen use xvfb-run."
                )
        for name in self._protocol.categories if self._launch.logs else ():
            warn_once(
                f"The observation {name!r} is discrete, and the plugin's ONNX runner takes only "
                "arrays. To play the exported model, make get_obs() give it as a one-hot array."
            )
        self._connection.send({"type": "reset"}, self._timeout)
        return self._read("reset")

    def _ask(self, message: dict[str, Any], reply: str) -> Pending:
        assert self._connection
        self._asked_at = time.perf_counter()
        try:
            self._connection.send(message, self._timeout)
        except LostError as lost:
            return partial(self._recover, lost)
        return partial(self._receive, reply)

    def _receive(self, kind: str) -> dict[str, Steps]:
        try:
            return self._read(kind)
        except LostError as lost:
            return self._recover(lost)

    def _recover(self, lost: LostError) -> dict[str, Steps]:
        if self._build is None:
            raise GameClosedError(f"{self._name} {lost}.") from None
        return self._restart(str(lost))

    def _read(self, kind: str) -> dict[str, Steps]:
        assert self._protocol
        with self._explaining():
            steps, lost = self._protocol.read(self._next_message(), kind)
        self._lost |= lost
        return self._track_episodes(steps)

    def _next_message(self) -> Any:
        assert self._connection
        while True:
            try:
                message = self._connection.receive(self._timeout)
                break
            except SilentError as silent:
                if self._build:
                    raise
                _log.warning(f"{self._name} {silent}. Go on in its debugger, or stop it.")
        asked_at, self._asked_at = self._asked_at, time.perf_counter()
        self.game_seconds = (self.game_seconds or 0.0) + self._asked_at - asked_at
        return message

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except BadMessageError as error:
            problem, fix = error.args
            raise PlaysmithError(
                f"{self._name} sent a message that cannot be read: {problem}. {fix}"
                + self._see_log()
            ) from None
