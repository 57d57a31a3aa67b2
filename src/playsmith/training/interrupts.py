"""Lets Ctrl-C and SIGTERM end a run at a moment when it can be saved."""

import _thread
import signal
import threading
from types import FrameType
from typing import Any, Self

_SECONDS_FOR_A_STEP = 3.0


class Interrupts:
    """The first signal sets `requested`. A second, or a wait, breaks out of a stuck game."""

    def __init__(self) -> None:
        self.requested = False
        self.may_break = True
        self.in_game = False
        self._timer = threading.Timer(_SECONDS_FOR_A_STEP, self._insist)
        self._timer.daemon = True
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.requested and self.may_break:
            raise KeyboardInterrupt
        if not self.requested:
            self.requested = True
            self._timer.start()

    def _insist(self) -> None:
        if self.in_game:  # a paused Unity Editor, say
            _thread.interrupt_main()
