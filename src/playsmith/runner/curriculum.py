"""Moves each environment parameter on to its next lesson when the criteria are met."""

import logging
from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError, suggest
from playsmith.settings.parameters import Criteria, Lesson, Values
from playsmith.spec import Array
from playsmith.steps import Steps
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
_SMOOTHING = 0.25  # the share of the smoothed measure that is kept each time that episodes end
_REMEMBERED_AGENTS = 4096


class _LessonEpisodes:
    """The rewards of one behavior's latest episodes, of those that began in the current lesson."""

    def __init__(self, length: int) -> None:
        self.rewards: deque[float] = deque(maxlen=length)
        self.counted: list[bool] = []  # for each episode that the latest steps ended
        self._playing: set[int] = set()
        # A game begins an agent's next episode at once, maybe some steps before its first decision.
        self._ended: deque[int] = deque(maxlen=_REMEMBERED_AGENTS)
        self._earlier: set[int] = set()  # agents whose episode began in an earlier lesson

    def include(self, trainer: Trainer, deciding: Array, late: bool) -> None:
        """`late` steps were played before the game heard of the current lesson."""
        self.counted = []
        if trainer.ended:
            agents = trainer.ended[0].agent.tolist()
            self.counted = [agent not in self._earlier for agent in agents]
            self.rewards.extend(trainer.ended[1].total_reward[self.counted].tolist())
            self._earlier.difference_update(agents)
            self._playing.difference_update(agents)
            self._ended.extend(agents)
        self._playing.update(deciding.tolist())
        if late:
            self.begin_lesson()
            self.counted = [False] * len(self.counted)

    def begin_lesson(self) -> None:
        self.rewards.clear()
        self._earlier = {*self._playing, *self._ended}

    def abandon(self) -> None:
        for agents in self._playing, self._ended, self._earlier:
            agents.clear()

    def save_agents(self) -> list[Array]:
        parts = sorted(self._playing), self._ended, sorted(self._earlier)
        return [np.array(each, np.int64) for each in parts]

    def load_agents(self, saved: list[Array]) -> None:
        playing, ended, earlier = (each.tolist() for each in saved)
        self._playing, self._earlier = set(playing), set(earlier)
        self._ended.extend(ended)


class Curriculum:
    """Each parameter's current lesson. In a step, `observe` each behavior and then `advance`."""

    def __init__(self, parameters: Mapping[str, tuple[Lesson, ...]], lag: int = 0) -> None:
        """`lag` is the game's `steps_under_way`."""
        self._lag, self._late_steps = lag, 0
        self.lessons = dict.fromkeys(parameters, 0)
        self._parameters = parameters
        self._smoothed: dict[str, float] = {}
        self._episodes = defaultdict[str, _LessonEpisodes](lambda: _LessonEpisodes(1))
        self._progress: dict[str, float] = {}  # towards max_steps, of the behaviors in this step
        every = (lesson.completion_criteria for each in parameters.values() for lesson in each[:-1])
        for criteria in sorted(filter(None, every), key=lambda each: each.min_lesson_length):
            self._episodes[criteria.behavior] = _LessonEpisodes(max(1, criteria.min_lesson_length))
        self._named = set(self._episodes)  # the behaviors that some criteria name

    @property
    def values(self) -> Values:
        return {name: self._parameters[name][at].for_game for name, at in self.lessons.items()}

    @property
    def finished(self) -> bool:
        return all(at == len(self._parameters[name]) - 1 for name, at in self.lessons.items())

    def observe(self, trainer: Trainer, steps: Steps, max_steps: int) -> None:
        """Take in the episodes that a behavior has just ended, and its agents that decide."""
        if self._named:
            late = self._late_steps > 0
            self._episodes[trainer.behavior].include(trainer, steps.decisions.agent, late)
            self._progress[trainer.behavior] = trainer.step / max_steps

    def ended_old_episode(self, behavior: str) -> bool:
        """Whether a behavior's latest steps ended an episode that began in an earlier lesson."""
        return behavior in self._episodes and not all(self._episodes[behavior].counted)

    def advance(self) -> Criteria | None:
        """End the lessons whose criteria are met, and give the strictest of those criteria."""
        self._late_steps = max(0, self._late_steps - 1)
        if not self._progress:
            return None
        met = []
        for name, at in self.lessons.items():
            lesson, *later = self._parameters[name][at:]
            criteria = lesson.completion_criteria if later else None
            if criteria and criteria.behavior in self._progress and self._is_met(name, criteria):
                met.append(criteria)
                self.lessons[name] += 1
                _log.info(f"Parameter {name!r} goes on to lesson {later[0].name!r}.")
        self._progress.clear()
        if met:
            self._smoothed.clear()
            self._late_steps = self._lag
            for episodes in self._episodes.values():
                episodes.begin_lesson()
        return max(met, key=lambda each: each.require_reset, default=None)

    def abandon_episodes(self) -> None:
        """Forget the open episodes. After a reset, every one begins in the current lesson."""
        self._late_steps = 0
        for episodes in self._episodes.values():
            episodes.abandon()

    def warn_of_absent(self, behaviors: Collection[str]) -> None:
        for name in sorted(self._named - set(behaviors)):
            _log.warning(
                f"A lesson's completion_criteria names the behavior {name!r}, which has not "
                f"appeared so far. The lesson cannot end until it does. {suggest(name, behaviors)}"
            )

    def require_known(self, behaviors: Collection[str]) -> None:
        for name in self._named - set(behaviors):
            raise PlaysmithError(
                f"A lesson's completion_criteria names the behavior {name!r}, which is not being "
                f"trained. {suggest(name, behaviors)}"
            )

    def save(self) -> dict[str, Any]:
        return {
            "lessons": self.lessons,
            "smoothed": self._smoothed,
            "rewards": {name: list(each.rewards) for name, each in self._episodes.items()},
            "agents": {name: each.save_agents() for name, each in self._episodes.items()},
        }

    def load(self, saved: dict[str, Any]) -> None:
        for name, lessons in self._parameters.items():
            self.lessons[name] = min(saved["lessons"].get(name, 0), len(lessons) - 1)
        for name, rewards in saved["rewards"].items():
            self._episodes[name].rewards.extend(rewards)
        for name, agents in saved.get("agents", {}).items():  # version 1 has none
            self._episodes[name].load_agents(agents)
        self._smoothed = saved["smoothed"]

    def _is_met(self, name: str, criteria: Criteria) -> bool:
        episodes = self._episodes[criteria.behavior]
        rewards = episodes.rewards
        if len(rewards) < criteria.min_lesson_length:
            return False
        if criteria.measure == "progress":
            return self._progress[criteria.behavior] > criteria.threshold
        if not any(episodes.counted):
            return False
        measure = sum(rewards) / len(rewards)
        if criteria.signal_smoothing:
            measure += _SMOOTHING * (self._smoothed.get(name, measure) - measure)
            self._smoothed[name] = measure
        return measure > criteria.threshold
