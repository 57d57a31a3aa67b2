"""Fits a Trainer's updates into a game's frames."""

import logging
import statistics
import threading
from collections import deque
from concurrent.futures import Future
from time import perf_counter

from playsmith.runtime.host import warn_of_rollback
from playsmith.trainers.learner import Update, UpdateResult
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
_TIMED_UNITS = 32
# So many units too slow for the budget, among so many, are no passing stall of the machine.
_TOO_MANY, _AMONG = 300, 1000


class FrameBudget:
    """Works on one update at a time: in slices of the game's thread, or in a thread of its own.

    Only the game's thread ever touches the trainer's weights or its buffer.
    """

    def __init__(self, budget: float, background: bool, unit: float) -> None:
        """In seconds: the `budget` of one step, and what one `unit` of work is thought to take."""
        self.background = background
        self.rolled_back = 0
        self._budget = budget
        self._units = deque([unit], maxlen=_TIMED_UNITS)
        self._overran: deque[bool] = deque(maxlen=_AMONG)
        self._update: Update | None = None
        self._running: Future[UpdateResult] | None = None

    def work(self, trainer: Trainer, spent: float) -> None:
        """`spent` is the part of this step's budget that deciding has taken."""
        if not trainer.learning:
            return
        try:
            if self.background:
                self._hand_over(trainer)
            else:
                self._work_in_place(trainer, spent)
        except Exception as error:  # whatever went wrong, the game goes on
            self.abandon()
            self._count_failure(trainer, f"failed ({type(error).__name__}: {error})")

    def abandon(self) -> None:
        """Let go of the update in progress."""
        self._update = self._running = None

    def _work_in_place(self, trainer: Trainer, spent: float) -> None:
        now = perf_counter()
        deadline = now + self._budget - spent
        # The first unit always runs, so that a few slow frames cannot stop learning for good.
        while update := self._update or trainer.begin_update():
            self._update = update
            try:
                next(update)
            except StopIteration as finished:
                self._finish(trainer, finished.value)
            started, now = now, perf_counter()
            self._units.append(now - started)
            self._overran.append(now - started > self._budget)
            if self._overran[-1] and sum(self._overran) >= _TOO_MANY:
                self.leave_game_thread(trainer.behavior, now - started)
                break
            # Units differ in kind, and come in runs of one kind.
            if now + max(self._units[-1], statistics.median_high(self._units)) > deadline:
                break

    def leave_game_thread(self, behavior: str, unit: float) -> None:
        self.background = True
        _log.warning(
            f"One minibatch of behavior {behavior!r} takes {1000 * unit:.1f} ms, more than the "
            f"budget of {1000 * self._budget:g} ms, so it learns in a background thread. Pass "
            "background=True to choose that, or bundle it with a smaller batch_size."
        )

    def _hand_over(self, trainer: Trainer) -> None:
        if self._running and self._running.done():
            self._finish(trainer, self._running.result())
        if not self._running and (update := self._update or trainer.begin_update()):
            self._update, self._running = None, Future()
            threading.Thread(target=self._run, args=(update, self._running)).start()

    def _run(self, update: Update, result: Future[UpdateResult]) -> None:
        try:
            # Python waits for this thread at exit, so it must not outlast the game by much.
            while self._running is result and threading.main_thread().is_alive():
                next(update)
            raise InterruptedError
        except StopIteration as finished:
            result.set_result(finished.value)
        except Exception as error:
            result.set_exception(error)

    def _finish(self, trainer: Trainer, outcome: UpdateResult) -> None:
        self.abandon()
        if not trainer.finish_update(outcome):
            self._count_failure(trainer, "gave numbers that are not finite")

    def _count_failure(self, trainer: Trainer, what: str) -> None:
        self.rolled_back += 1
        if self.rolled_back == 1:
            warn_of_rollback(trainer.behavior, what)
