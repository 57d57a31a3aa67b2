"""A Gymnasium game as an Environment."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium

from playsmith.envs.gym import old_api
from playsmith.envs.gym.base import GymEnvironment
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.settings.parameters import Values
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder

Game = gymnasium.Env[Any, Any]


class GymnasiumEnvironment(GymEnvironment):
    """Copies of a Gymnasium game, as one behavior with an agent for each."""

    def __init__(self, games: Sequence[Game]) -> None:
        first, self._games, self.copies = games[0], games, len(games)
        self._behavior = first.spec.id if first.spec else type(first.unwrapped).__name__
        self._mask_methods = [_mask_method(game) for game in games]
        super().__init__(first)

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {self._behavior: self._codec.spec}

    def describe_sensors(self, behavior: str) -> list[str]:
        return [reading.about for reading in self._codec.readings]

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        self._parameters.configure(parameters, seed)
        for agent in range(len(self._games)):
            self._restart(agent, seed + agent)
        return {self._behavior: self._rows.build()}

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        for agent, action in enumerate(self._codec.decode(actions[self._behavior])):
            result = old_api.step(self._games[agent], action)
            observation, reward, terminated, truncated, info = result
            if terminated or truncated:
                mask = partial(self._codec.mask, observation, info, self._mask_methods[agent])
                sensors = self._codec.encode(observation)
                self._rows.terminal(agent, sensors, reward, not terminated, ask_mask=mask)
                self._restart(agent, None)
            else:
                self._ask(agent, observation, reward, info)
        return {self._behavior: self._rows.build()}

    def close(self) -> None:
        for game in self._games:
            game.close()

    def _read_spaces(self) -> None:
        spaces = self._games[0].observation_space, self._games[0].action_space
        self._codec = SpaceCodec(self._behavior, *spaces, self._saved)
        self._rows = StepsBuilder(self._behavior, self._codec.spec)

    def _restart(self, agent: int, seed: int | None) -> None:
        observation, info = old_api.reset(self._games[agent], seed, self._options)
        self._ask(agent, observation, 0.0, info)

    def _ask(self, agent: int, observation: Any, reward: Any, info: Mapping[str, Any]) -> None:
        sensors = self._codec.encode(observation)
        mask = self._codec.mask(observation, info, self._mask_methods[agent])
        self._rows.decision(agent, sensors, reward, mask)


def _mask_method(game: Game) -> Any:
    return game.get_wrapper_attr("action_masks") if game.has_wrapper_attr("action_masks") else None
