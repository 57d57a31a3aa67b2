"""Steps and resets a run's game, and keeps it on the current lessons and the learning team."""

import importlib
import time

from playsmith.envs.base import Environment
from playsmith.runner.dispatcher import Dispatcher
from playsmith.steps import Actions, Steps


class GameDriver:
    """A run's game. Once a step is answered, call `change_lessons_and_team` and then `step`."""

    def __init__(self, environment: Environment, dispatcher: Dispatcher, seed: int) -> None:
        self.environment = environment
        self.wants_reset = False
        self._dispatcher = dispatcher
        self._seed = seed

    def reset(self) -> dict[str, Steps]:
        dispatcher, self.wants_reset = self._dispatcher, False
        # A game that is reset in the middle of a run must not replay the run's first episodes.
        seed = self._seed + sum(each.trainer.step for each in dispatcher.behaviors.values())
        first_steps = self.environment.start_reset(seed % 2**31, dispatcher.curriculum.values)
        # JAX takes seconds to load, and so does a game in another process: let them do it together.
        importlib.import_module("playsmith.runner.behavior")
        return first_steps()

    def change_lessons_and_team(self) -> None:
        """Move on to the next lessons and the next learning team, where that is due."""
        curriculum, self_play = self._dispatcher.curriculum, self._dispatcher.self_play
        if criteria := curriculum.advance():
            self.environment.set_parameters(curriculum.values)
            self.wants_reset |= criteria.require_reset
        if self_play.behaviors and self_play.change_team():
            self.wants_reset = True

    def step(self, actions: dict[str, Actions]) -> dict[str, Steps]:
        """The steps that follow these actions, or those of a reset if one is wanted."""
        dispatcher, game = self._dispatcher, self.environment
        started, before = time.perf_counter(), game.game_seconds
        try:
            if not self.wants_reset:
                return game.step(actions)
            dispatcher.abandon_episodes()
            return self.reset()
        finally:
            spent = time.perf_counter() - started
            inside = spent if before is None else min(spent, (game.game_seconds or 0.0) - before)
            dispatcher.seconds["game"] += inside
            dispatcher.seconds["transport"] += spent - inside
