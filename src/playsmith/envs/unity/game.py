"""One Unity process as an Environment: the Editor, or a build that is restarted when it fails."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from playsmith.envs.base import GameClosedError, Pending
from playsmith.envs.builds import QUIT, GameProcess
from playsmith.envs.engine import SECONDS_TO_QUIT, EngineGame
from playsmith.envs.launch import Launch
from playsmith.envs.remote import LostError
from playsmith.envs.unity.channels import Channels
from playsmith.envs.unity.connection import MOST_MESSAGE_BYTES, TooLargeError
from playsmith.envs.unity.protocol import UnityProtocol
from playsmith.envs.unity.server import GrpcServer
from playsmith.errors import PlaysmithError
from playsmith.settings.game import EnvSettings
from playsmith.settings.parameters import Values
from playsmith.stats import Summary
from playsmith.steps import Actions, Steps
from playsmith.wire.messages import GO_ON, Envelope, MalformedError, parse

_log = logging.getLogger(__name__)
EDITOR_PORT = 5004


class UnityGame(EngineGame):
    """Starts a `build` and talks to it, or with none waits for the Editor."""

    def __init__(self, build: Path | None, worker: int, launch: Launch) -> None:
        super().__init__(build, worker, launch, "The Unity Editor")
        self._channels = Channels(launch.side_channels)
        self._answered_at = time.perf_counter()
        self._server: GrpcServer | None = None
        self._process: GameProcess | None = None
        self._protocol: UnityProtocol | None = None

    def start_reset(self, seed: int, parameters: Values) -> Pending:
        """Begin a reset. Only the first `seed` reaches the game: Unity takes one as it connects."""
        if self._server is None:
            self._seed, self._parameters = seed, dict(parameters)
            self._start()
            return self._connect
        self.set_parameters(parameters)
        self._answer(None)
        return self._receive

    def start_step(self, actions: Mapping[str, Actions]) -> Pending:
        self._answer(dict(actions))
        return self._receive

    def set_parameters(self, parameters: Values) -> None:
        # Sending a sampler again would restart its sequence.
        changed = {n: value for n, value in parameters.items() if self._parameters.get(n) != value}
        self._parameters |= changed
        self._channels.set_parameters(changed, self._seed)

    def take_stats(self) -> dict[str, Summary]:
        return self._channels.stats.take()

    def close(self) -> None:
        self._channels.close()
        self._stop(SECONDS_TO_QUIT if self._protocol else 0)

    def _start(self) -> None:
        self._server = server = GrpcServer(self._launch.env.listen_address)
        if self._build is None:
            self._listen_for_editor(server)
            return
        port = self._bind_free_port(server.bind)
        server.start()
        self._process = GameProcess(self._command(port), server.notify, self._launch.debug)

    def _listen_for_editor(self, server: GrpcServer) -> None:
        """Listen on the usual port, and on a chosen one too. The default `base_port` is not one."""
        env = self._launch.env
        changed = env.base_port != EnvSettings.base_port
        chosen = env.editor_port or (env.base_port if changed else EDITOR_PORT)
        ports = list(filter(server.bind, sorted({EDITOR_PORT, chosen})))
        if chosen not in ports:
            raise PlaysmithError(
                f"Port {chosen} is in use, probably by another trainer. Stop that one, or set "
                "another Editor port in Unity's Project Settings under ML-Agents, and give the "
                "same as --base-port."
            )
        server.start()
        listed = " and ".join(map(str, ports))
        _log.info(f"Listening on port {listed}. Press Play in the Unity Editor.")

    def _command(self, port: int) -> list[str]:
        command = [str(self._build)]
        if self._no_graphics:
            command += ["-nographics", "-batchmode"]
        command += ["--mlagents-port", str(port)]
        if log := self._new_log_file():
            command += ["-logFile", str(log)]
        return [*command, *(self._launch.env.env_args or ())]

    def _log_file(self) -> Path | None:
        own = any(each.lower() == "-logfile" for each in self._launch.env.env_args or ())
        return None if own else super()._log_file()

    def _stop(self, seconds: float) -> None:
        server, process = self._server, self._process
        self._server = self._process = None
        if server:
            with closing(server):
                server.tell_game_to_quit()
                if process:
                    process.stop(seconds)

    def _connect(self) -> dict[str, Steps]:
        try:
            return self._handshake(self._next_message(self._launch.env.timeout_wait))
        except LostError as lost:
            problem = f"{self._name} {lost} before its first step."
            if self._build is None:
                raise PlaysmithError(
                    f"{problem} Press Play after the trainer has started, in a scene with an agent "
                    "whose Behavior Type is Default. --timeout-wait gives you longer. To train "
                    "something else, name it with --env."
                ) from None
            raise PlaysmithError(
                f"{problem} Check that it has an agent whose Behavior Type is Default, add "
                "--no-graphics if there is no screen, or raise --timeout-wait if it loads slowly."
                + self._see_log()
            ) from None

    def _first_steps(self) -> dict[str, Steps]:
        return self._handshake(self._next_message())

    def _handshake(self, message: Any) -> dict[str, Steps]:
        assert self._server
        self._protocol = UnityProtocol(message.hello, self._launch.env)
        self.image_order = self._protocol.image_order
        seed = self._process_seed
        self._server.answer(self._protocol.handshake(seed))
        self._next_message()
        self._channels.configure_engine(self._launch.engine)
        self._channels.set_parameters(self._parameters, seed)
        self._answer(None)
        return self._read(self._next_message())

    def _answer(self, actions: dict[str, Actions] | None) -> None:
        """Reply to the game's latest report. With no `actions`, reset it."""
        assert self._protocol
        assert self._server
        if actions is None:
            self._playing.clear()
        self._server.answer(self._protocol.answer(actions, self._channels.take_outgoing()))
        self._answered_at = time.perf_counter()

    def _receive(self) -> dict[str, Steps]:
        try:
            message = self._next_message()
        except LostError as lost:
            return self._restart(str(lost))
        if message.HasField("report") or not message.hello.protocol_version:
            return self._read(message)
        self._lose_episodes()  # an Editor that had crashed has been started again
        return self._handshake(message)

    def _next_message(self, seconds: float | None = None) -> Any:
        assert self._server
        if seconds is None:  # a person may pause the Editor, or sit at a breakpoint
            seconds = math.inf if self._build is None else self._launch.env.timeout_wait
        try:
            event = self._server.wait(seconds)
        except TooLargeError as error:
            raise PlaysmithError(
                f"{self._name} sent {error.args[0] >> 20} MiB in one step, and the limit is "
                f"{MOST_MESSAGE_BYTES >> 20}. Spread the agents over more --num-envs, or compress "
                "their images as PNG."
            ) from None
        self.game_seconds = (self.game_seconds or 0.0) + time.perf_counter() - self._answered_at
        if not isinstance(event, bytes):
            raise LostError(event or f"did not answer for {seconds:g} seconds")
        try:
            envelope = parse(Envelope, event)
        except MalformedError as error:
            raise self._malformed(error) from None
        if envelope.header.status == GO_ON:
            return envelope.from_game
        self._server.tell_game_to_quit()
        if self._build is None:
            raise GameClosedError("The Unity Editor has left Play mode.")
        raise LostError(QUIT)

    def _read(self, message: Any) -> dict[str, Steps]:
        assert self._protocol
        try:
            if data := message.report.side_channels:
                self._channels.deliver(data)
            steps = self._protocol.read(message)
        except MalformedError as error:
            raise self._malformed(error) from None
        if message.HasField("hello") or steps.keys() - self._specs.keys():
            for name, spec in self._protocol.specs.items():
                spec.require_fit(name, self._specs.setdefault(name, spec), "The policy")
        return self._track_episodes(steps)

    def _malformed(self, error: MalformedError) -> PlaysmithError:
        return PlaysmithError(
            f"{self._name} sent a message that cannot be read: {error}. Check that every agent of "
            "a behavior has the same sensors, and that a custom sensor writes what it declares."
        )
