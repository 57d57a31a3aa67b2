"""`threaded: true`: updates run beside the game, and are adopted at fixed steps.

The lag does not depend on how long an update takes, nor on when checkpoints fall, so a seed still
reproduces a run.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from playsmith.trainers.learner import UpdateResult, run_to_end
from playsmith.trainers.trainer import Trainer


class BackgroundUpdates:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._thread = ThreadPoolExecutor(1, "playsmith-update")
        self._running: Future[UpdateResult] | None = None
        self._until = 0

    def learn(self) -> None:
        trainer = self._trainer
        if trainer.step >= self._until:
            self._settle()
        while trainer.update_due:
            self._settle()
            if update := trainer.begin_update():
                self._running = self._thread.submit(run_to_end, update)
                self._until = trainer.step + trainer.schedule.lag

    def save(self) -> dict[str, Any] | None:
        """Waits for the update in progress, which must end before its trainer is saved."""
        if not self._running or self._running.exception():
            return None
        learned, metrics, steps = self._running.result()
        return {"learned": learned.save(), "rest": [metrics, steps], "until": self._until}

    def load(self, saved: dict[str, Any]) -> None:
        self._running, self._until = Future(), saved["until"]
        learned = self._trainer.learned.replaced_by(saved["learned"])
        self._running.set_result(UpdateResult(learned, *saved["rest"]))

    def close(self) -> None:
        self._thread.shutdown()

    def _settle(self) -> None:
        running, self._running = self._running, None
        if running:
            self._trainer.finish_or_raise(running.result())
