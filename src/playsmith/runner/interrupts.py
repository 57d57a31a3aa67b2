"""Lets Ctrl-C, SIGTERM and SIGHUP end a run at a moment when it can be saved."""

import signal
import sys
import threading
from types import FrameType
from typing import Any, Self

_SECONDS_FOR_A_STEP = 3.0
_HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none


class Interrupts:
    """The first signal sets `requested`. A second, or a wait, breaks out of a stuck game."""

    def __init__(self) -> None:
        self.requested = False
        self.may_break = True
        self.in_game = False
        self._over = threading.Event()
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if _HANG_UP and signal.getsignal(_HANG_UP) != signal.SIG_IGN:  # as under nohup
                numbers.append(_HANG_UP)
            for number in numbers:
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)  # None if it was set outside Python

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self.requested:
            self.requested = True
            threading.Thread(target=self._insist, args=[threading.get_ident()], daemon=True).start()
        elif self.may_break and number != _HANG_UP:  # a terminal and its shell each send one
            raise KeyboardInterrupt

    def _insist(self, main_thread: int) -> None:
        """Only a real signal wakes the main thread from a sleep, a read or a lock."""
        while not self._over.wait(_SECONDS_FOR_A_STEP):
            if not self.in_game:
                continue
            if sys.platform == "win32":
                signal.raise_signal(signal.SIGINT)
            else:
                signal.pthread_kill(main_thread, signal.SIGINT)
