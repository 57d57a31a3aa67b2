"""`threaded: true`: updates run beside the game, and are adopted at fixed steps.

The lag does not depend on how long an update takes, nor on when checkpoints fall, so a seed still
reproduces a run.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from playsmith.trainers.learner import UpdateResult, run_to_end
from playsmith.trainers.trainer import Trainer


class BackgroundUpdates:
    """Takes the place of `Trainer.learn`, and runs each update on a thread."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._thread = ThreadPoolExecutor(1, "playsmith-update")
        self._running: Future[UpdateResult] | None = None
        self._until = 0

    def learn(self) -> None:
        trainer = self._trainer
        if trainer.step >= self._until:
            self._adopt_result()
        while trainer.update_due:
            self._adopt_result()
            if update := trainer.begin_update():
                self._running = self._thread.submit(run_to_end, update)
                self._until = trainer.step + trainer.schedule.lag

    def save(self) -> dict[str, Any] | None:
        """Wait for the update in progress and give its result. Save the trainer only after this."""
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

    def _adopt_result(self) -> None:
        running, self._running = self._running, None
        if running:
            self._trainer.finish_or_raise(running.result())
