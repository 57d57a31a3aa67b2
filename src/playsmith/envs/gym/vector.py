"""A Gymnasium vector environment as an Environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from playsmith.envs.gym.base import GymAgent, GymEnvironment
from playsmith.envs.gym.gymnasium import behavior_name
from playsmith.envs.gym.spaces import SpaceCodec, stack_actions
from playsmith.envs.opening_warnings import warn_once
from playsmith.steps import Actions, Steps, StepsBuilder


class VectorEnvironment(GymEnvironment):
    """One behavior with an agent for each copy, under any of Gymnasium's autoreset modes.

    In the usual mode, the step after an ending only resets that copy. Its action is ignored, so
    the agent is not asked for one, and no transition leads from an ending to a beginning.
    """

    def __init__(self, game: Any) -> None:
        super().__init__([game])
        self.copies, inner = game.num_envs, game.unwrapped
        # The metadata may be a class's, and so tell of another vector of the same game.
        stated = game.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(inner, "autoreset_mode", stated))
        self._has_masks = hasattr(inner, "call") and all(
            inner.call("has_wrapper_attr", "action_masks")
        )
        self._actions: list[Any] = [None] * self.copies
        self._asked = np.ones(self.copies, bool)

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        game, first = self._game, self._agents[0]
        chosen = first.codec.decode(actions[first.rows.behavior])
        for index, action in zip(np.flatnonzero(self._asked), chosen, strict=True):
            self._actions[index] = action
        batch = stack_actions(game.single_action_space, self._actions)
        observations, rewards, terminated, truncated, info = game.step(batch)
        ended = np.logical_or(terminated, truncated)
        if ended.any():
            same_step = self._mode is AutoresetMode.SAME_STEP
            last = info["final_obs"] if same_step else self._rows(observations)
            infos = self._infos(info.get("final_info", {})) if same_step else self._asking(info)
            for index in np.flatnonzero(ended):
                cut = not terminated[index]
                self._agents[index].end(last[index], rewards[index], cut, infos[index])
        rewards = np.where(self._asked & ~ended, rewards, 0.0)
        infos = self._asking(info)
        if self._mode is AutoresetMode.DISABLED and ended.any():
            observations, info = game.reset(options={**self._options, "reset_mask": ended})
            pairs = zip(ended, self._asking(info), infos, strict=True)
            infos = [new if restarted else old for restarted, new, old in pairs]
        if self._mode is AutoresetMode.NEXT_STEP:
            self._asked = ~ended
        self._ask(observations, rewards.tolist(), infos)
        return self._build()

    def _read_spaces(self) -> None:
        game = self._game
        spaces = game.single_observation_space, game.single_action_space
        behavior = _behavior_name(game.unwrapped)
        codec = SpaceCodec(behavior, *spaces, self._saved)
        self._sides = {behavior: (rows := StepsBuilder(behavior, codec.spec))}
        self._agents = {index: GymAgent(index, codec, rows) for index in range(game.num_envs)}

    def _restart(self, seed: int) -> None:
        options = dict(self._options) or None
        if options and self._mode is not AutoresetMode.DISABLED:
            warn_once(
                "A vector environment restarts its own episodes, so only its first ones get the "
                "environment_parameters. Give a function that makes one copy, and num_envs."
            )
        observations, info = self._game.reset(seed=seed, options=options)
        self._asked = np.ones(self.copies, bool)
        self._ask(observations, [0.0] * self.copies, self._asking(info))

    def _ask(self, observations: Any, rewards: list[float], infos: list[dict[str, Any]]) -> None:
        rows = self._rows(observations)
        for index in np.flatnonzero(self._asked).tolist():
            self._agents[index].ask(rows[index], rewards[index], infos[index])

    def _rows(self, observations: Any) -> list[Any]:
        return list(iterate(self._game.observation_space, observations))

    def _infos(self, info: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Each copy's own info, of which only the mask is needed."""
        return [{"action_mask": _share(info, "action_mask", n)} for n in range(self.copies)]

    def _asking(self, info: Mapping[str, Any]) -> list[dict[str, Any]]:
        """As `_infos`, with the masks that the copies' methods give if the info has none."""
        if self._has_masks and "action_mask" not in info:
            info = {"action_mask": self._game.unwrapped.call("action_masks")}
        return self._infos(info)


def _share(info: Mapping[str, Any], key: str, index: int) -> Any:
    """One copy's value of a key in a vector's info, or None if it gave none."""
    if key not in info or (f"_{key}" in info and not info[f"_{key}"][index]):
        return None
    if isinstance(values := info[key], Mapping):
        return {part: _share(values, part, index) for part in values if not part.startswith("_")}
    return values[index]


def _behavior_name(vector: Any) -> str:
    """The name that one copy would have, where the vector lets that be known."""
    if hasattr(vector, "envs"):
        return behavior_name(vector.envs[0])
    spec = vector.spec or (hasattr(vector, "call") and vector.call("spec")[0])
    return str(spec.id) if spec else type(vector).__name__
