"""A Gymnasium game as an Environment."""

from collections.abc import Mapping
from typing import Any

from playsmith.envs.gym import old_api
from playsmith.envs.gym.base import GymAgent, GymEnvironment
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.steps import Actions, Steps, StepsBuilder


class GymnasiumEnvironment(GymEnvironment):
    """Copies of a Gymnasium game, as one behavior with an agent for each."""

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        first = self._agents[0]
        for index, action in enumerate(first.codec.decode(actions[first.rows.behavior])):
            game, agent = self._games[index], self._agents[index]
            observation, reward, terminated, truncated, info = old_api.step(game, action)
            if terminated or truncated:
                agent.end(observation, reward, not terminated, info)
                self._restart_copy(index, None)
            else:
                agent.ask(observation, reward, info)
        return self._build()

    def _read_spaces(self) -> None:
        game = self._game
        behavior = behavior_name(game)
        codec = SpaceCodec(behavior, game.observation_space, game.action_space, self._saved)
        rows = StepsBuilder(behavior, codec.spec)
        self._sides = {behavior: rows}
        self._agents = {
            index: GymAgent(index, codec, rows, mask_method=_mask_method(each))
            for index, each in enumerate(self._games)
        }

    def _restart(self, seed: int) -> None:
        for index in self._agents:
            self._restart_copy(index, seed + index)

    def _restart_copy(self, index: int, seed: int | None) -> None:
        observation, info = old_api.reset(self._games[index], seed, self._options)
        self._agents[index].ask(observation, 0.0, info)


def behavior_name(game: Any) -> str:
    return str(game.spec.id) if game.spec else type(game.unwrapped).__name__


def _mask_method(game: Any) -> Any:
    return game.get_wrapper_attr("action_masks") if game.has_wrapper_attr("action_masks") else None
