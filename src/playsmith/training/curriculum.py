"""Moves each environment parameter on to its next lesson when the criteria are met."""

import logging
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

from playsmith.errors import PlaysmithError, suggest
from playsmith.settings.parameters import Criteria, Lesson, Values
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
_KEPT = 0.25  # of the smoothed measure, each time that episodes end


class Curriculum:
    def __init__(self, parameters: Mapping[str, tuple[Lesson, ...]]) -> None:
        self.lessons = dict.fromkeys(parameters, 0)
        self._parameters = parameters
        self._smoothed: dict[str, float] = {}
        self._rewards: dict[str, deque[float]] = {}  # by behavior, since the last change of lesson
        every = (lesson.completion_criteria for each in parameters.values() for lesson in each[:-1])
        for criteria in sorted(filter(None, every), key=lambda each: each.min_lesson_length):
            self._rewards[criteria.behavior] = deque(maxlen=max(1, criteria.min_lesson_length))

    @property
    def values(self) -> Values:
        return {name: self._parameters[name][at].for_game for name, at in self.lessons.items()}

    @property
    def finished(self) -> bool:
        return all(at == len(self._parameters[name]) - 1 for name, at in self.lessons.items())

    def observe(self, trainer: Trainer) -> Criteria | None:
        """Take in the behavior's latest steps. If lessons end, the strictest of their criteria."""
        if (rewards := self._rewards.get(trainer.behavior)) is None:
            return None
        if trainer.ended:
            rewards.extend(trainer.ended[1].total_reward.tolist())
        met = []
        for name, at in self.lessons.items():
            lesson, *later = self._parameters[name][at:]
            criteria = lesson.completion_criteria if later else None
            if (
                criteria
                and criteria.behavior == trainer.behavior
                and self._is_met(name, criteria, trainer)
            ):
                met.append(criteria)
                self.lessons[name] += 1
                _log.info(f"Parameter {name!r} goes on to lesson {later[0].name!r}.")
        if met:
            self._smoothed.clear()
            for window in self._rewards.values():
                window.clear()
        return max(met, key=lambda each: each.require_reset, default=None)

    def require_known(self, behaviors: Collection[str]) -> None:
        for name in self._rewards.keys() - set(behaviors):
            raise PlaysmithError(
                f"A lesson's completion_criteria names the behavior {name!r}, which is not being "
                f"trained. {suggest(name, behaviors)}"
            )

    def save(self) -> dict[str, Any]:
        rewards = {name: list(window) for name, window in self._rewards.items()}
        return {"lessons": self.lessons, "smoothed": self._smoothed, "rewards": rewards}

    def load(self, saved: dict[str, Any]) -> None:
        for name, lessons in self._parameters.items():
            self.lessons[name] = min(saved["lessons"].get(name, 0), len(lessons) - 1)
        for name, window in self._rewards.items():
            window.extend(saved["rewards"].get(name, ()))
        self._smoothed = saved["smoothed"]

    def _is_met(self, name: str, criteria: Criteria, trainer: Trainer) -> bool:
        rewards = self._rewards[trainer.behavior]
        if len(rewards) < criteria.min_lesson_length:
            return False
        if criteria.measure == "progress":
            return trainer.step / trainer.settings.max_steps > criteria.threshold
        if not (trainer.ended and rewards):
            return False
        measure = sum(rewards) / len(rewards)
        if criteria.signal_smoothing:
            measure += _KEPT * (self._smoothed.get(name, measure) - measure)
            self._smoothed[name] = measure
        return measure > criteria.threshold
