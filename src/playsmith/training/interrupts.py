"""Lets Ctrl-C and SIGTERM end a run at a moment when it can be saved."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class Interrupts:
    """The first signal only sets `requested`. A second breaks out of a game that is stuck."""

    def __init__(self) -> None:
        self.requested = False
        self.may_break = True
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.requested and self.may_break:
            raise KeyboardInterrupt
        self.requested = True
