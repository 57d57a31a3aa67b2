"""Gymnasium games as an Environment: one behavior, with one agent in each copy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium

from playsmith.envs.base import Environment
from playsmith.envs.spaces import SpaceCodec
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Parameters, Values
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder

Game = gymnasium.Env[Any, Any]


class GymnasiumEnvironment(Environment):
    def __init__(self, games: Sequence[Game]) -> None:
        first = games[0]
        self._games = games
        self.copies = len(games)
        self._behavior = first.spec.id if first.spec else type(first.unwrapped).__name__
        self._codec = SpaceCodec(self._behavior, first.observation_space, first.action_space)
        self._rows = StepsBuilder(self._behavior, self._codec.spec)
        self._mask_methods = [_mask_method(game) for game in games]
        self._parameters = Parameters()
        self.frames_per_second = first.metadata.get("render_fps") or self.frames_per_second

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {self._behavior: self._codec.spec}

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        self._parameters._configure(parameters, seed)
        for agent in range(len(self._games)):
            self._restart(agent, seed + agent)
        return {self._behavior: self._rows.build()}

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        for agent, action in enumerate(self._codec.decode(actions[self._behavior])):
            result = self._games[agent].step(action)
            if len(result) != 5:
                raise self._old_api("step", "observation, reward, terminated, truncated, info")
            observation, reward, terminated, truncated, info = result
            if terminated or truncated:
                self._rows.terminal(agent, self._codec.encode(observation), reward, not terminated)
                self._restart(agent, None)
            else:
                self._ask(agent, observation, reward, info)
        return {self._behavior: self._rows.build()}

    def set_parameters(self, parameters: Values) -> None:
        self._parameters._configure(parameters)

    def render(self) -> Array | None:
        game = self._games[0]
        frame: Any = game.render() if game.render_mode == "rgb_array" else None
        return frame  # type: ignore[no-any-return]

    def close(self) -> None:
        for game in self._games:
            game.close()

    def _restart(self, agent: int, seed: int | None) -> None:
        result = self._games[agent].reset(seed=seed, options=dict(self._parameters) or None)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise self._old_api("reset", "observation, info")
        self._ask(agent, result[0], 0.0, result[1])

    def _ask(self, agent: int, observation: Any, reward: Any, info: Mapping[str, Any]) -> None:
        mask = self._codec.mask(observation, info)
        if mask is None and (method := self._mask_methods[agent]):
            mask = method()
        self._rows.decision(agent, self._codec.encode(observation), reward, mask)

    def _old_api(self, method: str, values: str) -> PlaysmithError:
        return PlaysmithError(
            f"{self._behavior} does not follow Gymnasium's API. Make {method}() return ({values})."
        )


def _mask_method(game: Game) -> Callable[[], Any] | None:
    try:
        method: Callable[[], Any] = game.get_wrapper_attr("action_masks")
    except AttributeError:
        return None
    return method
