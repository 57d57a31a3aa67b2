"""Lets Ctrl-C, Ctrl-Break, SIGTERM and SIGHUP end a run at a moment when it can be saved."""

import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self, TypeVar

Result = TypeVar("Result")
_SECONDS_FOR_A_STEP = 3.0
_HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none


class Interrupts:
    """Catches signals. The first sets `requested`; a second, or a wait, ends a stuck game."""

    def __init__(self) -> None:
        self.requested = False
        self.may_break = True
        self.in_game = False
        self._over = threading.Event()
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if sys.platform == "win32":
                numbers.append(signal.SIGBREAK)
            if _HANG_UP and signal.getsignal(_HANG_UP) != signal.SIG_IGN:  # as under nohup
                numbers.append(_HANG_UP)
            for number in numbers:
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)  # None if it was set outside Python

    def wait_for_game(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Call `work`, which is broken off if it hangs after a signal."""
        self.in_game = True
        try:
            return work(*arguments)
        finally:
            self.in_game = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self.requested:
            self.requested = True
            threading.Thread(target=self._wake, args=[threading.get_ident()], daemon=True).start()
        elif self.may_break and number != _HANG_UP:  # a terminal and its shell each send one
            raise KeyboardInterrupt

    def _wake(self, main_thread: int) -> None:
        """Signal the main thread, since nothing else wakes it from a sleep, a read or a lock."""
        while not self._over.wait(_SECONDS_FOR_A_STEP):
            if not self.in_game:
                continue
            if sys.platform == "win32":
                signal.raise_signal(signal.SIGINT)
            else:
                signal.pthread_kill(main_thread, signal.SIGINT)
