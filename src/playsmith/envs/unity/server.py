"""The gRPC server that one Unity game connects to.

A connection's first call is read on a thread, since Unity gives up unless it is greeted soon. All
later ones are read by the thread that waits for them.
"""

import errno
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from playsmith.envs.unity.connection import WAKE_SECONDS, GrpcConnection, TooLargeError
from playsmith.errors import PlaysmithError
from playsmith.wire.messages import CLOSE, Envelope

_GOODBYE: bytes = Envelope(header={"status": CLOSE}).SerializeToString()


class GrpcServer:
    """Listens for one game. With no `address`, only this machine can connect."""

    def __init__(self, address: str | None) -> None:
        self._hosts = [address.strip("[]")] if address else ["127.0.0.1", "::1"]
        self._listeners: list[socket.socket] = []
        self._accepting: list[threading.Thread] = []
        self._game: GrpcConnection | None = None
        self._events: SimpleQueue[tuple[GrpcConnection, bytes] | str] = SimpleQueue()
        self._lock = threading.Lock()  # so that no first call is queued after the goodbye
        self._quitting, self._closed = False, False

    def bind(self, port: int) -> bool:
        """Listen on a port. False if another program has it."""
        listeners: list[socket.socket] = []
        for host in self._hosts:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            both = host == "::" and socket.has_dualstack_ipv6()
            try:
                listener = socket.create_server((host, port), family=family, dualstack_ipv6=both)
            except OSError as error:  # any other means that this machine lacks the address
                if error.errno in (errno.EADDRINUSE, errno.EACCES):
                    for each in listeners:
                        each.close()
                    return False
            else:
                listeners.append(listener)
        if not listeners:
            raise PlaysmithError(
                f"This machine has no address {self._hosts[0]}. Correct --listen-address."
            )
        self._listeners += listeners
        return True

    def start(self) -> None:
        self._accepting = [_run_beside(self._accept, each) for each in self._listeners]

    def notify(self, news: str) -> None:
        """Make `wait` return this, from any thread."""
        self._events.put(news)

    def wait(self, seconds: float) -> bytes | str | None:
        """The next request, or news from `notify`. None once the time is up."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                if self._game and (request := self._game.receive()) is not None:
                    return request
            except OSError:  # its process says why, and an Editor may connect again
                self._replace_game(None)
            with suppress(Empty):
                event = self._events.get(block=not self._game, timeout=WAKE_SECONDS)
                if isinstance(event, str):
                    return event
                self._replace_game(event[0])
                return event[1]
        return None

    def answer(self, reply: bytes) -> None:
        """Reply to the request that `wait` gave last."""
        assert self._game
        self._game.answer(reply)

    def tell_game_to_quit(self) -> None:
        """Tell the game to quit: at once if it is waiting, and otherwise when it next calls."""
        with self._lock:
            self._quitting = True
        games, self._game = [self._game], None
        while not self._events.empty():
            event = self._events.get()
            games.append(None if isinstance(event, str) else event[0])
        for game in filter(None, games):
            if game.waiting:
                game.answer(_GOODBYE)
            _run_beside(self._attend, game)

    def close(self) -> None:
        self.tell_game_to_quit()
        self._closed = True
        for thread in self._accepting:
            thread.join()
        for listener in self._listeners:
            listener.close()

    def _replace_game(self, game: GrpcConnection | None) -> None:
        if self._game:
            self._game.close()
        self._game = game

    def _accept(self, listener: socket.socket) -> None:
        listener.settimeout(WAKE_SECONDS)
        while not self._closed:
            with suppress(OSError):
                _run_beside(self._attend, GrpcConnection(listener.accept()[0]))

    def _attend(self, game: GrpcConnection) -> None:
        """Pass a connection on with its first call, or after the goodbye answer all its calls."""
        with suppress(OSError, TooLargeError):
            while not self._closed:
                if (request := game.receive()) is None:
                    continue
                with self._lock:
                    if not self._quitting:
                        self._events.put((game, request))
                        return
                game.answer(_GOODBYE)
        game.close()


def _run_beside(work: Callable[[Any], None], argument: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=[argument], name="playsmith-unity", daemon=True)
    thread.start()
    return thread
