"""`threaded: true`: updates run beside the game, and are adopted at fixed steps.

The lag does not depend on how long an update takes, so a seed still reproduces a run.
"""

from concurrent.futures import Future, ThreadPoolExecutor

from playsmith.settings.hyperparameters import PPOSettings
from playsmith.trainers.protocols import Outcome
from playsmith.trainers.trainer import Trainer, run_to_end


class Overlap:
    def __init__(self, trainer: Trainer) -> None:
        hyper = trainer.settings.hyperparameters
        self._trainer = trainer
        self._lag = (
            hyper.buffer_size // 4 if isinstance(hyper, PPOSettings) else hyper.update_interval
        )
        self._thread = ThreadPoolExecutor(1, "playsmith-update")
        self._running: Future[Outcome] | None = None
        self._until = 0

    def learn(self) -> None:
        trainer = self._trainer
        if trainer.step >= self._until:
            self.settle()
        while trainer.update_due:
            self.settle()
            if update := trainer.begin_update():
                self._running = self._thread.submit(run_to_end, update)
                self._until = trainer.step + self._lag

    def settle(self) -> None:
        """Wait for the update in progress, and adopt it."""
        running, self._running = self._running, None
        if running:
            self._trainer.insist_on(running.result())

    def close(self) -> None:
        self._thread.shutdown()
