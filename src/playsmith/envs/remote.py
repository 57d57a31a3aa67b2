"""An object in another process, on this machine or on a Ray cluster.

A local process answers calls from its standard input until that closes, which happens however the
trainer dies. The pipes are our own because no library serves. A step's round trip (seven small
arrays) takes them 0.2 ms of CPU time, execnet 2.1 0.4 ms and loky 3.7 0.9 ms, and loky's worker
outlives a trainer that is killed. multiprocessing fails in a script with no `__main__` guard,
unless it forks, which JAX does not survive and Windows lacks.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Protocol

import cloudpickle

from playsmith.errors import PlaysmithError

_CLOSED = object()
_SECONDS_TO_CLOSE = 10.0
_WAKE_SECONDS = 0.5  # Windows delivers Ctrl-C only between waits
_RAY_NEEDS_LINUX = (
    "" if sys.platform == "linux" else " Ray clusters need Linux: on this machine, use --workers."
)


class LostError(Exception):
    """A process has gone or hangs. The message says which."""


class Remote(Protocol):
    """The handle of an object in another process."""

    def call(self, method: str, *arguments: Any) -> Callable[[], Any]:
        """Start a call, and return a function that waits for its result."""

    def close(self) -> None: ...


def start(make: Callable[[], Any], ray_address: str | None) -> Remote:
    """Start a process, where `make` runs at the first call. Its result must have a `close`."""
    try:
        recipe = cloudpickle.dumps(make)
    except Exception as error:  # whatever the user's objects raise
        raise PlaysmithError(
            f"The game's factory cannot be sent to a worker ({error}). Give a class, or a function "
            "that holds no open files or windows."
        ) from None
    path = [*sys.path, str(Path.cwd())]
    return _Process(recipe, path) if ray_address is None else _Actor(recipe, path, ray_address)


class _Host:
    """Holds the object. Only bytes that Playsmith's own processes wrote are unpickled."""

    def __init__(self, recipe: bytes, path: list[str]) -> None:
        self._recipe, self._path = recipe, path
        self._target: Any = None

    def run(self, method: str, arguments: tuple[Any, ...]) -> Any:
        """Call a method of the object. An error is returned, for the caller to raise."""
        try:
            if self._target is None and method != "close":
                sys.path += [entry for entry in self._path if entry not in sys.path]
                self._target = pickle.loads(self._recipe)()
            return self._target and getattr(self._target, method)(*arguments)
        except PlaysmithError as error:
            return PlaysmithError(str(error))
        except Exception:
            return RuntimeError(f"In a worker:\n{traceback.format_exc()}")

    def run_pickled(self, call: bytes) -> bytes:
        """`run` for Ray, which passes bytes on sooner, and would make arrays read-only."""
        return pickle.dumps(self.run(*pickle.loads(call)), pickle.HIGHEST_PROTOCOL)


def _unwrap(answer: Any) -> Any:
    if isinstance(answer, Exception):
        raise answer
    return answer


class _Process:
    """A `Remote` on this machine."""

    def __init__(self, recipe: bytes, path: list[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # deaf to Ctrl-C
        )
        assert self._process.stdin
        assert self._process.stdout
        self._calls, self._answers = self._process.stdin, self._process.stdout
        self._receive: Callable[[], Any] = partial(_receive, self._answers)
        if sys.platform == "win32":  # where nothing breaks off a read
            self._receive = _receive_in_thread(self._answers)
        _send(self._calls, _Host(recipe, path))

    def call(self, method: str, *arguments: Any) -> Callable[[], Any]:
        _send(self._calls, (method, arguments))
        return self._wait

    def close(self) -> None:
        for pipe in self._calls, self._answers:
            with suppress(OSError):
                pipe.close()
        self._process.wait()

    def _wait(self) -> Any:
        if (answer := self._receive()) is _CLOSED:
            raise LostError(f"ended with exit status {self._process.wait()}")
        return _unwrap(answer)


def _send(pipe: IO[bytes], message: Any) -> None:
    with suppress(OSError):  # the other process has gone, which the next read finds out
        pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    """The next message, or `_CLOSED` if the other process has gone."""
    try:
        return pickle.load(pipe)
    except (EOFError, OSError, pickle.UnpicklingError):
        return _CLOSED


def _receive_in_thread(pipe: IO[bytes]) -> Callable[[], Any]:
    """`_receive`, as a function that a signal can break off."""
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        with suppress(ValueError):  # this end was closed
            while (message := _receive(pipe)) is not _CLOSED:
                inbox.put(message)

    def take() -> Any:
        while listener.is_alive() or not inbox.empty():
            with suppress(Empty):
                return inbox.get(timeout=_WAKE_SECONDS)
        return _CLOSED

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    return take


def _serve() -> None:
    for number in signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)  # they are for the trainer, which saves first
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the game prints must stay out of the answers
    # Nor may the game touch the calls. On Windows, a library that looks at standard input as it
    # loads, as SciPy's do, would wait for ever behind the read below.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        while (message := _receive(calls)) is not _CLOSED:
            inbox.put(message)
        inbox.put(None)
        threading.Event().wait(_SECONDS_TO_CLOSE)
        os._exit(1)  # the game is stuck in a step

    threading.Thread(target=listen, daemon=True).start()
    if host := inbox.get():
        while message := inbox.get():
            _send(answers, host.run(*message))
        host.run("close", ())
    sys.stdout.flush()
    os._exit(0)


class _Actor:
    """A `Remote` on a Ray cluster."""

    _joining = threading.Lock()

    def __init__(self, recipe: bytes, path: list[str], address: str) -> None:
        with self._joining:
            self._ray = _join(address)
        # The user has chosen how many workers there are, so they never wait for a free core.
        # A record of every step, for Ray's dashboard, would slow them.
        options = {"num_cpus": 0.01, "scheduling_strategy": "SPREAD", "enable_task_events": False}
        self._actor = self._ray.remote(**options)(_Host).remote(recipe, path)

    def call(self, method: str, *arguments: Any) -> Callable[[], Any]:
        reference = self._actor.run_pickled.remote(pickle.dumps((method, arguments)))

        def wait() -> Any:
            try:
                return _unwrap(pickle.loads(self._ray.get(reference)))
            except self._ray.exceptions.RayError as error:
                raise LostError(f"was lost ({type(error).__name__})") from None

        return wait

    def close(self) -> None:
        with suppress(self._ray.exceptions.RayError):
            closing = self._actor.run_pickled.remote(pickle.dumps(("close", ())))
            self._ray.get(closing, timeout=_SECONDS_TO_CLOSE)
        self._ray.kill(self._actor)


def _join(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        fix = _RAY_NEEDS_LINUX or " Run `pip install ray`."
        raise PlaysmithError(f"--ray needs Ray.{fix}") from None
    if address == "local":
        raise PlaysmithError("--ray joins a cluster. For this machine alone, --workers is enough.")
    if not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise PlaysmithError(
                f"Cannot join the Ray cluster at {address} ({error}). Start it with `ray start "
                f"--head`, and give the address that it prints.{_RAY_NEEDS_LINUX}"
            ) from None
    return ray
