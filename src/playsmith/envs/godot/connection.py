"""The socket that one Godot game connects to. A message is a 4-byte length, and then JSON."""

import socket
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import pydantic_core

from playsmith.envs.remote import LostError

MOST_MESSAGE_BYTES = 128 * 2**20
_WAKE_SECONDS = 0.1  # to notice a process's end, and on Windows Ctrl-C
_EXIT_SECONDS = 3.0  # for a process to end after it has closed its socket
_Result = TypeVar("_Result")


class BadMessageError(Exception):
    """A message cannot be used. The arguments are what is wrong with it, and the fix."""


class SilentError(LostError):
    """The game is still connected, and has not answered in time."""


class Connection:
    """Listens for one game, on this machine only."""

    def __init__(self, has_process: bool) -> None:
        self._has_process = has_process
        self._ended, self._ending = threading.Event(), "closed its connection"
        self._listener: socket.socket | None = None
        self._game: socket.socket | None = None
        self._received = bytearray()

    def bind(self, port: int) -> bool:
        """Listen on a port. False if another program has it."""
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError:
            return False
        self._listener.settimeout(_WAKE_SECONDS)
        return True

    def notify(self, ending: str) -> None:
        """Say how the game's process ended, from any thread."""
        self._ending = ending
        self._ended.set()

    def accept(self, seconds: float) -> None:
        assert self._listener
        try:
            self._game, _ = self._wait(self._listener.accept, time.monotonic(), seconds)
        except SilentError:
            raise LostError(f"did not connect for {seconds:g} seconds") from None
        self._game.settimeout(_WAKE_SECONDS)
        self._game.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, message: dict[str, Any], seconds: float) -> None:
        if not (game := self._game):
            raise LostError("has not connected")
        text, started = pydantic_core.to_json(message), time.monotonic()
        left = memoryview(len(text).to_bytes(4, "little") + text)
        while left:
            left = left[self._wait(game.send, started, seconds, left) :]

    def receive(self, seconds: float) -> Any:
        """The next message. After a SilentError, another call goes on waiting for the same one."""
        started = time.monotonic()
        self._fill(4, started, seconds)
        size = int.from_bytes(self._received[:4], "little")
        if size > MOST_MESSAGE_BYTES:
            raise BadMessageError(
                f"it announces {size:,} bytes, and the limit is {MOST_MESSAGE_BYTES >> 20} MiB",
                "Send smaller images, or spread the agents over more --num-envs.",
            )
        self._fill(4 + size, started, seconds)
        text, self._received = self._received[4 : 4 + size], self._received[4 + size :]
        try:
            return pydantic_core.from_json(text)
        except ValueError as error:
            raise BadMessageError(
                f"it is not JSON ({error})",
                "Godot writes that for NAN and INF, so look for a division by zero in get_obs(), "
                "get_reward() and get_info().",
            ) from None

    def close(self) -> None:
        for each in filter(None, [self._game, self._listener]):
            each.close()

    def _fill(self, size: int, started: float, seconds: float) -> None:
        assert self._game
        while len(self._received) < size:
            if not (data := self._wait(self._game.recv, started, seconds, 2**16)):
                raise self._gone()
            self._received += data

    def _wait(
        self, call: Callable[..., _Result], started: float, seconds: float, *arguments: Any
    ) -> _Result:
        while time.monotonic() - started < seconds:
            try:
                return call(*arguments)
            except TimeoutError:
                if self._ended.is_set():
                    raise LostError(self._ending) from None
            except ConnectionError:
                raise self._gone() from None
        raise SilentError(f"did not answer for {seconds:g} seconds")

    def _gone(self) -> LostError:
        self._ended.wait(_EXIT_SECONDS if self._has_process else 0)
        return LostError(self._ending)
