"""A turn-based (AEC) PettingZoo game as an Environment."""

from collections.abc import Mapping
from typing import Any

from playsmith.envs import old_api
from playsmith.envs.pettingzoo import PettingZooGame
from playsmith.steps import Actions, Steps


class TurnsEnvironment(PettingZooGame):
    """One agent decides in each step. Its reward is all that it has earned since its last turn."""

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        member = self._member(self._game.agent_selection)
        self._game.step(member.codec.decode(actions[member.rows.behavior])[0])
        self._next_turn()
        return self._build()

    def _restart(self, seed: int | None) -> None:
        old_api.start(self._game, seed, self._parameters)
        old_api.require_two_endings(self._game)
        self._next_turn()

    def _next_turn(self) -> None:
        game: Any = self._game
        while game.agents:
            member = self._member(game.agent_selection)
            observation, reward, terminated, truncated, info = game.last()
            if not (terminated or truncated):
                member.ask(observation, reward, info)
                return
            member.end(observation, reward, not terminated, info)
            game.step(None)
        self._restart(None)
