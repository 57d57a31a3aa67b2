"""The judges of all a run's behaviors."""

import logging
from collections.abc import Callable
from typing import Any

from playsmith.runner.best_model import Examiner, Judge
from playsmith.runner.dispatcher import Dispatcher

_log = logging.getLogger(__name__)


class Panel:
    def __init__(
        self, examiner: Examiner | None, on_scores: Callable[[dict[str, float]], None] | None
    ) -> None:
        self.judges: dict[str, Judge] = {}
        self._examiner = examiner
        self._on_scores = on_scores
        self._scores: dict[str, float] = {}
        self._lessons: dict[str, int] = {}

    def review(self, dispatcher: Dispatcher) -> None:
        """Score the behaviors that are due, and retire those that have gone far enough."""
        if dispatcher.curriculum.lessons != self._lessons:
            self._lessons = dict(dispatcher.curriculum.lessons)
            for judge in self.judges.values():
                judge.forget()
        for name, behavior in dispatcher.behaviors.items():
            judge = self.judges.get(name) or self.judges.setdefault(name, Judge(behavior.trainer))
            if judge.due:
                judge.look(self._score(name, dispatcher))
                self._retire(name, dispatcher)

    def save(self) -> dict[str, Any]:
        return {name: judge.save() for name, judge in self.judges.items()}

    def load(self, saved: dict[str, Any], dispatcher: Dispatcher) -> None:
        self._lessons = dict(dispatcher.curriculum.lessons)
        for name, own in saved.items():
            self.judges[name] = Judge(dispatcher.behaviors[name].trainer)
            self.judges[name].load(own)
            self._retire(name, dispatcher)

    def _score(self, name: str, dispatcher: Dispatcher) -> float | None:
        trainer = dispatcher.behaviors[name].trainer
        score: float | None
        if rivalry := dispatcher.league.rivalries.get(name):
            score = rivalry.elo  # its reward says only that it is a match for itself
        elif self._examiner and trainer.settings.evaluation:
            score = self._examiner.score(name, dispatcher.behaviors, dispatcher.curriculum.values)
            if score is not None:
                trainer.stats.add("evaluation", score, "last")
        else:
            score = self.judges[name].training_reward()
        if score is not None and self._on_scores:
            self._scores[name] = score
            self._on_scores(self._scores)
        return score

    def _retire(self, name: str, dispatcher: Dispatcher) -> None:
        if (verdict := self.judges[name].verdict) and dispatcher.curriculum.finished:
            dispatcher.retire(name)
            _log.info(f"{name} {verdict}, and stops learning.")
