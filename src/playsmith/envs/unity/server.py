"""The gRPC server that one Unity game connects to. It hands each call to the training thread."""

import errno
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from playsmith.errors import PlaysmithError
from playsmith.wire.messages import CLOSE, Envelope

# gRPC reads these as it loads. Otherwise it logs a line for every game that is launched.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
if sys.platform == "linux":  # its older poller wakes fewer threads for each call
    os.environ.setdefault("GRPC_EXPERIMENTS", "-event_engine_listener,-event_engine_client")
import grpc

SERVICE, METHOD = "communicator_objects.UnityToExternalProto", "Exchange"
_GOODBYE: bytes = Envelope(header={"status": CLOSE}).SerializeToString()
_WAKE_SECONDS = 0.5  # Windows delivers Ctrl-C only between waits


class Call(NamedTuple):
    """A game's request, and the queue to put the reply in."""

    request: bytes
    reply: SimpleQueue[bytes]


class GrpcServer:
    """Listens for one game. With no `address`, only this machine can connect."""

    def __init__(self, address: str | None) -> None:
        self._hosts = [address.strip("[]")] if address else ["127.0.0.1", "::1"]
        self._events: SimpleQueue[Call | str] = SimpleQueue()
        self._lock = threading.Lock()
        self._waiting: set[SimpleQueue[bytes]] = set()
        self._closed = False
        handler = grpc.unary_unary_rpc_method_handler(self._exchange)
        self._threads = ThreadPoolExecutor(4, "playsmith-unity")
        self._server = grpc.server(
            self._threads,
            [grpc.method_handlers_generic_handler(SERVICE, {METHOD: handler})],
            options=[
                ("grpc.so_reuseport", 0),  # or two trainers would silently share a port
                ("grpc.max_receive_message_length", -1),  # checked where it can be explained
            ],
        )

    def bind(self, port: int) -> bool:
        """Listen on a port. False if another program has it."""
        hosts = []
        for host in self._hosts:
            try:
                with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
                    if os.name != "nt":  # where this option would let it take a port that is in use
                        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    probe.bind((host, port))
                hosts.append(f"[{host}]" if ":" in host else host)
            except OSError as error:  # any other means that this machine lacks the address
                if error.errno in (errno.EADDRINUSE, errno.EACCES):
                    return False
        if not hosts:
            raise PlaysmithError(
                f"This machine has no address {self._hosts[0]}. Correct --listen-address."
            )
        try:
            for host in hosts:
                self._server.add_insecure_port(f"{host}:{port}")
        except RuntimeError:
            return False
        return True

    def start(self) -> None:
        self._server.start()

    def notify(self, news: str) -> None:
        """Make `wait` return this, from any thread."""
        self._events.put(news)

    def wait(self, seconds: float) -> Call | str | None:
        """The next call, or news from `notify`. None once the time is up."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with suppress(Empty):
                return self._events.get(timeout=min(left, _WAKE_SECONDS))
        return None

    def tell_game_to_quit(self) -> None:
        """Tell the game to quit: at once if it is waiting, and otherwise when it next calls."""
        with self._lock:
            self._closed = True
            for reply in self._waiting:
                reply.put(_GOODBYE)

    def close(self) -> None:
        self.tell_game_to_quit()
        self._server.stop(grace=1).wait()
        self._threads.shutdown()

    def _exchange(self, request: bytes, context: Any) -> bytes:
        reply: SimpleQueue[bytes] = SimpleQueue()
        with self._lock:
            if self._closed:
                return _GOODBYE
            self._waiting.add(reply)
        self._events.put(Call(request, reply))
        # Python joins this thread at exit, even if nobody closed the game.
        while threading.main_thread().is_alive():
            try:
                answer = reply.get(timeout=1)
            except Empty:
                continue
            with self._lock:
                self._waiting.remove(reply)
            return answer
        return _GOODBYE
